//! The report as box plots, on one logarithmic axis.

use std::cmp::Reverse;
use std::io::{self, Write};

use crate::profile::Profile;
use crate::rows::{Row, Scope, Section, sections};

const WIDTH: u32 = 1000;
const MARGIN: f64 = 16.0;
const PLOT_LEFT: f64 = 210.0;
const PLOT_RIGHT: f64 = 730.0;
/// The columns of figures, with their right edges.
const COLUMNS: [(&str, f64); 4] = [
    ("count", 805.0),
    ("lost", 870.0),
    ("no-end", 926.0),
    ("no-start", 984.0),
];
const LINE: f64 = 15.0;
const GROUP_GAP: f64 = 6.0;
/// A section draws no more CPUs than this: those with the highest p99.
const MAX_CPUS: usize = 16;
/// Okabe and Ito's palette, which survives colour blindness.
const COLOURS: [&str; 7] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000",
];

/// Draws the table's rows as box plots, with a colour for each capture.
pub fn svg(profiles: &[Profile], mut out: impl Write) -> io::Result<()> {
    let mut sections = sections(profiles);
    let mut page = Page::new(&sections);
    page.legend(profiles);
    for section in &mut sections {
        page.section(section);
    }
    let height = page.y + MARGIN;
    write!(
        out,
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' \
         viewBox='0 0 {WIDTH} {height}' font-family='sans-serif' font-size='12'>\n\
         <title>Scheduler latency</title>\n\
         <rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
        page.body
    )?;
    out.flush()
}

struct Page {
    body: String,
    /// The middle of the line being drawn.
    y: f64,
    /// The powers of ten at the ends of the axis.
    low: u32,
    high: u32,
}

impl Page {
    fn new(sections: &[Section]) -> Self {
        let decades = |percent| {
            let rows = (sections.iter()).flat_map(|section| section.groups.iter().flatten());
            rows.filter_map(move |row| {
                Some(row.stats.durations.percentile(percent)?.max(1).ilog10())
            })
        };
        Self {
            body: String::new(),
            y: MARGIN,
            low: decades(0).min().unwrap_or(3),
            high: decades(100).max().unwrap_or(5) + 1,
        }
    }

    fn x_of_decade(&self, decade: f64) -> f64 {
        let share = (decade - f64::from(self.low)) / f64::from(self.high - self.low);
        PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT)
    }

    fn legend(&mut self, profiles: &[Profile]) {
        for (capture, profile) in profiles.iter().enumerate() {
            self.rectangle(MARGIN, MARGIN + 14.0, colour(capture));
            let line = format!("{}: {}", profile.label, profile.description);
            self.text(MARGIN + 22.0, "", &line);
            self.y += LINE + 2.0;
            for warning in &profile.warnings {
                let line = format!("warning: {warning}");
                self.text(MARGIN + 22.0, "fill='#b00020'", &line);
                self.y += LINE + 2.0;
            }
        }
        let key = "Box: quartiles and median. Line: minimum to p99, with a tick at p90. \
                   Dot: maximum. The scale is logarithmic.";
        self.text(MARGIN, "fill='#555'", key);
    }

    fn section(&mut self, section: &mut Section) {
        let mut title = section.title.to_owned();
        let groups = &mut section.groups;
        if matches!(groups[0][0].scope, Scope::All) && groups.len() > 1 + MAX_CPUS {
            let cpus = groups.len() - 1;
            title += &format!(": the {MAX_CPUS} of {cpus} CPUs with the highest p99");
            groups[1..].sort_by_cached_key(|rows| {
                let p99s = rows.iter().map(|row| row.stats.durations.percentile(99));
                Reverse(p99s.max())
            });
            groups.truncate(1 + MAX_CPUS);
        }
        self.y += 2.0 * LINE;
        self.text(MARGIN, "font-size='14' font-weight='bold'", &title);
        self.y += LINE + 3.0;
        let heights = groups
            .iter()
            .map(|rows| rows.len() as f64 * LINE + GROUP_GAP);
        self.axis(heights.sum());
        for rows in groups {
            self.y += GROUP_GAP;
            for (index, row) in rows.iter().enumerate() {
                self.y += LINE;
                if index == 0 {
                    self.text(
                        PLOT_LEFT - 10.0,
                        "text-anchor='end'",
                        &row.scope.to_string(),
                    );
                }
                self.box_plot(row);
                self.figures(row);
            }
        }
    }

    fn axis(&mut self, height: f64) {
        let top = self.y + LINE * 0.6;
        let stride = (self.high - self.low).div_ceil(10);
        for decade in self.low..=self.high {
            let x = self.x_of_decade(decade.into());
            self.body += &format!("<path d='M{x:.1} {top}v{height}' stroke='#ddd'/>\n");
            if decade % stride == 0 {
                let unit = (decade / 3).min(3);
                let number = 10u64.pow(decade - 3 * unit);
                let label = format!("{number} {}", ["ns", "µs", "ms", "s"][unit as usize]);
                self.text(x, "text-anchor='middle' fill='#555'", &label);
            }
        }
        for (heading, x) in COLUMNS {
            self.text(x, "text-anchor='end' fill='#555'", heading);
        }
    }

    fn box_plot(&mut self, row: &Row) {
        if row.stats.durations.count() == 0 {
            return;
        }
        let [min, p25, median, p75, p90, p99, max] = [0, 25, 50, 75, 90, 99, 100].map(|percent| {
            let duration = row.stats.durations.percentile(percent).unwrap_or(0);
            self.x_of_decade((duration.max(1) as f64).log10())
        });
        let (y, colour) = (self.y, colour(row.capture));
        self.body += &format!(
            "<path d='M{min:.1} {y}H{p99:.1}M{p90:.1} {}v8' stroke='{colour}'/>\n\
             <circle cx='{max:.1}' cy='{y}' r='2.5' fill='{colour}'/>\n",
            y - 4.0
        );
        self.rectangle(p25, p75, colour);
        self.body += &format!(
            "<path d='M{median:.1} {}v12' stroke='black' stroke-width='2'/>\n",
            y - 6.0
        );
    }

    fn figures(&mut self, row: &Row) {
        let figures = [
            Some(row.stats.durations.count()),
            row.lost(),
            Some(row.stats.unmatched_starts),
            Some(row.stats.unmatched_ends),
        ];
        let style = format!("text-anchor='end' fill='{}'", colour(row.capture));
        for (figure, (_, x)) in figures.into_iter().zip(COLUMNS) {
            self.text(x, &style, &figure.map_or("-".into(), |n| n.to_string()));
        }
    }

    fn rectangle(&mut self, left: f64, right: f64, colour: &str) {
        self.body += &format!(
            "<rect x='{left:.1}' y='{}' width='{:.1}' height='10' fill='{colour}' \
             fill-opacity='0.55' stroke='{colour}'/>\n",
            self.y - 5.0,
            (right - left).max(0.5)
        );
    }

    /// The only way for text to reach the page.
    fn text(&mut self, x: f64, style: &str, text: &str) {
        let text = (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;");
        let y = self.y + 4.0;
        self.body += &format!("<text x='{x:.1}' y='{y}' {style}>{text}</text>\n");
    }
}

fn colour(capture: usize) -> &'static str {
    COLOURS[capture % COLOURS.len()]
}

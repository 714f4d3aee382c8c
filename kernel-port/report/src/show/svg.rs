//! The report as box plots, on one logarithmic axis, drawn by `plotters`.

use std::cmp::Reverse;
use std::io::{self, Write};

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::profile::Profile;
use crate::rows::{Row, Scope, Section, sections};

const WIDTH: u32 = 1000;
const MARGIN: i32 = 16;
const PLOT_LEFT: i32 = 210;
const PLOT_RIGHT: i32 = 730;
/// The columns of figures, with their right edges.
const COLUMNS: [(&str, i32); 4] = [
    ("count", 805),
    ("lost", 870),
    ("no-end", 926),
    ("no-start", 984),
];
const LINE: i32 = 16;
/// A section's title and the labels of its axis.
const HEADING: i32 = 3 * LINE;
const GROUP_GAP: i32 = 6;
/// A section draws no more CPUs than this: those with the highest p99.
const MAX_CPUS: usize = 16;
const GREY: RGBColor = RGBColor(85, 85, 85);
const GRID: RGBColor = RGBColor(221, 221, 221);
const WARNING: RGBColor = RGBColor(176, 0, 32);
/// Okabe and Ito's palette, which survives colour blindness.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

type Drawn = Result<(), DrawingAreaErrorKind<io::Error>>;

/// Draws the table's rows as box plots, with a colour for each capture.
pub fn svg(profiles: &[Profile], mut out: impl Write) -> io::Result<()> {
    let mut text = String::new();
    draw(profiles, &mut text).map_err(io::Error::other)?;
    out.write_all(text.as_bytes())?;
    out.flush()
}

fn draw(profiles: &[Profile], svg: &mut String) -> Drawn {
    let mut sections = sections(profiles);
    let decades = |percent| {
        let rows = (sections.iter()).flat_map(|section| section.groups.iter().flatten());
        rows.filter_map(move |row| Some(row.stats.durations.percentile(percent)?.max(1).ilog10()))
    };
    let (low, high) = (
        decades(0).min().unwrap_or(3),
        decades(100).max().unwrap_or(5) + 1,
    );
    let titles = Vec::from_iter(sections.iter_mut().map(keep_worst_cpus));
    let legend: usize = profiles.iter().map(|it| 1 + it.warnings.len()).sum();
    let rows: i32 = sections.iter().map(|it| HEADING + rows_height(it)).sum();
    let height = 2 * MARGIN + legend as i32 * LINE + rows;

    let area = SVGBackend::with_string(svg, (WIDTH, height as u32)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut page = Page {
        area,
        y: MARGIN,
        low,
        high,
    };
    page.legend(profiles)?;
    for (title, section) in titles.iter().zip(&sections) {
        page.section(title, section)?;
    }
    page.area.present()
}

/// Cuts a section down to [`MAX_CPUS`], and returns its title, which then says so.
fn keep_worst_cpus(section: &mut Section) -> String {
    let (title, groups) = (section.title, &mut section.groups);
    let cpus = groups.len() - 1;
    if !matches!(groups[0][0].scope, Scope::All) || cpus <= MAX_CPUS {
        return title.to_owned();
    }
    groups[1..].sort_by_cached_key(|rows| {
        let p99s = rows.iter().map(|row| row.stats.durations.percentile(99));
        Reverse(p99s.max())
    });
    groups.truncate(1 + MAX_CPUS);
    format!("{title}: the {MAX_CPUS} of {cpus} CPUs with the highest p99")
}

fn rows_height(section: &Section) -> i32 {
    let groups = section.groups.iter();
    groups
        .map(|rows| rows.len() as i32 * LINE + GROUP_GAP)
        .sum()
}

struct Page<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    /// The middle of the line being drawn.
    y: i32,
    /// The powers of ten at the ends of the axis.
    low: u32,
    high: u32,
}

impl Page<'_> {
    fn x_of_decade(&self, decade: f64) -> i32 {
        let share = (decade - f64::from(self.low)) / f64::from(self.high - self.low);
        PLOT_LEFT + (share * f64::from(PLOT_RIGHT - PLOT_LEFT)).round() as i32
    }

    fn legend(&mut self, profiles: &[Profile]) -> Drawn {
        for (capture, profile) in profiles.iter().enumerate() {
            self.rectangle(MARGIN, MARGIN + 14, colour(capture))?;
            let line = format!("{}: {}", profile.label, profile.description);
            self.text(MARGIN + 22, HPos::Left, BLACK, &line)?;
            self.y += LINE;
            for warning in &profile.warnings {
                self.text(
                    MARGIN + 22,
                    HPos::Left,
                    WARNING,
                    &format!("warning: {warning}"),
                )?;
                self.y += LINE;
            }
        }
        let key = "Box: quartiles and median. Line: minimum to p99, with a tick at p90. \
                   Dot: maximum. The scale is logarithmic.";
        self.text(MARGIN, HPos::Left, GREY, key)
    }

    fn section(&mut self, title: &str, section: &Section) -> Drawn {
        self.y += HEADING;
        let bold = font(14.0).style(FontStyle::Bold).into();
        self.area
            .draw_text(title, &bold, (MARGIN, self.y - 3 * LINE / 2))?;
        self.axis(rows_height(section))?;
        for rows in &section.groups {
            self.y += GROUP_GAP;
            for (index, row) in rows.iter().enumerate() {
                self.y += LINE;
                if index == 0 {
                    self.text(PLOT_LEFT - 10, HPos::Right, BLACK, &row.scope.to_string())?;
                }
                self.box_plot(row)?;
                self.figures(row)?;
            }
        }
        Ok(())
    }

    fn axis(&self, height: i32) -> Drawn {
        let (top, step) = (self.y + LINE / 2, (self.high - self.low).div_ceil(10));
        for decade in self.low..=self.high {
            let x = self.x_of_decade(decade.into());
            self.area
                .draw(&PathElement::new([(x, top), (x, top + height)], GRID))?;
            if decade % step == 0 {
                let unit = (decade / 3).min(3);
                let number = 10u64.pow(decade - 3 * unit);
                let label = format!("{number} {}", ["ns", "µs", "ms", "s"][unit as usize]);
                self.text(x, HPos::Center, GREY, &label)?;
            }
        }
        (COLUMNS.iter()).try_for_each(|&(heading, x)| self.text(x, HPos::Right, GREY, heading))
    }

    fn box_plot(&self, row: &Row) -> Drawn {
        if row.stats.durations.count() == 0 {
            return Ok(());
        }
        let [min, p25, median, p75, p90, p99, max] = [0, 25, 50, 75, 90, 99, 100].map(|percent| {
            let duration = row.stats.durations.percentile(percent).unwrap_or(0);
            self.x_of_decade((duration.max(1) as f64).log10())
        });
        let (area, y, colour) = (&self.area, self.y, colour(row.capture));
        area.draw(&PathElement::new([(min, y), (p99, y)], colour))?;
        area.draw(&PathElement::new([(p90, y - 4), (p90, y + 4)], colour))?;
        area.draw(&Circle::new((max, y), 3, colour.filled()))?;
        self.rectangle(p25, p75, colour)?;
        area.draw(&PathElement::new(
            [(median, y - 6), (median, y + 6)],
            BLACK.stroke_width(2),
        ))
    }

    fn figures(&self, row: &Row) -> Drawn {
        let figures = [
            Some(row.stats.durations.count()),
            row.lost(),
            Some(row.stats.unmatched_starts),
            Some(row.stats.unmatched_ends),
        ];
        for (figure, (_, x)) in figures.into_iter().zip(COLUMNS) {
            let figure = figure.map_or("-".into(), |n| n.to_string());
            self.text(x, HPos::Right, colour(row.capture), &figure)?;
        }
        Ok(())
    }

    fn rectangle(&self, left: i32, right: i32, colour: RGBColor) -> Drawn {
        let corners = [(left, self.y - 5), (right.max(left + 1), self.y + 5)];
        self.area
            .draw(&Rectangle::new(corners, colour.mix(0.55).filled()))?;
        self.area.draw(&Rectangle::new(corners, colour))
    }

    /// The backend escapes it, and writes it as text rather than as outlines.
    fn text(&self, x: i32, anchor: HPos, colour: RGBColor, text: &str) -> Drawn {
        let style = font(12.0)
            .color(&colour)
            .pos(Pos::new(anchor, VPos::Center));
        self.area.draw_text(text, &style, (x, self.y))
    }
}

fn font(pixels: f64) -> FontDesc<'static> {
    // The SVG backend divides a size by this.
    ("sans-serif", pixels * 1.24).into_font()
}

fn colour(capture: usize) -> RGBColor {
    COLOURS[capture % COLOURS.len()]
}

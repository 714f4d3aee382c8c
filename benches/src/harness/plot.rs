//! Line plots as SVG: panels on a grid, under one title, with one legend.
//!
//! ```
//! use kslots_bench::harness::plot::{Axis, Panel, Plot, Point, Series};
//!
//! let points = [(1.0, 300.0), (2.0, 590.0)].map(|(x, y)| Point::new(x, y));
//! let plot = Plot {
//!     title: "Freelist".into(),
//!     subtitle: "Simulated.".into(),
//!     x: Axis::counts("CPUs"),
//!     y: Axis::log("million operations a second"),
//!     panels: vec![Panel::new("get and put", [Series::new("kslots", points)])],
//! };
//! assert!(plot.svg().contains("get and put"));
//! ```

use super::suite::OURS;
use super::table::distinct;

const PANEL_WIDTH: f64 = 340.0;
const PANEL_HEIGHT: f64 = 270.0;
const MAX_COLUMNS: usize = 3;
const MARGIN: f64 = 16.0;
const LINE: f64 = 17.0;
/// About the width of a character, for wrapping.
const CHARACTER: f64 = 6.8;
const GREY: &str = "fill='#555'";
/// Okabe and Ito's palette, which survives colour blindness. The first is kept for [`OURS`].
const COLOURS: [&str; 7] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000",
];
/// For the second and later turns through the palette.
const DASHES: [&str; 3] = ["none", "6 3", "1.5 3"];

/// A whole picture. Series of one name look the same in every panel.
pub struct Plot {
    /// What is shown.
    pub title: String,
    /// Where the figures come from. It is wrapped to fit.
    pub subtitle: String,
    /// Each panel's horizontal axis.
    pub x: Axis,
    /// Each panel's vertical axis, whose range is the panel's own.
    pub y: Axis,
    /// From left to right, three to a row.
    pub panels: Vec<Panel>,
}

/// One pair of axes.
pub struct Panel {
    title: String,
    series: Vec<Series>,
}

impl Panel {
    /// The first series is drawn on top.
    pub fn new(title: impl Into<String>, series: impl IntoIterator<Item = Series>) -> Self {
        Self {
            title: title.into(),
            series: series.into_iter().collect(),
        }
    }
}

/// One line.
pub struct Series {
    name: String,
    points: Vec<Point>,
}

impl Series {
    /// A line through `points`, in their order. Those that an axis cannot show are left out.
    pub fn new(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self {
            name: name.into(),
            points: points.into_iter().collect(),
        }
    }
}

/// A figure, with the range that it was seen to vary over.
#[derive(Clone, Copy)]
pub struct Point {
    x: f64,
    y: f64,
    spread: [f64; 2],
}

impl Point {
    /// An exact figure.
    pub fn new(x: f64, y: f64) -> Self {
        let spread = [y; 2];
        Self { x, y, spread }
    }

    /// Adds a whisker from `least` to `most`.
    #[must_use]
    pub fn spread(self, least: f64, most: f64) -> Self {
        let spread = [least, most];
        Self { spread, ..self }
    }
}

/// A label and a scale.
pub struct Axis {
    label: String,
    scale: Scale,
}

enum Scale {
    Log,
    Nanoseconds,
    Counts,
    Names(Vec<String>),
}

impl Axis {
    /// Logarithmic, with round ends.
    pub fn log(label: impl Into<String>) -> Self {
        let (label, scale) = (label.into(), Scale::Log);
        Self { label, scale }
    }

    /// The same for times in nanoseconds, with a unit on each tick.
    pub fn nanoseconds(label: impl Into<String>) -> Self {
        let (label, scale) = (label.into(), Scale::Nanoseconds);
        Self { label, scale }
    }

    /// Logarithmic, with ticks at the points' own values, such as counts of threads.
    pub fn counts(label: impl Into<String>) -> Self {
        let (label, scale) = (label.into(), Scale::Counts);
        Self { label, scale }
    }

    /// Evenly spaced names, which stand for the values 0, 1, 2 and so on.
    pub fn names(label: impl Into<String>, names: &[&str]) -> Self {
        let scale = Scale::Names(names.iter().map(ToString::to_string).collect());
        let label = label.into();
        Self { label, scale }
    }

    /// Not finite if the axis cannot show `value`.
    fn warp(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Log | Scale::Nanoseconds | Scale::Counts => value.log10(),
            Scale::Names(_) => value,
        }
    }

    /// Rising values with their labels. The first and the last span `values`.
    fn ticks(&self, mut values: Vec<f64>) -> Vec<(f64, String)> {
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (Some(&least), Some(&most)) = (values.first(), values.last()) else {
            return Vec::new();
        };
        let values = match &self.scale {
            Scale::Names(names) => return (0..).map(f64::from).zip(names.clone()).collect(),
            Scale::Counts => values,
            Scale::Log | Scale::Nanoseconds => round_values(least, most),
        };
        let units = match self.scale {
            Scale::Nanoseconds => [(1e9, " s"), (1e6, " ms"), (1e3, " µs"), (1.0, " ns")],
            _ if most < 1e4 => [(1.0, ""); 4],
            _ => [(1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")],
        };
        let label = |value: f64| {
            let fitting = units.into_iter().find(|&(unit, _)| value >= unit);
            let (unit, suffix) = fitting.unwrap_or(units[3]);
            (value, format!("{}{suffix}", (value / unit) as f32))
        };
        values.into_iter().map(label).collect()
    }
}

/// Powers of ten, with their doubles and halves if the range is narrow.
fn round_values(least: f64, most: f64) -> Vec<f64> {
    let steps: &[f64] = match most / least {
        ..300.0 => &[1.0, 2.0, 5.0],
        _ => &[1.0],
    };
    let decades = least.log10().floor() as i32 - 1..=most.log10().ceil() as i32 + 1;
    let decade = |power| steps.iter().map(move |step| step * 10f64.powi(power));
    let all: Vec<f64> = decades.flat_map(decade).collect();
    let first = all.partition_point(|&value| value <= least) - 1;
    let last = all.partition_point(|&value| value < most).max(first + 1);
    all[first..=last].to_vec()
}

/// An axis laid along one side of a panel.
struct Ruler<'a> {
    axis: &'a Axis,
    ticks: Vec<(f64, String)>,
    /// Where the first and the last tick lie on the page.
    ends: [f64; 2],
}

impl Ruler<'_> {
    fn place(&self, value: f64) -> f64 {
        let tick = |index: usize| self.axis.warp(self.ticks[index].0);
        let (first, last) = (tick(0), tick(self.ticks.len() - 1));
        let share = match last > first {
            true => (self.axis.warp(value) - first) / (last - first),
            false => 0.5,
        };
        self.ends[0] + share * (self.ends[1] - self.ends[0])
    }

    /// The places and labels of ticks that are `gap` apart, counting back from the last.
    fn labels(&self, gap: f64) -> Vec<(f64, &str)> {
        let ticks = self.ticks.iter().rev();
        let mut labels: Vec<_> = ticks.map(|(at, text)| (self.place(*at), &**text)).collect();
        labels.dedup_by(|next, kept| (next.0 - kept.0).abs() < gap);
        labels
    }
}

impl Plot {
    /// The text of an SVG file.
    pub fn svg(&self) -> String {
        let columns = match self.panels.len() {
            4 => 2,
            count => count.clamp(1, MAX_COLUMNS),
        };
        // A lone panel takes the room of two.
        let (across, down) = match columns {
            1 => (2.0 * PANEL_WIDTH, 1.5 * PANEL_HEIGHT),
            _ => (PANEL_WIDTH, PANEL_HEIGHT),
        };
        let series = self.panels.iter().flat_map(|panel| &panel.series);
        let mut page = Page {
            body: String::new(),
            names: distinct(series.map(|series| &*series.name)),
            width: columns as f64 * across + 2.0 * MARGIN,
            y: MARGIN + LINE,
        };
        page.heading(self);
        page.legend();
        for row in self.panels.chunks(columns) {
            for (column, panel) in row.iter().enumerate() {
                page.panel(self, panel, MARGIN + column as f64 * across, [across, down]);
            }
            page.y += down;
        }
        let (width, height) = (page.width, page.y + MARGIN / 2.0);
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' \
             viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='12'>\n\
             <title>{}</title>\n<rect width='100%' height='100%' fill='white'/>\n{}</svg>\n",
            escaped(&self.title),
            page.body
        )
    }
}

struct Page<'a> {
    body: String,
    /// Of all the series, in the order of the legend.
    names: Vec<&'a str>,
    width: f64,
    /// How far down the page is drawn.
    y: f64,
}

impl Page<'_> {
    fn heading(&mut self, plot: &Plot) {
        let style = "font-size='16' font-weight='bold'";
        self.text(MARGIN, self.y, style, &plot.title);
        let room = ((self.width - 2.0 * MARGIN) / CHARACTER) as usize;
        let mut lines: Vec<String> = Vec::new();
        for word in plot.subtitle.split_whitespace() {
            match lines.last_mut() {
                Some(line) if line.len() + word.len() < room => *line += &format!(" {word}"),
                _ => lines.push(word.to_owned()),
            }
        }
        self.y += 3.0;
        for line in lines {
            self.y += LINE;
            self.text(MARGIN, self.y, GREY, &line);
        }
    }

    fn legend(&mut self) {
        let mut x = MARGIN;
        self.y += 1.5 * LINE;
        for name in self.names.clone() {
            let width = 56.0 + name.chars().count() as f64 * CHARACTER;
            if x > MARGIN && x + width > self.width {
                (x, self.y) = (MARGIN, self.y + LINE);
            }
            self.line(name, &format!("M{x:.1} {}h26", self.y - 4.0));
            self.marker(name, x + 13.0, self.y - 4.0);
            self.text(x + 31.0, self.y, "", name);
            x += width;
        }
        self.y += LINE / 2.0;
    }

    fn panel(&mut self, plot: &Plot, panel: &Panel, edge: f64, [across, down]: [f64; 2]) {
        let (left, right) = (edge + 66.0, edge + across - 12.0);
        let (top, bottom) = (self.y + 32.0, self.y + down - 40.0);
        let centred = "text-anchor='middle' font-weight='bold'";
        self.text(
            edge + across / 2.0 + 10.0,
            top - 10.0,
            centred,
            &panel.title,
        );

        let shown = |point: &&Point| {
            let ys = [point.y, point.spread[0], point.spread[1]];
            plot.x.warp(point.x).is_finite() && ys.iter().all(|&y| plot.y.warp(y).is_finite())
        };
        let all = panel.series.iter().flat_map(|series| &series.points);
        let all = all.filter(shown);
        let x = Ruler {
            axis: &plot.x,
            ticks: plot.x.ticks(all.clone().map(|point| point.x).collect()),
            ends: [left + 14.0, right - 14.0],
        };
        let heights = all.flat_map(|point| [point.y, point.spread[0], point.spread[1]]);
        let y = Ruler {
            axis: &plot.y,
            ticks: plot.y.ticks(heights.collect()),
            ends: [bottom, top],
        };

        let centred = format!("text-anchor='middle' {GREY}");
        for (at, label) in x.labels(26.0) {
            self.body += &format!("<path d='M{at:.1} {top}V{bottom}' stroke='#eee'/>\n");
            self.text(at, bottom + 16.0, &centred, label);
        }
        for (at, label) in y.labels(14.0) {
            self.body += &format!("<path d='M{left} {at:.1}H{right}' stroke='#ddd'/>\n");
            let style = format!("text-anchor='end' {GREY}");
            self.text(left - 5.0, at + 4.0, &style, label);
        }
        self.text((left + right) / 2.0, bottom + 32.0, &centred, &plot.x.label);
        let upright = format!("{centred} font-size='11' transform='rotate(-90)'");
        self.text(-(top + bottom) / 2.0, edge + 12.0, &upright, &plot.y.label);

        // Where the place across says nothing more than its tick, the series stand side by side.
        let count = panel.series.len() as f64;
        let pitch = match x.ticks.len() {
            1 => ((right - left) / count).min(24.0),
            _ if matches!(plot.x.scale, Scale::Names(_)) => 24.0 / count,
            _ => 0.0,
        };
        for (index, series) in panel.series.iter().enumerate().rev() {
            let shift = pitch * (index as f64 - (count - 1.0) / 2.0);
            let place = |point: &Point| {
                let heights = [point.y, point.spread[0], point.spread[1]];
                (x.place(point.x) + shift, heights.map(|at| y.place(at)))
            };
            let places: Vec<_> = series.points.iter().filter(shown).map(place).collect();
            self.series(&series.name, &places);
        }
    }

    /// Each place is an x, with the y of a point and of the ends of its whisker.
    fn series(&mut self, name: &str, places: &[(f64, [f64; 3])]) {
        let corners = places.iter().map(|(x, [y, ..])| format!("{x:.1} {y:.1}"));
        if places.len() > 1 {
            self.line(name, &format!("M{}", Vec::from_iter(corners).join("L")));
        }
        for &(x, [y, least, most]) in places {
            if least != most {
                self.body += &format!(
                    "<path d='M{:.1} {least:.1}h8m-4 0V{most:.1}m-4 0h8' fill='none' stroke='{}'/>\n",
                    x - 4.0,
                    self.look(name).0
                );
            }
            self.marker(name, x, y);
        }
    }

    /// The colour of a series, and which turn through the palette it is on.
    fn look(&self, name: &str) -> (&'static str, usize) {
        let mut others = self.names.iter().filter(|&&other| other != OURS);
        let Some(index) = others.position(|&other| other == name) else {
            return (COLOURS[0], 0);
        };
        let colours = &COLOURS[1..];
        (
            colours[index % colours.len()],
            index / colours.len() % DASHES.len(),
        )
    }

    fn marker(&mut self, name: &str, x: f64, y: f64) {
        let (colour, turn) = self.look(name);
        let fill = if turn == 1 { "white" } else { colour };
        let radius = if name == OURS { 3.5 } else { 2.7 };
        let shape = match turn {
            2 => format!("path d='M{x:.1} {:.1}l4 7h-8z'", y - 4.0),
            _ => format!("circle cx='{x:.1}' cy='{y:.1}' r='{radius}'"),
        };
        self.body += &format!("<{shape} fill='{fill}' stroke='{colour}'/>\n");
    }

    fn line(&mut self, name: &str, path: &str) {
        let (colour, turn) = self.look(name);
        let dashes = DASHES[turn];
        let width = if name == OURS { 3.0 } else { 1.5 };
        self.body += &format!(
            "<path d='{path}' fill='none' stroke='{colour}' stroke-width='{width}' \
             stroke-dasharray='{dashes}'/>\n"
        );
    }

    fn text(&mut self, x: f64, y: f64, style: &str, text: &str) {
        let text = escaped(text);
        self.body += &format!("<text x='{x:.1}' y='{y:.1}' {style}>{text}</text>\n");
    }
}

fn escaped(text: &str) -> String {
    (text.replace('&', "&amp;").replace('<', "&lt;")).replace('>', "&gt;")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(name: &str, points: &[Point]) -> String {
        let plot = Plot {
            title: name.into(),
            subtitle: name.into(),
            x: Axis::counts("threads"),
            y: Axis::log("speed"),
            panels: vec![Panel::new(name, [Series::new(name, points.to_vec())])],
        };
        plot.svg()
    }

    fn heights(svg: &str) -> Vec<f64> {
        let page = roxmltree::Document::parse(svg).unwrap();
        let heights = page.descendants().filter_map(|node| node.attribute("cy"));
        // The first is in the legend.
        heights
            .skip(1)
            .map(|height| height.parse().unwrap())
            .collect()
    }

    #[test]
    fn equal_ratios_are_equally_far_apart_and_more_is_higher() {
        let points = [(1.0, 3.0), (2.0, 30.0), (4.0, 300.0)].map(|(x, y)| Point::new(x, y));
        let y = heights(&drawn("Mutex<Vec> & co", &points));
        assert!(
            y[0] > y[1] && (y[0] - 2.0 * y[1] + y[2]).abs() < 0.2,
            "{y:?}"
        );
    }

    #[test]
    fn what_a_logarithm_cannot_show_is_left_out() {
        let points = [0.0, 10.0, f64::NAN, f64::INFINITY].map(|y| Point::new(1.0, y));
        let svg = drawn("a", &points);
        assert!(heights(&svg).len() == 1 && !svg.contains("NaN"));
        assert!(heights(&drawn("a", &[])).is_empty());
    }

    #[test]
    fn round_ends_take_in_every_value() {
        assert_eq!(round_values(3.0, 11.0), [2.0, 5.0, 10.0, 20.0]);
        assert_eq!(round_values(10.0, 10.0), [10.0, 20.0]);
        assert_eq!(round_values(1.0, 999.0), [1.0, 10.0, 100.0, 1000.0]);
    }
}

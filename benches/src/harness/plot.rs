//! Panels on a grid, under one title and one legend, drawn as SVG by `plotters`.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::case::OURS;
use super::markdown::distinct;

const COLUMNS: usize = 2;
const PANEL_WIDTH: u32 = 470;
const MARGIN: i32 = 12;
/// The height of a line of text, or of a row.
const LINE: i32 = 18;
/// About the width of a character, for wrapping.
const CHARACTER: i32 = 7;
const GREY: RGBColor = RGBColor(85, 85, 85);
const GRID: RGBColor = RGBColor(228, 228, 228);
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

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// A whole picture. Series of one name look the same in every panel.
pub struct Plot {
    /// What is shown.
    pub title: String,
    /// Where the figures come from. It is wrapped to fit.
    pub subtitle: String,
    /// What the points' values are. Their axis is logarithmic, with a range for each panel.
    pub quantity: &'static str,
    /// How that axis is labelled.
    pub unit: Unit,
    /// From left to right.
    pub panels: Vec<Panel>,
}

/// What a value counts.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Shown in ns, µs, ms or s.
    Nanoseconds,
    /// Shown with k, M or G.
    Count,
}

impl Unit {
    fn label(self, value: f64) -> String {
        let suffixes = match self {
            Self::Nanoseconds => [" ns", " µs", " ms", " s"],
            Self::Count => ["", "k", "M", "G"],
        };
        let thousands = (value.log10() / 3.0 + 1e-9).clamp(0.0, 3.0) as usize;
        let scaled = value / 1e3f64.powi(thousands as i32);
        format!("{}{}", scaled as f32, suffixes[thousands])
    }
}

/// One pair of axes.
pub struct Panel {
    title: String,
    positions: Positions,
    series: Vec<Series>,
}

/// What a point's position stands for.
enum Positions {
    /// An index into these names, from the top down. Values run across.
    Rows(Vec<String>),
    /// A count of these, which runs across. Values run up.
    Counts(&'static str),
}

impl Panel {
    /// A row for each of `names`, in which each series has a dot.
    pub fn rows(title: String, names: &[&str], series: impl Iterator<Item = Series>) -> Self {
        let positions = Positions::Rows(names.iter().map(ToString::to_string).collect());
        let series = series.collect();
        Self {
            title,
            positions,
            series,
        }
    }

    /// A line for each series, over a count of `what`. The first is drawn on top.
    pub fn lines(title: String, what: &'static str, series: impl Iterator<Item = Series>) -> Self {
        let (positions, series) = (Positions::Counts(what), series.collect());
        Self {
            title,
            positions,
            series,
        }
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    fn height(&self) -> i32 {
        match &self.positions {
            Positions::Rows(names) => (names.len() as i32 + 6) * LINE,
            Positions::Counts(_) => 16 * LINE,
        }
    }

    /// Round values that span the points: powers of ten, and their doubles and halves if few.
    fn ticks(&self) -> Vec<f64> {
        let values = || self.points().flat_map(|point| [point.least, point.most]);
        let least = values().min_by(f64::total_cmp).unwrap_or(1.0);
        let most = values().max_by(f64::total_cmp).unwrap_or(1.0);
        let steps: &[f64] = if most / least < 40.0 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let decades = least.log10().floor() as i32 - 1..=most.log10().ceil() as i32 + 1;
        let decade = |power| steps.iter().map(move |step| step * 10f64.powi(power));
        let all: Vec<f64> = decades.flat_map(decade).collect();
        let first = all.partition_point(|&value| value <= least) - 1;
        let last = all.partition_point(|&value| value < most).max(first + 1);
        all[first..=last].to_vec()
    }
}

/// The points of one name.
pub struct Series {
    name: String,
    points: Vec<Point>,
}

impl Series {
    /// Points that a logarithmic axis cannot show are left out.
    pub fn new(name: impl Into<String>, points: impl Iterator<Item = Point>) -> Self {
        let is_shown = |point: &Point| point.least > 0.0 && point.most.is_finite();
        let (name, points) = (name.into(), points.filter(is_shown).collect());
        Self { name, points }
    }
}

/// A value, with the range that it was seen to vary over.
#[derive(Clone, Copy)]
pub struct Point {
    position: f64,
    value: f64,
    least: f64,
    most: f64,
}

impl Point {
    /// An exact value.
    pub fn new(position: f64, value: f64) -> Self {
        Self {
            position,
            value,
            least: value,
            most: value,
        }
    }

    /// Adds the range, which a panel of rows draws.
    #[must_use]
    pub fn range(self, least: f64, most: f64) -> Self {
        Self {
            least,
            most,
            ..self
        }
    }
}

fn font(pixels: f64) -> FontDesc<'static> {
    // The SVG backend divides a size by this.
    ("sans-serif", pixels * 1.24).into_font()
}

/// Each item's place, when items of these widths are set like words on lines of `width`.
fn flow(widths: impl Iterator<Item = i32>, width: i32) -> Vec<(i32, i32)> {
    let (mut x, mut y) = (0, 0);
    let place = |own| {
        if x > 0 && x + own > width {
            (x, y) = (0, y + LINE);
        }
        x += own;
        (x - own, y)
    };
    widths.map(place).collect()
}

impl Plot {
    /// The text of an SVG file.
    ///
    /// # Errors
    ///
    /// If `plotters` cannot lay a panel out.
    pub fn svg(&self) -> Result<String> {
        let width = COLUMNS as i32 * PANEL_WIDTH as i32;
        let text_width = |text: &str| (text.chars().count() as i32 + 1) * CHARACTER;
        let words = Vec::from_iter(self.subtitle.split_whitespace());
        let places = flow(
            words.iter().map(|word| text_width(word)),
            width - 2 * MARGIN,
        );
        let words = Vec::from_iter(places.iter().map(|place| place.1).zip(words));
        let lines = Vec::from_iter(words.chunk_by(|a, b| a.0 == b.0));
        let names = self.series_names();
        let legend = flow(
            names.iter().map(|name| text_width(name) + 2 * LINE),
            width - 2 * MARGIN,
        );
        let legend_top = MARGIN + (lines.len() as i32 + 2) * LINE;
        let mut top = legend_top + legend.last().map_or(0, |place| place.1) + LINE;
        let row_height = |row: &[Panel]| row.iter().map(Panel::height).max().unwrap_or(0);
        let height = top + self.panels.chunks(COLUMNS).map(row_height).sum::<i32>();

        let mut svg = String::new();
        let page =
            SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw_text(
            &self.title,
            &font(16.0).style(FontStyle::Bold).into(),
            (MARGIN, MARGIN),
        )?;
        for line in lines {
            let text = Vec::from_iter(line.iter().map(|word| word.1)).join(" ");
            page.draw_text(
                &text,
                &font(12.0).color(&GREY),
                (MARGIN, MARGIN + 24 + line[0].0),
            )?;
        }
        for (name, (x, y)) in names.iter().zip(legend) {
            let (x, y) = (MARGIN + x, legend_top + y);
            page.draw(&Circle::new((x + 5, y + 5), 4, self.marker(name)))?;
            page.draw_text(name, &font(12.0).into(), (x + 14, y))?;
        }
        for row in self.panels.chunks(COLUMNS) {
            for (column, panel) in (0..).zip(row) {
                let area = page
                    .clone()
                    .shrink((column * PANEL_WIDTH, top), (PANEL_WIDTH, panel.height()));
                match &panel.positions {
                    Positions::Rows(names) => self.draw_rows(&area, panel, names)?,
                    Positions::Counts(what) => self.draw_lines(&area, panel, what)?,
                }
            }
            top += row_height(row);
        }
        page.present()?;
        drop(page);
        Ok(svg)
    }

    fn series_names(&self) -> Vec<&str> {
        let series = self.panels.iter().flat_map(|panel| &panel.series);
        distinct(series.map(|series| &*series.name))
    }

    /// Once the colours run out, they come again as rings.
    fn marker(&self, name: &str) -> ShapeStyle {
        let index = self
            .series_names()
            .iter()
            .position(|&it| it == name)
            .unwrap_or(0);
        match index.checked_sub(COLOURS.len()) {
            None => COLOURS[index].filled(),
            Some(again) => COLOURS[1 + again % (COLOURS.len() - 1)].stroke_width(2),
        }
    }

    fn draw_rows(&self, area: &Area<'_>, panel: &Panel, names: &[String]) -> Result<()> {
        let ticks = panel.ticks();
        let (least, most) = (ticks[0], ticks[ticks.len() - 1]);
        let labelled = ticks.iter().copied().step_by(ticks.len().div_ceil(6));
        // In pixels from the top, so that the series in a row can stand a little apart.
        let middle = |row: f64| -(row as i32 * LINE + LINE / 2);
        let mut chart = ChartBuilder::on(area)
            .caption(&panel.title, font(13.0).style(FontStyle::Bold))
            .margin(MARGIN)
            .margin_right(2 * MARGIN)
            .x_label_area_size(2 * LINE)
            .y_label_area_size(8 * LINE)
            .build_cartesian_2d(
                (least..most)
                    .log_scale()
                    .with_key_points(labelled.collect()),
                (-(names.len() as i32) * LINE..0).with_key_points(Vec::new()),
            )?;
        (chart.configure_mesh())
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(11.0).color(&GREY))
            .x_label_formatter(&|&value| self.unit.label(value))
            .x_desc(self.quantity)
            .draw()?;
        for (row, name) in (0..).zip(names) {
            let (y, is_ours) = (middle(row.into()), name.starts_with(OURS));
            let weight = if is_ours {
                FontStyle::Bold
            } else {
                FontStyle::Normal
            };
            let style =
                TextStyle::from(font(12.0).style(weight)).pos(Pos::new(HPos::Right, VPos::Center));
            let label = EmptyElement::at((least, y)) + Text::new(name.clone(), (-8, 0), style);
            chart.plotting_area().draw(&label)?;
            chart.draw_series([PathElement::new([(least, y), (most, y)], GRID)])?;
        }
        let count = panel.series.len() as i32;
        for (index, series) in (0..).zip(&panel.series) {
            let marker = self.marker(&series.name);
            for point in &series.points {
                let y = middle(point.position) + 5 * (count - 1 - 2 * index) / count;
                let range = [(point.least, y), (point.most, y)];
                chart.draw_series([PathElement::new(range, marker.stroke_width(1))])?;
                chart.draw_series([Circle::new((point.value, y), 4, marker)])?;
            }
        }
        Ok(())
    }

    fn draw_lines(&self, area: &Area<'_>, panel: &Panel, what: &str) -> Result<()> {
        let ticks = panel.ticks();
        let counts = distinct(panel.points().map(|point| point.position));
        let fewest = counts.iter().copied().min_by(f64::total_cmp).unwrap_or(1.0);
        let most = counts.iter().copied().fold(fewest, f64::max);
        let mut chart = ChartBuilder::on(area)
            .caption(&panel.title, font(13.0).style(FontStyle::Bold))
            .margin(MARGIN)
            .x_label_area_size(2 * LINE)
            .y_label_area_size(4 * LINE)
            .build_cartesian_2d(
                (fewest / 1.2..most * 1.2)
                    .log_scale()
                    .with_key_points(counts),
                (ticks[0]..ticks[ticks.len() - 1])
                    .log_scale()
                    .with_key_points(ticks),
            )?;
        (chart.configure_mesh())
            .bold_line_style(GRID)
            .axis_style(GRID)
            .label_style(font(11.0).color(&GREY))
            .x_label_formatter(&|count| format!("{count}"))
            .y_label_formatter(&|&value| self.unit.label(value))
            .x_desc(what)
            .y_desc(self.quantity)
            .draw()?;
        for series in panel.series.iter().rev() {
            let marker = self.marker(&series.name);
            let line = marker.stroke_width(if series.name == OURS { 3 } else { 1 });
            let places = Vec::from_iter(series.points.iter().map(|it| (it.position, it.value)));
            chart.draw_series([PathElement::new(places.clone(), line)])?;
            chart.draw_series(
                places
                    .into_iter()
                    .map(|place| Circle::new(place, 3, marker)),
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "Mutex<Vec> & co";

    /// Draws `values` in rows, and returns where their dots lie across the page.
    fn dots(values: &[f64]) -> Vec<f64> {
        let points = (0..)
            .zip(values)
            .map(|(row, &ns)| Point::new(row.into(), ns));
        let series = [Series::new("times", points)].into_iter();
        let plot = Plot {
            title: String::new(),
            subtitle: String::new(),
            quantity: "time",
            unit: Unit::Nanoseconds,
            panels: vec![Panel::rows(String::new(), &[NAME; 4], series)],
        };
        let svg = plot.svg().unwrap();
        let page = roxmltree::Document::parse(&svg).unwrap();
        assert!(
            page.descendants()
                .any(|node| node.text().map(str::trim) == Some(NAME))
        );
        let places = page.descendants().filter_map(|node| node.attribute("cx"));
        // The first is in the legend.
        places.skip(1).map(|x| x.parse().unwrap()).collect()
    }

    #[test]
    fn equal_ratios_are_equally_far_apart() {
        let x = dots(&[3.0, 30.0, 300.0]);
        assert!(
            x[1] > x[0] + 50.0 && (x[0] - 2.0 * x[1] + x[2]).abs() <= 1.0,
            "{x:?}"
        );
    }

    #[test]
    fn what_a_logarithm_cannot_show_is_left_out() {
        assert_eq!(dots(&[0.0, 10.0, f64::NAN, f64::INFINITY]).len(), 1);
        assert!(dots(&[]).is_empty());
    }
}

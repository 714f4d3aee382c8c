//! A table as a plot: a line for each column, with a bar over each point's range.

use anyhow::Result;
use plotters::prelude::*;

use super::tables::{Summary, Table, figure};

/// Told apart by the colour-blind too. The last is always ours.
const COLOURS: [RGBColor; 4] = [
    RGBColor(120, 120, 120),
    RGBColor(0, 158, 115),
    RGBColor(213, 94, 0),
    RGBColor(0, 114, 178),
];

pub fn svg(table: &Table, emulated: bool) -> Result<String> {
    let threads = table.threads();
    let widest = threads.last().map_or(1.0, |&most| f64::from(most));
    let summaries = || table.columns.iter().flat_map(|(_, column)| column.values());
    // A difference may range below 0, which is off a logarithmic scale.
    let low = |s: &Summary| s.least.max(s.median / 100.0);
    let least = summaries().map(low).fold(f64::MAX, f64::min);
    let most = summaries().map(|s| s.most).fold(f64::MIN, f64::max);
    let title = format!(
        "{}{}",
        table.title,
        if emulated { " (emulated)" } else { "" }
    );

    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (720, 440)).into_drawing_area();
    area.fill(&WHITE)?;
    let across = (0.8..widest * 1.25).log_scale();
    let mut chart = ChartBuilder::on(&area)
        .caption(title, ("sans-serif", 20))
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(72)
        .build_cartesian_2d(
            across.with_key_points(threads.iter().map(|&count| count.into()).collect()),
            (least / 2.0..most * 5.0).log_scale(),
        )?;
    chart
        .configure_mesh()
        .light_line_style(WHITE)
        .label_style(("sans-serif", 14))
        .y_labels(6)
        .x_desc("threads")
        .y_desc(table.unit.name())
        .x_label_formatter(&|count| format!("{count:.0}"))
        .y_label_formatter(&|value| figure(*value))
        .draw()?;
    for ((label, column), colour) in table.columns.iter().rev().zip(COLOURS.iter().rev()).rev() {
        let (style, points) = (colour.stroke_width(2), || {
            column.iter().map(|(&n, s)| (f64::from(n), s))
        });
        let line = Vec::from_iter(points().map(|(x, s)| (x, s.median)));
        chart
            .draw_series([PathElement::new(line, style)])?
            .label(*label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        chart.draw_series(
            points().map(|(x, s)| PathElement::new([(x, low(s)), (x, s.most)], style)),
        )?;
        chart.draw_series(points().map(|(x, s)| Circle::new((x, s.median), 3, colour.filled())))?;
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font(("sans-serif", 14))
        .background_style(WHITE.mix(0.8))
        .draw()?;
    area.present()?;
    drop((chart, area));
    Ok(svg)
}

//! A table as a plot: a line for each column, with a bar over each point's range.

use std::ops::Range;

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

/// 1, 2, 5, 10 and so on; over more than three decades, only the powers of ten.
fn ticks(range: &Range<f64>) -> Vec<f64> {
    let steps: &[f64] = match range.end / range.start > 1e3 {
        true => &[1.0],
        false => &[1.0, 2.0, 5.0],
    };
    (range.start.log10().floor() as i32..=range.end.log10().floor() as i32)
        .flat_map(|power| steps.iter().map(move |step| step * 10f64.powi(power)))
        .filter(|tick| range.contains(tick))
        .collect()
}

pub fn svg(table: &Table, emulated: bool) -> Result<String> {
    let threads = table.threads();
    let widest = threads.last().map_or(1.0, |&most| f64::from(most));
    let summaries = table.columns.iter().flat_map(|(_, column)| column.values());
    let summaries = Vec::from_iter(summaries.filter(|s| s.is_above_noise()));
    let least = summaries.iter().map(|s| s.least).reduce(f64::min);
    let most = summaries.iter().map(|s| s.most).reduce(f64::max);
    // The room above is for the legend.
    let heights = least.unwrap_or(1.0) / 2.0..most.unwrap_or(1.0) * 5.0;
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
            heights.clone().log_scale().with_key_points(ticks(&heights)),
        )?;
    chart
        .configure_mesh()
        .light_line_style(WHITE)
        .label_style(("sans-serif", 14))
        .x_desc("threads")
        .y_desc(format!("{} (log scale)", table.unit.name()))
        .x_label_formatter(&|count| format!("{count:.0}"))
        .y_label_formatter(&|value| figure(*value))
        .draw()?;
    let coloured = table.columns.iter().rev().zip(COLOURS.iter().rev()).rev();
    for ((label, column), colour) in coloured.filter(|((_, column), _)| !column.is_empty()) {
        let style = colour.stroke_width(2);
        let all = Vec::from_iter(column.iter().map(|(&n, s)| (f64::from(n), s)));
        // A figure within the noise has no place on this scale, and breaks the line.
        let stretches = || all.split(|(_, s)| !s.is_above_noise());
        let line = |stretch: &[(f64, &Summary)]| {
            let medians = stretch.iter().map(|&(x, s)| (x, s.median));
            PathElement::new(Vec::from_iter(medians), style)
        };
        chart
            .draw_series(stretches().map(line))?
            .label(*label)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        let points = || stretches().flatten().copied();
        chart.draw_series(
            points().map(|(x, s)| PathElement::new([(x, s.least), (x, s.most)], style)),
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

#[cfg(test)]
mod tests {
    use super::super::saved::tests::pair;
    use super::super::tables;
    use super::*;

    #[test]
    fn a_flat_series_and_a_wide_one_have_a_readable_scale() {
        for hits in [10, 13, 19, 40, 1_000_000] {
            let row = |hits| format!("1,uprobe/entry,7,{hits},0,1000\n");
            let svg = svg(&tables::all(&pair(&row(10), &row(hits)))[0], false).unwrap();
            let is_label = |line: &&str| line.parse::<f64>().is_ok() && *line != "7";
            let labels = svg.lines().filter(is_label).count();
            assert!((3..=10).contains(&labels), "{labels} labels at {hits}");
        }
    }
}

//! The results as SVG.

use kslots_sim::Outcome;

use super::results::Row;
use super::{FAR, Kind, LINES};
use crate::harness::plot::{Axis, Panel, Plot, Point, Series};

/// The hard case that the overview shows beside the steady states, so that it has a loss.
const A_LOSS: &str = "2 a CPU, half hold 3";

fn panel(title: String, rows: &[Row], height: fn(&Outcome) -> f64) -> Panel {
    let rows = || rows.iter().filter(|row| row.line == LINES[0]);
    let most = rows().map(|row| row.cpus).max();
    let series = |last: &Row| {
        let own = rows().filter(|row| row.contender == last.contender);
        let points = own.map(|row| Point::new(row.cpus as f64, height(&row.outcome)));
        Series::new(last.contender, points)
    };
    Panel::new(
        title,
        rows().filter(|row| Some(row.cpus) == most).map(series),
    )
}

fn plot(title: String, y: &str, panels: Vec<Panel>) -> String {
    let subtitle = format!(
        "Simulated, not measured: {}-byte lines, each serving one CPU at a time, at {:.0} ns a \
         transfer. The costs were fitted on 2 CPUs of an AMD EPYC. Arithmetic is free, the \
         baselines are written from their descriptions, and the one-head list comes out far \
         slower than on real machines.",
        LINES[0], FAR.transfer
    );
    let (x, y) = (Axis::counts("simulated CPUs"), Axis::log(y));
    let plot = Plot {
        title,
        subtitle,
        x,
        y,
        panels,
    };
    plot.svg()
}

fn by_workload(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a.workload == b.workload)
}

/// Every workload of the one structure that these rows are of.
pub(super) fn structure(rows: &[Row]) -> String {
    let panel = |rows: &[Row]| panel(rows[0].workload.into(), rows, Outcome::ns_each);
    let title = format!("{}, simulated: lower is better", rows[0].structure);
    plot(
        title,
        "ns an operation",
        by_workload(rows).map(panel).collect(),
    )
}

/// Each structure's first workload, and one that we lose.
pub(super) fn overview(rows: &[Row]) -> String {
    let structures = rows.chunk_by(|a, b| a.structure == b.structure);
    let firsts = structures.filter_map(|rows| by_workload(rows).next());
    let loss = by_workload(rows).filter(|rows| rows[0].workload == A_LOSS);
    let panel = |rows: &[Row]| {
        let title = match rows[0].kind {
            Kind::Hard => format!("a loss: {}, {}", rows[0].structure, rows[0].workload),
            Kind::Steady { .. } => format!("{}: {}", rows[0].structure, rows[0].workload),
        };
        panel(title, rows, |outcome| outcome.per_second)
    };
    let title = "kslots on 1 to 256 simulated CPUs: higher is better".into();
    let panels = firsts.chain(loss).map(panel).collect();
    plot(title, "operations a second", panels)
}

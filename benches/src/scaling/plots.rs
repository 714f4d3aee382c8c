//! The results as SVG.

use anyhow::Result;
use kslots_sim::Outcome;

use super::pool_workloads::PAGE_SLEPT_ON;
use super::results::Row;
use super::{FAR, LINES};
use crate::harness::plot::{Panel, Plot, Point, Series, Unit};

fn panel(title: String, rows: &[Row], height: fn(&Outcome) -> f64) -> Panel {
    let rows = || rows.iter().filter(|row| row.line == LINES[0]);
    let most = rows().map(|row| row.cpus).max();
    let series = |last: &Row| {
        let own = rows().filter(|row| row.contender == last.contender);
        let points = own.map(|row| Point::new(row.cpus as f64, height(&row.outcome)));
        Series::new(last.contender, points)
    };
    Panel::lines(
        title,
        "simulated CPUs",
        rows().filter(|row| Some(row.cpus) == most).map(series),
    )
}

fn plot(
    title: String,
    (quantity, unit): (&'static str, Unit),
    panels: Vec<Panel>,
) -> Result<String> {
    let subtitle = format!(
        "Simulated, not measured: {}-byte lines, each serving one CPU at a time, at {:.0} ns a \
         transfer. The costs were fitted on 2 CPUs of an AMD EPYC. Arithmetic is free, the \
         baselines are written from their descriptions, and the one-head list comes out far \
         slower than on real machines.",
        LINES[0], FAR.transfer
    );
    let plot = Plot {
        title,
        subtitle,
        quantity,
        unit,
        panels,
    };
    plot.svg()
}

fn by_workload(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a.workload == b.workload)
}

/// Every workload of the one structure that these rows are of.
pub(super) fn structure(rows: &[Row]) -> Result<String> {
    let panel = |rows: &[Row]| panel(rows[0].workload.into(), rows, Outcome::ns_each);
    let title = format!("{}, simulated: lower is better", rows[0].structure);
    plot(
        title,
        ("time for an operation", Unit::Nanoseconds),
        by_workload(rows).map(panel).collect(),
    )
}

/// Each structure's first workload, and XOL with the 31 slots that x86-64 really has.
pub(super) fn overview(rows: &[Row]) -> Result<String> {
    let structures = rows.chunk_by(|a, b| a.structure == b.structure);
    let firsts = structures.filter_map(|rows| by_workload(rows).next());
    let real_size = by_workload(rows).filter(|rows| rows[0].workload == PAGE_SLEPT_ON);
    let panel = |rows: &[Row]| {
        let title = format!("{}: {}", rows[0].structure, rows[0].workload);
        panel(title, rows, |outcome| outcome.per_second)
    };
    let title = "kslots on 1 to 256 simulated CPUs: higher is better".into();
    let panels = firsts.chain(real_size).map(panel).collect();
    plot(title, ("operations a second", Unit::Count), panels)
}

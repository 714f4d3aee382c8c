//! A report as plots.

use super::plot::{Axis, Panel, Plot, Point, Series};
use super::report::{Call, PERCENTILES, Report, Time};
use super::table::distinct;
use super::tails::CLOCK;

/// A panel for each workload that has more than one contender.
pub(super) fn times(report: &Report) -> Plot {
    let workloads = distinct(report.times.iter().map(|time| &*time.workload));
    let panels = workloads.into_iter().filter_map(|workload| {
        let series = workload_series(report, workload);
        (series.len() > 1).then(|| Panel::new(workload, series))
    });
    let title = format!("{}: time for each operation", report.name);
    times_plot(title, report, panels.collect())
}

/// A panel for each report: its first workload that ran at the most thread counts.
pub(super) fn overview(reports: &[Report]) -> Option<Plot> {
    let panel = |report: &Report| {
        let counts = |workload: &&str| {
            let times = report.times.iter().filter(|t| t.workload == *workload);
            distinct(times.map(|time| time.threads)).len()
        };
        let workloads = distinct(report.times.iter().map(|time| &*time.workload));
        let workload = workloads.into_iter().rev().max_by_key(counts)?;
        let title = format!("{}: {workload}", report.name);
        Some(Panel::new(title, against_the_fastest(report, workload)))
    };
    let title = "Each structure's first workload, beside its fastest and slowest peer".to_owned();
    Some(times_plot(
        title,
        reports.first()?,
        reports.iter().filter_map(panel).collect(),
    ))
}

fn times_plot(title: String, report: &Report, panels: Vec<Panel>) -> Plot {
    Plot {
        title,
        subtitle: format!(
            "Lower is faster, and level is perfect scaling. {}",
            source(report, report.runs)
        ),
        x: Axis::counts("threads"),
        y: Axis::nanoseconds("time on each thread"),
        panels,
    }
}

fn workload_series(report: &Report, workload: &str) -> Vec<Series> {
    let times = report.times.iter().filter(|time| time.workload == workload);
    let series = |name: &str| {
        let own = times.clone().filter(|time| time.contender == name);
        Series::new(name, own.map(time_point))
    };
    distinct(times.clone().map(|time| &*time.contender))
        .into_iter()
        .map(series)
        .collect()
}

/// Ours in both languages, and at each thread count whichever peers are fastest and slowest.
fn against_the_fastest(report: &Report, workload: &str) -> Vec<Series> {
    let mut times: Vec<_> = report
        .times
        .iter()
        .filter(|t| t.workload == workload)
        .collect();
    times.sort_by(|a, b| {
        a.threads
            .cmp(&b.threads)
            .then(a.ns.median.total_cmp(&b.ns.median))
    });
    let own = |name: &str| {
        let own = times.iter().copied().filter(|time| time.contender == name);
        Series::new(name, own.map(time_point))
    };
    let mut series = vec![own(super::OURS), own(super::OURS_IN_C)];
    times.retain(|time| report.peers.iter().any(|peer| peer.name == time.contender));
    let counts = times.chunk_by(|a, b| a.threads == b.threads);
    let fastest = counts.clone().map(|peers| time_point(peers[0]));
    series.push(Series::new("fastest peer", fastest));
    let slowest = counts.map(|peers| time_point(peers[peers.len() - 1]));
    series.push(Series::new("slowest peer", slowest));
    series
}

/// A panel for each call, with the clock's own time in each.
pub(super) fn tails(report: &Report) -> Option<Plot> {
    let tails = report.tails.as_ref()?;
    let (clock, calls): (Vec<_>, Vec<_>) = tails.calls.iter().partition(|c| c.contender == CLOCK);
    let series = |call: &&Call| {
        let points = (0..).zip(call.shown()).zip(call.ns);
        let points = points.map(|((x, y), ns)| Point::new(x.into(), y).spread(ns.least, ns.most));
        Series::new(&call.contender, points)
    };
    let groups = calls.chunk_by(|a, b| (&a.workload, &a.call) == (&b.workload, &b.call));
    let panel = |calls: &[&Call]| {
        let title = format!("{}: {}", calls[0].workload, calls[0].call);
        Panel::new(title, calls.iter().chain(&clock).map(series))
    };
    Some(Plot {
        title: format!(
            "{}: single calls, with {} threads on {} CPUs",
            report.name, tails.threads, tails.cpus
        ),
        subtitle: format!(
            "Each time includes one reading of the clock, and a maximum is over all the runs. {}",
            source(report, tails.runs)
        ),
        x: Axis::names("", &PERCENTILES.map(|(name, _)| name)),
        y: Axis::nanoseconds("time for a call"),
        panels: groups.map(panel).collect(),
    })
}

fn source(report: &Report, runs: usize) -> String {
    let kind = if report.quick { "quick runs" } else { "runs" };
    format!(
        "Medians of {runs} {kind}, with whiskers over their range. Measured on {}. {}",
        report.machine,
        report.machine.warning().unwrap_or_default()
    )
}

fn time_point(time: &Time) -> Point {
    Point::new(time.threads as f64, time.ns.median).spread(time.ns.least, time.ns.most)
}

//! A report as plots, in which each contender has a row with its name.

use super::case::OURS;
use super::markdown::distinct;
use super::plot::{Panel, Plot, Point, Series, Unit};
use super::report::{CLOCK, Call, PERCENTILES, Report, Time};

/// The overview shows this many of a structure's peers: the fastest.
const OVERVIEW_PEERS: usize = 5;

fn workloads(report: &Report) -> Vec<Vec<&Time>> {
    let own = |name| {
        report
            .times
            .iter()
            .filter(|it| it.workload == name)
            .collect()
    };
    let names = distinct(report.times.iter().map(|time| &*time.workload));
    names.into_iter().map(own).collect()
}

/// The contenders, fastest first on the fewest threads.
fn ranked<'a>(times: &[&'a Time]) -> Vec<&'a str> {
    let mut times = times.to_vec();
    times.sort_by(|a, b| (a.threads.cmp(&b.threads)).then(a.ns.median.total_cmp(&b.ns.median)));
    distinct(times.into_iter().map(|time| &*time.contender))
}

/// A series for each count of threads.
fn times_panel(title: String, times: &[&Time], contenders: &[&str]) -> Panel {
    let mut counts = distinct(times.iter().map(|time| time.threads));
    counts.sort_unstable();
    let series = |threads: usize| {
        let point = |time: &&Time| {
            let row = contenders.iter().position(|&name| name == time.contender)?;
            Some(Point::new(row as f64, time.ns.median).range(time.ns.least, time.ns.most))
        };
        let own = times.iter().filter(|time| time.threads == threads);
        let plural = if threads == 1 { "" } else { "s" };
        Series::new(format!("{threads} thread{plural}"), own.filter_map(point))
    };
    Panel::rows(title, contenders, counts.into_iter().map(series))
}

/// A panel for each workload that has more than one contender.
pub(super) fn times(report: &Report) -> Plot {
    let panel = |times: Vec<&Time>| {
        let contenders = ranked(&times);
        (contenders.len() > 1).then(|| times_panel(times[0].workload.clone(), &times, &contenders))
    };
    let panels = workloads(report).into_iter().filter_map(panel).collect();
    times_plot(
        format!("{}: time for each operation", report.name),
        report,
        panels,
    )
}

/// A panel for each report, with its first workload.
pub(super) fn overview(reports: &[Report]) -> Option<Plot> {
    let panel = |report: &Report| {
        let times = workloads(report).into_iter().next()?;
        let mut contenders = ranked(&times);
        let peers = contenders
            .iter()
            .copied()
            .filter(|name| report.is_peer(name));
        let peers = Vec::from_iter(peers.take(OVERVIEW_PEERS));
        contenders.retain(|name| name.starts_with(OURS) || peers.contains(name));
        let title = format!("{}: {}", report.name, times[0].workload);
        Some(times_panel(title, &times, &contenders))
    };
    let title = "Each structure's first workload, beside its fastest peers".to_owned();
    Some(times_plot(
        title,
        reports.first()?,
        reports.iter().filter_map(panel).collect(),
    ))
}

fn times_plot(title: String, report: &Report, panels: Vec<Panel>) -> Plot {
    let source = source(report, report.runs);
    Plot {
        title,
        subtitle: format!(
            "Further left is faster, and dots that line up scale perfectly. {source}"
        ),
        quantity: "time for an operation, on each thread",
        unit: Unit::Nanoseconds,
        panels,
    }
}

/// A panel for each call, with the clock's own time in each.
pub(super) fn tails(report: &Report) -> Option<Plot> {
    let tails = report.tails.as_ref()?;
    let (clock, calls): (Vec<_>, Vec<_>) = tails.calls.iter().partition(|c| c.contender == CLOCK);
    let panel = |calls: &[&Call]| {
        let title = format!("{}: {}", calls[0].workload, calls[0].call);
        let calls = [calls, &clock].concat();
        let series = |(index, (name, _)): (usize, (&str, f64))| {
            let points = (0..).zip(&calls).map(|(row, call)| {
                let ns = call.ns[index];
                Point::new(row.into(), call.shown()[index]).range(ns.least, ns.most)
            });
            Series::new(name, points)
        };
        let contenders = Vec::from_iter(calls.iter().map(|call| &*call.contender));
        Panel::rows(
            title,
            &contenders,
            PERCENTILES.into_iter().enumerate().map(series),
        )
    };
    let groups = calls.chunk_by(|a, b| (&a.workload, &a.call) == (&b.workload, &b.call));
    Some(Plot {
        title: format!(
            "{}: single calls, with {} threads on {} CPUs",
            report.name, tails.threads, tails.cpus
        ),
        subtitle: format!(
            "Each time includes one reading of the clock, and a maximum is over all the runs. {}",
            source(report, tails.runs)
        ),
        quantity: "time for a call",
        unit: Unit::Nanoseconds,
        panels: groups.map(panel).collect(),
    })
}

fn source(report: &Report, runs: usize) -> String {
    let kind = if report.quick { "quick runs" } else { "runs" };
    format!(
        "Medians of {runs} {kind}, with lines over their range. Measured on {}. {}",
        report.machine,
        report.machine.warning().unwrap_or_default()
    )
}

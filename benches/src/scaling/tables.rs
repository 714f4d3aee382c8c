//! The results as Markdown.

use std::iter;

use kslots_sim::MAX_CPUS;

use super::results::{Row, Target};
use crate::harness::distinct;

/// Three significant digits, or all of a whole number's.
pub(super) fn figure(value: f64) -> String {
    match value {
        _ if value.fract() == 0.0 => format!("{value}"),
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        _ => format!("{value:.0}"),
    }
}

fn time(ns: f64) -> String {
    match ns {
        ..1e3 => format!("{} ns", figure(ns)),
        ..1e6 => format!("{} µs", figure(ns / 1e3)),
        _ => format!("{} ms", figure(ns / 1e6)),
    }
}

pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule = vec!["---"; headings.len()].join(" | ");
    let rows = rows.into_iter().map(|cells| cells.join(" | "));
    let lines = [headings.join(" | "), rule].into_iter().chain(rows);
    lines.map(|line| format!("| {line} |\n")).collect()
}

/// A row for each target.
pub fn targets(targets: &[Target]) -> String {
    let headings = [
        "structure",
        "workload, simulated",
        "transfers",
        "locked instructions",
        "share of linear",
        "verdict",
    ];
    let row = |target: &Target| {
        vec![
            target.structure.into(),
            target.workload.into(),
            target.transfers.to_string(),
            figure(target.locked),
            format!("{:.2}", target.share_of_linear),
            if target.met { "met" } else { "MISSED" }.into(),
        ]
    };
    table(&headings, targets.iter().map(row))
}

/// One structure's rows on [`MAX_CPUS`], with a column for each contender. A cell has an
/// operation's transfers, locked instructions and time, and the least time is bold.
pub fn counts(rows: &[Row]) -> String {
    let rows = Vec::from_iter(rows.iter().filter(|row| row.cpus == MAX_CPUS));
    let names = distinct(rows.iter().map(|row| row.contender));
    let across = |rows: &[&Row]| {
        let times = rows.iter().map(|row| row.outcome.ns_each());
        let least = times.fold(f64::INFINITY, f64::min);
        let cell = |name: &&str| {
            let outcome = rows.iter().find(|row| row.contender == *name)?.outcome;
            let [transfers, locked] =
                [outcome.transfers, outcome.locked].map(|count| figure(outcome.each(count)));
            let bold = if outcome.ns_each() == least { "**" } else { "" };
            let time = time(outcome.ns_each());
            Some(format!("{transfers} / {locked} / {bold}{time}{bold}"))
        };
        let cells = names.iter().map(|name| cell(name).unwrap_or_default());
        Vec::from_iter(cells)
    };
    let mut lines = Vec::new();
    for workload in rows.chunk_by(|a, b| a.workload == b.workload) {
        let sizes = workload.chunk_by(|a, b| a.line == b.line);
        let mut sizes = Vec::from_iter(sizes.map(|rows| (rows[0].line.to_string(), across(rows))));
        if sizes.iter().all(|(_, cells)| *cells == sizes[0].1) {
            sizes = vec![("both".into(), sizes.swap_remove(0).1)];
        }
        for (line, cells) in sizes {
            lines.push([vec![workload[0].workload.into(), line], cells].concat());
        }
    }
    let headings = iter::chain(["workload, simulated", "line"], names.iter().copied());
    table(&Vec::from_iter(headings), lines)
}

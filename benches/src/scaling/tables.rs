//! The results as Markdown.

use std::iter;

use kslots_sim::MAX_CPUS;

use super::results::Row;
use crate::harness::markdown::{distinct, duration, number, table};

/// Each of one structure's workloads on [`MAX_CPUS`] in which a baseline takes less time than ours.
fn losses(rows: &[&Row]) -> String {
    let loss = |rows: &[&Row]| {
        let ns = |row: &Row| row.outcome.ns_each();
        let (ours, baselines) = rows.split_first()?;
        let fastest = baselines.iter().min_by(|a, b| ns(a).total_cmp(&ns(b)))?;
        (ns(fastest) < ns(ours)).then(|| (ns(ours) / ns(fastest), fastest.contender))
    };
    let worst = |rows: &[&Row]| {
        let sizes = rows.chunk_by(|a, b| a.line == b.line).filter_map(loss);
        let (lead, baseline) = sizes.max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!(
            "- {}: {baseline} is {}× as fast\n",
            rows[0].workload,
            number(lead)
        ))
    };
    let workloads = rows.chunk_by(|a, b| a.workload == b.workload);
    match String::from_iter(workloads.filter_map(worst)) {
        list if list.is_empty() => "No baseline is faster.\n".to_owned(),
        list => format!("Losses, with the size of line that is worse for us:\n\n{list}"),
    }
}

/// One structure's rows on [`MAX_CPUS`], with a column for each contender. A cell has an
/// operation's transfers, locked instructions and time, and the least time is bold. The
/// losses follow.
pub fn counts(rows: &[Row]) -> String {
    let rows = Vec::from_iter(rows.iter().filter(|row| row.cpus == MAX_CPUS));
    let names = distinct(rows.iter().map(|row| row.contender));
    let across = |rows: &[&Row]| {
        let times = rows.iter().map(|row| row.outcome.ns_each());
        let least = times.fold(f64::INFINITY, f64::min);
        let cell = |name: &&str| {
            let outcome = rows.iter().find(|row| row.contender == *name)?.outcome;
            let [transfers, locked] =
                [outcome.transfers, outcome.locked].map(|count| number(outcome.each(count)));
            let bold = if outcome.ns_each() == least { "**" } else { "" };
            let time = duration(outcome.ns_each());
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
    format!(
        "{}\n{}",
        table(&Vec::from_iter(headings), lines),
        losses(&rows)
    )
}

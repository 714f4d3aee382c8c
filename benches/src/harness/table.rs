//! The results as Markdown tables that also line up in a terminal.

use super::Host;
use super::results::{RUNS, Run, Spread};
use super::suite::{Goal, OURS, Suite};

pub(super) fn render(suite: &Suite, host: &Host, runs: &[Run]) -> String {
    format!(
        "{} on {host}; medians of {RUNS} runs.\n\n\
         Nanoseconds on each thread for {}, and in brackets that time over ours:\n\n{}\n{}",
        suite.name,
        suite.operation,
        aligned(&times(suite, runs)),
        aligned(&targets(suite, runs)),
    )
}

/// A row for each workload and thread count, and a column for each contender.
fn times(suite: &Suite, runs: &[Run]) -> Vec<Vec<String>> {
    let contenders = distinct(suite.cases.iter().map(|case| case.contender));
    let header = ["workload", "threads"].iter().chain(&contenders);
    let mut rows = vec![header.map(ToString::to_string).collect()];
    let loads = suite
        .cases
        .iter()
        .map(|case| (&case.workload, case.threads));
    for (workload, threads) in distinct(loads) {
        let cell = |&contender: &&'static str| {
            let ns = Spread::over(runs, |run| run.ns(workload, threads, contender))?;
            let ratio = Spread::over(runs, |run| run.speedup(workload, threads, &[contender]));
            Some(match ratio.filter(|_| contender != OURS) {
                Some(ratio) => format!("{} ({}×)", number(ns.median), number(ratio.median)),
                None => number(ns.median),
            })
        };
        let mut row = vec![workload.clone(), threads.to_string()];
        row.extend(contenders.iter().map(cell).map(Option::unwrap_or_default));
        rows.push(row);
    }
    rows
}

fn targets(suite: &Suite, runs: &[Run]) -> Vec<Vec<String>> {
    let header = ["figure", "median", "range", "target", "verdict"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for target in &suite.targets {
        let (spread, fault) = target.judge(runs);
        let range = |spread: Spread| format!("{}-{}", number(spread.least), number(spread.most));
        let verdict = match target.goal {
            Goal::Report => "",
            _ => fault.unwrap_or("met"),
        };
        rows.push(vec![
            target.name.clone(),
            spread.map(|s| number(s.median)).unwrap_or_default(),
            spread.map(range).unwrap_or_default(),
            target.goal.to_string(),
            verdict.to_owned(),
        ]);
    }
    rows
}

pub(super) fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

fn number(figure: f64) -> String {
    let decimals = match figure.abs() {
        f64::MIN_POSITIVE..0.01 => 4,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{figure:.decimals$}")
}

/// The first row is the header.
fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths);
        let cells: Vec<_> = cells
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let lines = [&rows[0], &rule].into_iter().chain(&rows[1..]);
    lines.map(line).collect()
}

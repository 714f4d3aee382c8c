//! A report as Markdown, with tables that also line up in a terminal.

use super::report::{PERCENTILES, Report, Spread, Time};
use super::suite::{Goal, OURS};

/// A wider table is cut into several, each with our column.
const MAX_PEER_COLUMNS: usize = 6;
/// A peer is listed as faster when it takes less than this share of our time.
const WIN: f64 = 0.95;

type Row = Vec<String>;

/// Each section's name, as a page's markers give it, and its text.
pub(super) fn sections(report: &Report) -> [(&'static str, String); 5] {
    [
        ("host", host(report)),
        ("targets", targets(report)),
        ("times", times(report)),
        ("peers", peers(report)),
        ("tails", tails(report)),
    ]
}

pub(super) fn render(report: &Report) -> String {
    let texts = sections(report).into_iter().map(|(_, text)| text);
    let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    format!("## {}\n\n{}\n", report.name, texts.join("\n"))
}

/// A row for each report, with its count of targets.
pub(super) fn summary(reports: &[Report]) -> String {
    let mut rows = vec![row(["structure", "targets met", "missed", "not measured"])];
    for report in reports {
        let verdicts = report.figures.iter().map(|figure| figure.verdict());
        let count = |wanted| {
            verdicts
                .clone()
                .filter(|&verdict| verdict == wanted)
                .count()
        };
        let counts = ["met", "MISSED", "not measured"].map(|verdict| count(verdict).to_string());
        rows.push([report.name.clone()].into_iter().chain(counts).collect());
    }
    aligned(&rows)
}

fn host(report: &Report) -> String {
    let skipped = report
        .skipped
        .iter()
        .map(|what| format!("\nSkipped {what}.\n"));
    let busy = report
        .machine
        .warning()
        .map(|text| format!("\n**{text}**\n"));
    let busy = busy.unwrap_or_default();
    let flag = if report.quick { " --quick" } else { "" };
    format!(
        "From `cargo xtask bench {}{flag}`, on\n{}.\nMedians of {} runs of {} rounds.\n{busy}{}",
        report.name,
        report.machine,
        report.runs,
        report.rounds,
        skipped.collect::<String>()
    )
}

fn targets(report: &Report) -> String {
    let mut rows = vec![row(["figure", "median", "range", "target", "verdict"])];
    for figure in &report.figures {
        if figure.value.is_none() && matches!(figure.goal, Goal::Report) {
            continue;
        }
        let range = |spread: Spread| format!("{}-{}", number(spread.least), number(spread.most));
        rows.push(vec![
            figure.name.replace('<', "\\<"),
            figure.value.map(|s| number(s.median)).unwrap_or_default(),
            figure.value.map(range).unwrap_or_default(),
            figure.goal.to_string(),
            figure.verdict().to_owned(),
        ]);
    }
    aligned(&rows)
}

fn times(report: &Report) -> String {
    let mut text = format!(
        "Nanoseconds on each thread for {}.\n\
         In brackets is that time over ours, so below 1× is a loss.\n",
        report.operation
    );
    for family in families(&report.times) {
        let contenders = family.iter().map(|time| &*time.contender);
        let others = distinct(contenders.filter(|&contender| contender != OURS));
        let (first, rest) = others.split_at(others.len().min(MAX_PEER_COLUMNS));
        text += &format!("\n{}", aligned(&time_rows(&family, first, true)));
        for others in rest.chunks(MAX_PEER_COLUMNS) {
            text += &format!("\n{}", aligned(&time_rows(&family, others, false)));
        }
    }
    text
}

/// Groups the workloads that have a peer in common. One with no peer joins the first group.
fn families(times: &[Time]) -> Vec<Vec<&Time>> {
    let mut families: Vec<Vec<&Time>> = Vec::new();
    for workload in distinct(times.iter().map(|time| &time.workload)) {
        let mut own: Vec<_> = times.iter().filter(|t| t.workload == *workload).collect();
        own.sort_by_key(|time| time.threads);
        let peers = own.iter().filter(|time| time.contender != OURS);
        let peers: Vec<_> = peers.map(|time| &time.contender).collect();
        let shares = |time: &&Time| peers.is_empty() || peers.contains(&&time.contender);
        match families.iter_mut().find(|family| family.iter().any(shares)) {
            Some(family) => family.extend(own),
            None => families.push(own),
        }
    }
    families
}

/// A row for each workload and thread count, and a column for each contender.
fn time_rows(times: &[&Time], others: &[&str], with_ours_alone: bool) -> Vec<Row> {
    let contenders = [&[OURS], others].concat();
    let names = contenders.iter().map(|&name| quoted(name));
    let mut rows = vec![
        row(["workload", "threads"])
            .into_iter()
            .chain(names)
            .collect(),
    ];
    for load in distinct(times.iter().map(|time| (&time.workload, time.threads))) {
        let cell = |&contender: &&str| {
            let mut times = times.iter().filter(|time| time.contender == contender);
            let time = times.find(|time| (&time.workload, time.threads) == load)?;
            Some(match time.over_ours {
                Some(ratio) => format!("{} ({}×)", number(time.ns.median), number(ratio.median)),
                None => number(time.ns.median),
            })
        };
        let cells: Vec<_> = contenders.iter().map(cell).collect();
        if with_ours_alone || cells[1..].iter().any(Option::is_some) {
            let mut row = vec![load.0.clone(), load.1.to_string()];
            row.extend(cells.into_iter().map(Option::unwrap_or_default));
            rows.push(row);
        }
    }
    rows
}

/// Each peer's wins, with each workload at the thread count where its lead is greatest.
fn peers(report: &Report) -> String {
    let mut rows = vec![row([
        "peer",
        "what it gives up",
        "where it is faster, and by how much",
    ])];
    for peer in &report.peers {
        let times = report.times.iter().filter(|t| t.contender == peer.name);
        let best = |workload: &String| {
            let times = times.clone().filter(|time| time.workload == *workload);
            let ratios = times.filter_map(|time| Some((time.threads, time.over_ours?.median)));
            let (threads, ratio) = ratios.min_by(|a, b| a.1.total_cmp(&b.1))?;
            (ratio < WIN).then(|| format!("{workload}, {threads}T: {}×", number(ratio.recip())))
        };
        let workloads = distinct(times.clone().map(|time| &time.workload));
        let wins: Vec<_> = workloads.iter().copied().filter_map(best).collect();
        let wins = match (&*workloads, &*wins) {
            ([], _) => "not run".to_owned(),
            (_, []) => "nowhere".to_owned(),
            _ => wins.join("; "),
        };
        rows.push(vec![quoted(&peer.name), peer.gives_up.clone(), wins]);
    }
    if rows.len() > 1 {
        aligned(&rows)
    } else {
        String::new()
    }
}

fn tails(report: &Report) -> String {
    let Some(tails) = &report.tails else {
        return String::new();
    };
    let mut header = row(["workload", "call", "contender"]);
    header.extend(PERCENTILES.map(|(name, _)| name.to_owned()));
    header.push("million a second".to_owned());
    let mut rows = vec![header];
    for call in &tails.calls {
        let mut row = vec![
            call.workload.clone(),
            call.call.clone(),
            quoted(&call.contender),
        ];
        row.extend(call.shown().map(duration));
        row.push(number(call.a_second.median / 1e6));
        rows.push(row);
    }
    format!(
        "Single calls, with {} threads on {} CPUs. Each time includes one reading of the clock.\n\
         A percentile is the median of {} runs, and the maximum is over them all.\n\n{}",
        tails.threads,
        tails.cpus,
        tails.runs,
        aligned(&rows)
    )
}

fn row<const N: usize>(cells: [&str; N]) -> Row {
    cells.map(String::from).to_vec()
}

/// Markdown would take `<Vec>` for a tag.
fn quoted(name: &str) -> String {
    match name.contains('<') {
        true => format!("`{name}`"),
        false => name.to_owned(),
    }
}

fn duration(ns: f64) -> String {
    match ns {
        1e6.. => format!("{} ms", number(ns / 1e6)),
        1e3.. => format!("{} µs", number(ns / 1e3)),
        _ => format!("{ns:.0} ns"),
    }
}

pub(crate) fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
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
fn aligned(rows: &[Row]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: Vec<usize> = (0..rows[0].len()).filter_map(width).collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let line = |row: &Row| {
        let cells = row.iter().zip(&widths);
        let cells: Vec<_> = cells
            .map(|(cell, width)| format!("{cell:width$}"))
            .collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let lines = [&rows[0], &rule].into_iter().chain(&rows[1..]);
    lines.map(line).collect()
}

//! A report as Markdown.

use super::case::OURS;
use super::markdown::{distinct, duration, number, table};
use super::report::{Call, PERCENTILES, Peer, Report, Time};
use super::verdict::{Verdict, figure_table, requirements, verdict_table};

/// What a structure's page shows: each section's name, as its markers give it, and its text.
pub(super) fn sections(report: &Report) -> [(&'static str, String); 4] {
    [
        ("host", host(report)),
        ("verdicts", verdict_table(&report.figures)),
        ("times", times(report)),
        ("losses", losses(report)),
    ]
}

/// The rest: every row, every contender's time, and the tails.
pub(super) fn details(report: &Report) -> String {
    [
        figure_table(&report.figures),
        all_times(report),
        tails(report),
    ]
    .join("\n")
}

pub(super) fn render(report: &Report) -> String {
    let (page, details) = (
        sections(report).map(|(_, text)| text).join("\n"),
        details(report),
    );
    format!("## {}\n\n{page}\n### In full\n\n{details}\n", report.name)
}

/// A row for each report, with its requirements counted by verdict.
pub(super) fn summary(reports: &[Report]) -> String {
    let row = |report: &Report| {
        let all = requirements(&report.figures);
        let count = |verdict| all.iter().filter(|it| it.verdict() == verdict).count();
        let counts = [Verdict::Met, Verdict::Missed, Verdict::NotMeasured].map(count);
        let counts = counts.into_iter().map(|count| count.to_string());
        [report.name.clone()].into_iter().chain(counts).collect()
    };
    let headings = ["structure", "requirements met", "missed", "not measured"];
    let warnings = distinct(reports.iter().flat_map(warnings)).concat();
    table(&headings, reports.iter().map(row)) + &warnings
}

/// A paragraph for each reason to doubt a report's verdicts.
fn warnings(report: &Report) -> Vec<String> {
    let old = "These results are of version 1, which counts each row as a requirement.";
    let old = (report.version == 1).then(|| old.to_owned());
    let all = report.machine.warning().into_iter().chain(old);
    all.map(|text| format!("\n**{text}**\n")).collect()
}

fn host(report: &Report) -> String {
    let skipped = report.skipped.iter();
    let flag = if report.quick { " --quick" } else { "" };
    format!(
        "From `cargo xtask bench {}{flag}`, on\n{}.\nMedians of {} runs of {} rounds.\n{}{}",
        report.name,
        report.machine,
        report.runs,
        report.rounds,
        warnings(report).concat(),
        String::from_iter(skipped.map(|what| format!("\nSkipped {what}.\n")))
    )
}

/// The contenders' times for each workload and count of threads.
fn by_workload(report: &Report) -> Vec<Vec<&Time>> {
    let mut groups = Vec::new();
    for workload in distinct(report.times.iter().map(|time| &time.workload)) {
        let mut own = Vec::from_iter(report.times.iter().filter(|it| it.workload == *workload));
        own.sort_by_key(|time| time.threads);
        groups.extend(own.chunk_by(|a, b| a.threads == b.threads).map(Vec::from));
    }
    groups
}

fn times(report: &Report) -> String {
    let row = |times: Vec<&Time>| {
        let ns = |time: &Time| number(time.ns.median);
        let ours = times.iter().copied().find(|time| time.contender == OURS);
        let forms = times.iter().filter_map(|time| {
            let form = time
                .contender
                .strip_prefix(OURS)?
                .trim_start_matches([',', ' ']);
            (!form.is_empty()).then(|| format!("{form} {}", ns(time)))
        });
        let peers = times
            .iter()
            .copied()
            .filter(|it| report.is_peer(&it.contender));
        let fastest = peers.min_by(|a, b| a.ns.median.total_cmp(&b.ns.median));
        let speed = fastest.and_then(|time| time.over_ours).map(|ratio| {
            let bold = if ratio.median < 1.0 { "**" } else { "" };
            format!("{bold}{}×{bold}", number(ratio.median))
        });
        vec![
            times[0].workload.clone(),
            times[0].threads.to_string(),
            ours.map(ns).unwrap_or_default(),
            Vec::from_iter(forms).join("; "),
            fastest
                .map(|time| time.contender.clone())
                .unwrap_or_default(),
            fastest.map(ns).unwrap_or_default(),
            speed.unwrap_or_default(),
        ]
    };
    let headings = [
        "workload",
        "threads",
        OURS,
        "our other forms",
        "fastest peer",
        "its time",
        "our speed over its",
    ];
    format!(
        "Nanoseconds on each thread for {}. A loss is bold.\n\n{}",
        report.operation,
        table(&headings, by_workload(report).into_iter().map(row))
    )
}

/// Each peer's wins, with each workload at the thread count where its lead is greatest.
fn losses(report: &Report) -> String {
    let row = |peer: &Peer| {
        let times = report.times.iter().filter(|it| it.contender == peer.name);
        let best = |workload: &String| {
            let times = times.clone().filter(|time| time.workload == *workload);
            let ratios = times.filter_map(|time| Some((time.threads, time.over_ours?.median)));
            let (threads, ratio) = ratios.min_by(|a, b| a.1.total_cmp(&b.1))?;
            (ratio < 1.0).then(|| format!("{workload}, {threads}T: {}×", number(ratio.recip())))
        };
        let workloads = distinct(times.clone().map(|time| &time.workload));
        let wins: Vec<_> = workloads.iter().copied().filter_map(best).collect();
        let wins = match (&*workloads, &*wins) {
            ([], _) => "not run".to_owned(),
            (_, []) => "nowhere".to_owned(),
            _ => wins.join("; "),
        };
        vec![peer.name.clone(), peer.gives_up.clone(), wins]
    };
    let headings = [
        "peer",
        "what it gives up",
        "where it is faster, and by how much",
    ];
    table(&headings, report.peers.iter().map(row))
}

fn all_times(report: &Report) -> String {
    let row = |time: &Time| {
        let ratio = time.over_ours.map(|it| format!("{}×", number(it.median)));
        vec![
            time.workload.clone(),
            time.threads.to_string(),
            time.contender.clone(),
            number(time.ns.median),
            format!("{}-{}", number(time.ns.least), number(time.ns.most)),
            ratio.unwrap_or_default(),
        ]
    };
    let headings = [
        "workload",
        "threads",
        "contender",
        "ns",
        "range",
        "time over ours",
    ];
    table(
        &headings,
        by_workload(report).into_iter().flatten().map(row),
    )
}

fn tails(report: &Report) -> String {
    let Some(tails) = &report.tails else {
        return String::new();
    };
    let row = |call: &Call| {
        let mut row = vec![
            call.workload.clone(),
            call.call.clone(),
            call.contender.clone(),
        ];
        row.extend(call.shown().map(duration));
        row.push(number(call.a_second.median / 1e6));
        row
    };
    let mut headings = vec!["workload", "call", "contender"];
    headings.extend(PERCENTILES.map(|(name, _)| name));
    headings.push("million a second");
    format!(
        "Single calls, with {} threads on {} CPUs. Each time includes one reading of the clock.\n\
         A percentile is the median of {} runs, and the maximum is over them all.\n\n{}",
        tails.threads,
        tails.cpus,
        tails.runs,
        table(&headings, tails.calls.iter().map(row))
    )
}

//! The report for programs and spreadsheets.

use std::io::{self, Write};

use crate::capture::Metric;
use crate::profile::Profile;
use crate::rows::{Scope, sections};

const HEADINGS: &str = "capture,metric,scope,cpu,pid,task,count,lost,unmatched_starts,\
    unmatched_ends,total_ns,min_ns,p25_ns,median_ns,p75_ns,p90_ns,p99_ns,max_ns";
const PERCENTILES: [u64; 7] = [0, 25, 50, 75, 90, 99, 100];

/// Writes the table's rows as CSV, in nanoseconds.
pub fn csv(profiles: &[Profile], out: impl Write) -> io::Result<()> {
    let mut out = csv::Writer::from_writer(out);
    out.write_record(HEADINGS.split(','))?;
    for section in sections(profiles) {
        let metric = match section.metric {
            Metric::Wait => "wait",
            Metric::IdleBalance => "idle_balance",
            Metric::PeriodicBalance => "periodic_balance",
        };
        for row in section.groups.iter().flatten() {
            let (scope, cpu, task) = match row.scope {
                Scope::All => ("all", None, None),
                Scope::Cpu(cpu) => ("cpu", Some(cpu), None),
                Scope::Task(task) => ("task", None, Some(task)),
            };
            let durations = &row.stats.durations;
            let names = [
                inert(&profiles[row.capture].label),
                metric.into(),
                scope.into(),
                or_blank(cpu),
                or_blank(task.map(|task| task.pid)),
                or_blank(task.map(|task| inert(&task.name))),
            ];
            let counts = [
                Some(durations.count()),
                row.lost(),
                Some(row.stats.unmatched_starts),
                Some(row.stats.unmatched_ends),
                Some(durations.total()),
            ];
            let percentiles = PERCENTILES.map(|percent| durations.percentile(percent));
            let figures = counts.into_iter().chain(percentiles).map(or_blank);
            out.write_record(names.into_iter().chain(figures))?;
        }
    }
    out.flush()
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map_or(String::new(), |value| value.to_string())
}

/// Any user can name a task, and a spreadsheet would run some names as formulas.
/// Where the separator is a semicolon, it would also start a cell inside a name.
fn inert(name: &str) -> String {
    let name = name.replace(';', "\\x3b");
    if name.trim_start().starts_with(['=', '+', '-', '@', '\'']) {
        format!("'{name}")
    } else {
        name
    }
}

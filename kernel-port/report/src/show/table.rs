//! The report for a terminal.

use std::io::{self, Write};

use crate::profile::Profile;
use crate::rows::{Row, sections};
use crate::text::duration;

const HEADINGS: [&str; 11] = [
    "", "capture", "count", "lost", "no-end", "no-start", "median", "p90", "p99", "max", "total",
];

/// Writes a table for each metric, and one of tasks.
pub fn table(profiles: &[Profile], mut out: impl Write) -> io::Result<()> {
    for profile in profiles {
        writeln!(out, "{}: {}", profile.label, profile.description)?;
        for warning in &profile.warnings {
            writeln!(out, "  warning: {warning}")?;
        }
    }
    for section in sections(profiles) {
        let mut lines = vec![HEADINGS.map(String::from)];
        let rows = section.groups.iter().flatten();
        lines.extend(rows.map(|row| cells(row, &profiles[row.capture])));
        let widths: [usize; HEADINGS.len()] = std::array::from_fn(|column| {
            let widths = lines.iter().map(|line| line[column].chars().count());
            widths.max().unwrap_or(0)
        });
        writeln!(out, "\n{}", section.title)?;
        for line in &lines {
            for (column, (cell, width)) in line.iter().zip(widths).enumerate() {
                match column {
                    1 if profiles.len() == 1 => {}
                    0 | 1 => write!(out, "  {cell:<width$}")?,
                    _ => write!(out, "  {cell:>width$}")?,
                }
            }
            writeln!(out)?;
        }
    }
    out.flush()
}

fn cells(row: &Row, profile: &Profile) -> [String; HEADINGS.len()] {
    let durations = &row.stats.durations;
    let percentile = |percent| durations.percentile(percent).map_or("-".into(), duration);
    [
        row.scope.to_string(),
        profile.label.clone(),
        durations.count().to_string(),
        row.lost().map_or("-".into(), |lost| lost.to_string()),
        row.stats.unmatched_starts.to_string(),
        row.stats.unmatched_ends.to_string(),
        percentile(50),
        percentile(90),
        percentile(99),
        percentile(100),
        duration(durations.total()),
    ]
}

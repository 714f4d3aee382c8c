//! A list of named checks, of which each runs whatever became of the others.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::util::progress;

pub struct Row<'a> {
    name: String,
    /// Describes the success.
    check: Box<dyn FnOnce() -> Result<String> + 'a>,
}

impl<'a> Row<'a> {
    pub fn new(name: impl Into<String>, check: impl FnOnce() -> Result<String> + 'a) -> Self {
        Self {
            name: name.into(),
            check: Box::new(check),
        }
    }
}

/// Runs the rows whose names contain `word`, and fails if one did.
pub fn run(mut rows: Vec<Row>, word: &str) -> Result<()> {
    let names: Vec<_> = rows.iter().map(|row| row.name.clone()).collect();
    rows.retain(|row| row.name.contains(word));
    ensure!(
        !rows.is_empty(),
        "no row has `{word}` in its name; there are:\n  {}",
        names.join("\n  ")
    );
    let total = rows.len();
    let mut summary = Vec::new();
    let mut failures = 0;
    for (number, Row { name, check }) in (1..).zip(rows) {
        progress(format_args!("row {number} of {total}: {name}"));
        let start = Instant::now();
        let (verdict, report) = match check() {
            Ok(report) => ("PASS", report),
            Err(error) => {
                failures += 1;
                ("FAIL", format!("{error:#}"))
            }
        };
        let line = format!(
            "{verdict} {name} ({} s): {report}",
            start.elapsed().as_secs()
        );
        progress(&line);
        summary.push(line);
    }
    println!("\n{}", summary.join("\n"));
    ensure!(failures == 0, "{failures} of {total} rows failed");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use anyhow::bail;

    use super::*;

    #[test]
    fn a_failure_is_counted_and_stops_no_other_row() {
        let ran = Cell::new(0);
        let rows = || {
            let pass = || Ok(ran.replace(ran.get() + 1).to_string());
            vec![Row::new("a/bad", || bail!("no")), Row::new("a/good", pass)]
        };
        assert_eq!(
            run(rows(), "").unwrap_err().to_string(),
            "1 of 2 rows failed"
        );
        run(rows(), "good").unwrap();
        assert_eq!(ran.get(), 2);
        assert!(
            run(rows(), "typo")
                .unwrap_err()
                .to_string()
                .contains("a/good")
        );
    }
}

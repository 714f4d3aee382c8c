//! A list of named checks, of which each runs whatever became of the others.

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::util::progress;

pub struct Row<'a> {
    name: String,
    /// Describes the success, if there is anything to say.
    check: Box<dyn FnOnce() -> Result<String> + Send + 'a>,
}

impl<'a> Row<'a> {
    pub fn new(
        name: impl Into<String>,
        check: impl FnOnce() -> Result<String> + Send + 'a,
    ) -> Self {
        Self {
            name: name.into(),
            check: Box::new(check),
        }
    }

    /// Whether it passed, and its line for the summary.
    fn run(self) -> (bool, String) {
        let start = Instant::now();
        let outcome = (self.check)();
        let heading = format!("{} ({} s)", self.name, start.elapsed().as_secs());
        match outcome {
            Ok(report) if report.is_empty() => (true, format!("PASS {heading}")),
            Ok(report) => (true, format!("PASS {heading}: {report}")),
            Err(error) => (false, format!("FAIL {heading}: {error:#}")),
        }
    }
}

/// A row for each of the values that the user chose, or with none chosen for every value.
pub fn chosen<'a, T: ValueEnum + Copy + Send + 'a>(
    values: &[T],
    check: impl FnOnce(T) -> Result<String> + Copy + Send + 'a,
) -> Vec<Row<'a>> {
    let values = match values {
        [] => T::value_variants(),
        values => values,
    };
    let row = |&value: &T| {
        let name = value.to_possible_value().expect("no variant is skipped");
        Row::new(name.get_name(), move || check(value))
    };
    values.iter().map(row).collect()
}

/// The rows whose names contain `word`.
pub fn matching<'a>(mut rows: Vec<Row<'a>>, word: &str) -> Result<Vec<Row<'a>>> {
    let names: Vec<_> = rows.iter().map(|row| row.name.clone()).collect();
    rows.retain(|row| row.name.contains(word));
    ensure!(
        !rows.is_empty(),
        "no row has `{word}` in its name; there are:\n  {}",
        names.join("\n  ")
    );
    Ok(rows)
}

/// Runs the rows in turn, and fails if one did.
pub fn run(rows: Vec<Row>) -> Result<()> {
    run_at_once(rows, 1)
}

/// The same, with up to `jobs` of them running at once.
pub fn run_at_once(rows: Vec<Row>, jobs: usize) -> Result<()> {
    let total = rows.len();
    let (queue, summary) = (Mutex::new((1..).zip(rows)), Mutex::new(Vec::new()));
    let next = || queue.lock().expect("no holder panics").next();
    let work = || {
        while let Some((number, row)) = next() {
            progress(format_args!("{number} of {total}: {}", row.name));
            let (passed, line) = row.run();
            if total > 1 {
                progress(&line);
            }
            let mut summary = summary.lock().expect("no holder panics");
            summary.push((number, passed, line));
        }
    };
    thread::scope(|scope| {
        (1..jobs.min(total)).for_each(|_| _ = scope.spawn(work));
        work();
    });
    let mut summary = summary.into_inner()?;
    summary.sort();
    println!();
    summary.iter().for_each(|(.., line)| println!("{line}"));
    let failures = summary.iter().filter(|(_, passed, _)| !passed).count();
    ensure!(failures == 0, "{failures} of {total} failed");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::Relaxed;

    use anyhow::bail;

    use super::*;

    #[test]
    fn a_failure_is_counted_and_stops_no_other_row() {
        let ran = AtomicU32::new(0);
        let rows = || {
            let pass = || Ok(ran.fetch_add(1, Relaxed).to_string());
            vec![Row::new("a/bad", || bail!("no")), Row::new("a/good", pass)]
        };
        for jobs in [1, 3] {
            let error = run_at_once(rows(), jobs).unwrap_err();
            assert_eq!(error.to_string(), "1 of 2 failed");
        }
        run(matching(rows(), "good").unwrap()).unwrap();
        assert_eq!(ran.load(Relaxed), 3);
        let error = matching(rows(), "typo").err().unwrap();
        assert!(error.to_string().contains("a/good"));
    }
}

//! `cargo xtask mutate`: every barrier must earn its place.
//!
//! The checker weakens a barrier as it runs, so nothing is rebuilt. The source is read too, so that
//! a barrier that no model passes cannot go unnoticed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use walkdir::WalkDir;

use super::orders::{self, LIMITS, Order};
use super::{Barrier, Suite};
use crate::util::root;

#[derive(clap::Args)]
pub struct Args {
    /// Only these structures
    structures: Vec<String>,
    /// Skip the first run of the models: `KSLOTS_CHECK_REPORT=FILE cargo test` has just passed
    #[arg(long, value_name = "FILE")]
    reports: Option<PathBuf>,
}

/// The tests that pass a barrier, the quickest first: executions, suite and name.
type Witnesses = BTreeSet<(u64, usize, String)>;

pub fn main(args: &Args) -> Result<()> {
    let suites = Suite::build(&args.structures)?;
    let mut passed = BTreeMap::<Barrier, Witnesses>::new();
    for (index, suite) in suites.iter().enumerate() {
        let reports = match &args.reports {
            Some(file) => suite.recall(file)?,
            None => suite.run(false)?,
        };
        for report in reports {
            for run in report.runs {
                for barrier in run.barriers {
                    passed.entry(barrier).or_default().insert((
                        run.loom,
                        index,
                        report.test.clone().unwrap_or_default(),
                    ));
                }
            }
        }
    }

    let (mut killed, mut excused, mut faults) = (0, 0, Vec::new());
    println!("| barrier | where | weakened | result |\n|---|---|---|---|");
    for file in sources(&args.structures)? {
        let source = fs::read_to_string(root().join(&file))?;
        let comments = orders::comments(&source);
        let barriers: Vec<_> = passed
            .iter()
            .filter(|(barrier, _)| barrier.file == file)
            .collect();
        let lines: Vec<_> = barriers.iter().map(|(barrier, _)| barrier.line).collect();
        faults.extend(unaccounted(&file, &source, &comments, &lines));
        for (barrier, witnesses) in barriers {
            let Some(comment) = comments
                .iter()
                .find(|comment| comment.lines.contains(&barrier.line))
            else {
                continue;
            };
            for to in weaker(&barrier.order) {
                let result = match (killer(&suites, barrier, to, witnesses)?, &comment.excuse) {
                    (Some(how), _) => {
                        killed += 1;
                        how
                    }
                    (None, Some(limit)) => {
                        excused += 1;
                        format!("excused: {limit}")
                    }
                    (None, None) => {
                        faults.push(format!(
                            "{file}:{}: no model fails with {to} for {}",
                            barrier.line, barrier.order
                        ));
                        "SURVIVED".into()
                    }
                };
                println!(
                    "| {} | {file}:{} | {} to {to} | {result} |",
                    comment.name, barrier.line, barrier.order
                );
            }
        }
    }
    println!("\n{killed} weakenings fail a model, and {excused} are excused");
    ensure!(faults.is_empty(), "\n{}", faults.join("\n"));
    ensure!(killed > 0, "no barrier was found");
    Ok(())
}

/// The shipped Rust and C of these structures, or of all. The native platform is what the checker
/// stands in for, so no model runs it.
fn sources(structures: &[String]) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for top in ["src", "kernel-port/include/kslots"] {
        for entry in WalkDir::new(root().join(top)).sort_by_file_name() {
            let entry = entry?;
            let within = entry
                .path()
                .strip_prefix(root().join(top))?
                .display()
                .to_string();
            // The shards are XOL's too, but it is the freelist's models that cover them.
            let owner = within.replacen("shard", "freelist", 1);
            let wanted = structures.is_empty()
                || structures
                    .iter()
                    .any(|name| owner.starts_with(&name.replace('-', "_")));
            if entry.file_type().is_file() && wanted && !within.starts_with("platform/") {
                files.push(format!("{top}/{within}"));
            }
        }
    }
    Ok(files)
}

/// Where the source, its comments and the lines that the models `passed` disagree.
fn unaccounted(file: &str, source: &str, comments: &[Order], passed: &[usize]) -> Vec<String> {
    let mut faults = Vec::new();
    let written = orders::barrier_lines(source, file.ends_with(".rs"));
    for line in written.iter().chain(passed).collect::<BTreeSet<_>>() {
        if !comments.iter().any(|comment| comment.lines.contains(line)) {
            faults.push(format!("{file}:{line}: this barrier has no ORDER comment"));
        }
    }
    for Order {
        name,
        lines,
        excuse,
    } in comments
    {
        let count = |all: &[usize]| {
            all.iter()
                .filter(|line| lines.contains(line))
                .collect::<BTreeSet<_>>()
                .len()
        };
        if count(passed) < count(&written).max(1) {
            faults.push(format!(
                "{file}:{}: no model passes the barrier {name}",
                lines.start()
            ));
        }
        if excuse.is_some() && count(passed) > 1 {
            faults.push(format!(
                "{file}:{}: an excuse may speak for one barrier only",
                lines.start()
            ));
        }
        if excuse
            .as_deref()
            .is_some_and(|excuse| !LIMITS.contains(&excuse))
        {
            faults.push(format!(
                "{file}:{}: an excuse is one of: {}",
                lines.start(),
                LIMITS.join(", ")
            ));
        }
    }
    faults
}

/// Each order that is one step weaker. A relaxed fence is none.
fn weaker(order: &str) -> &'static [&'static str] {
    match order {
        "acq-rel" => &["acquire", "release"],
        "full" => &["acq-rel"],
        "heavy" => &["full"],
        _ => &["relaxed"],
    }
}

/// The first test that fails with the barrier weakened, and how it fails.
fn killer(
    suites: &[Suite],
    barrier: &Barrier,
    to: &str,
    witnesses: &Witnesses,
) -> Result<Option<String>> {
    let mut weakening = serde_json::to_value(barrier)?;
    weakening["to"] = to.into();
    for (_, suite, test) in witnesses {
        let done = suites[*suite]
            .command()
            .args(["--exact", test])
            .env("KSLOTS_CHECK_WEAKEN", weakening.to_string())
            .output()?;
        if done.status.success() {
            continue;
        }
        // Only the checker's verdict on an execution counts, and each of those can be replayed.
        let text = String::from_utf8_lossy(&done.stdout);
        let verdict = text
            .split_once("`Err` value: ")
            .and_then(|(_, failure)| failure.split(": ").nth(1));
        match verdict.filter(|_| text.contains("KSLOTS_CHECK_REPLAY=")) {
            Some(verdict) => return Ok(Some(format!("{verdict} in {test}"))),
            None => bail!(
                "{test} broke without a verdict under {weakening}:\n{text}{}",
                String::from_utf8_lossy(&done.stderr)
            ),
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_barrier_needs_a_comment_a_model_and_a_true_excuse() {
        let faults = |source: &str, passed: &[usize]| {
            unaccounted("a.h", source, &orders::comments(source), passed)
        };
        assert_eq!(faults("/* ORDER a: why. */\nsmp_mb();", &[2]), [""; 0]);
        assert_eq!(
            faults("smp_mb();", &[]),
            ["a.h:1: this barrier has no ORDER comment"]
        );
        assert_eq!(
            faults("/* ORDER a: why. */\nsmp_mb();\nsmp_wmb();", &[2]),
            ["a.h:1: no model passes the barrier a"]
        );
        assert!(
            faults("/* ORDER a: UNCHECKED (too hard) */\nsmp_mb();", &[2])[0]
                .contains("an excuse is one of")
        );
    }
}

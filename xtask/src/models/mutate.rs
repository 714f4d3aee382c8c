//! `cargo xtask mutate`: every barrier must earn its place.
//!
//! The checker weakens a barrier as it runs, so nothing is rebuilt. The source is read too, so that
//! a barrier that no model passes cannot go unnoticed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::orders::{self, Excuse, LIMITS, Order};
use super::weakenings::{describe, weaker};
use super::witnesses::{self, Witnesses};
use super::{Barrier, Suite};
use crate::util::{in_parallel, root};

#[derive(clap::Args)]
pub struct Args {
    /// Only these structures
    structures: Vec<String>,
    /// Skip the first run of the models: `KSLOTS_CHECK_REPORT=FILE cargo test` has just passed
    #[arg(long, value_name = "FILE")]
    reports: Option<PathBuf>,
}

/// One barrier in one weaker form.
struct Mutant<'a> {
    name: String,
    barrier: &'a Barrier,
    to: &'static str,
    excuse: Option<String>,
}

impl Mutant<'_> {
    /// What is wrong, given how a model fails with it.
    fn fault(&self, killer: Option<&str>) -> Option<String> {
        let Barrier { file, line, .. } = self.barrier;
        let change = describe(self.barrier, self.to);
        match (killer, &self.excuse) {
            (None, None) => Some(format!("{file}:{line}: no model fails with {change}")),
            (Some(how), Some(_)) => Some(format!(
                "{file}:{line}: the excuse for {change} is false: {how}"
            )),
            _ => None,
        }
    }
}

pub fn main(args: &Args) -> Result<()> {
    let suites = Suite::build(&args.structures)?;
    let mut passed = BTreeMap::<Barrier, Witnesses>::new();
    for (index, suite) in suites.iter().enumerate() {
        let reports = match &args.reports {
            Some(file) => suite.recall(file)?,
            None => suite.run(false)?,
        };
        for mut report in reports {
            for run in &mut report.runs {
                (run.barriers).retain(|barrier| covers(&suite.structure, &barrier.file));
            }
            witnesses::gather(&mut passed, index, report);
        }
    }

    let (mut all, mut faults) = (Vec::new(), Vec::new());
    for file in sources(&args.structures)? {
        let source = fs::read_to_string(root().join(&file))?;
        let barriers = Vec::from_iter(passed.keys().filter(|barrier| barrier.file == file));
        faults.extend(unaccounted(&file, &source, &barriers));
        all.extend(mutants(&source, &barriers));
    }
    ensure!(!all.is_empty(), "no barrier was found");
    // An excused weakening runs each of its models to the end, so it must not start last.
    all.sort_by_key(|mutant| mutant.excuse.is_none());

    let killers = in_parallel(&all, |Mutant { barrier, to, .. }| {
        passed[barrier].killer(&suites, barrier, to)
    })?;
    println!("| barrier | where | weakened | result |\n|---|---|---|---|");
    let (mut killed, mut excused) = (0, 0);
    for (mutant, killer) in all.iter().zip(killers) {
        faults.extend(mutant.fault(killer.as_deref()));
        killed += usize::from(killer.is_some());
        excused += usize::from(killer.is_none() && mutant.excuse.is_some());
        let excuse = || Some(format!("excused: {}", mutant.excuse.as_ref()?));
        let result = killer.or_else(excuse).unwrap_or("SURVIVED".into());
        let Barrier { file, line, .. } = mutant.barrier;
        let change = describe(mutant.barrier, mutant.to);
        println!("| {} | {file}:{line} | {change} | {result} |", mutant.name);
    }
    println!("\n{killed} weakenings fail a model, and {excused} are excused");
    ensure!(faults.is_empty(), "\n{}", faults.join("\n"));
    Ok(())
}

fn mutants<'a>(source: &str, passed: &[&'a Barrier]) -> Vec<Mutant<'a>> {
    let mut mutants = Vec::new();
    for comment in orders::comments(source) {
        for barrier in passed.iter().filter(|b| comment.lines.contains(&b.line)) {
            mutants.extend(weaker(barrier).iter().map(|to| {
                Mutant {
                    name: comment.name.clone(),
                    barrier,
                    to,
                    excuse: comment
                        .excuses
                        .iter()
                        .find_map(|e| e.of(to))
                        .map(String::from),
                }
            }));
        }
    }
    mutants
}

const TOPS: [&str; 2] = ["src/", "kernel-port/include/kslots/"];

/// Whether it is for this structure's models to show that the file's barriers are needed.
fn covers(structure: &str, file: &str) -> bool {
    let within = TOPS.iter().find_map(|top| file.strip_prefix(top));
    // The freelist's models cover the shards.
    let owner = within.unwrap_or_default().replacen("shard", "freelist", 1);
    owner.starts_with(&structure.replace('-', "_"))
}

/// The shipped Rust and C of these structures, or of all. The native platform is what the checker
/// stands in for, so no model runs it.
fn sources(structures: &[String]) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for top in TOPS {
        for entry in WalkDir::new(root().join(top)).sort_by_file_name() {
            let entry = entry?;
            let file = entry.path().strip_prefix(root())?.display().to_string();
            let wanted = structures.is_empty() || structures.iter().any(|name| covers(name, &file));
            if entry.file_type().is_file() && wanted && !file.starts_with("src/platform/") {
                files.push(file);
            }
        }
    }
    Ok(files)
}

/// Where the source, its comments and the barriers that the models `passed` disagree.
fn unaccounted(file: &str, source: &str, passed: &[&Barrier]) -> Vec<String> {
    let (mut faults, is_rust) = (Vec::new(), file.ends_with(".rs"));
    let comments = orders::comments(source);
    let written = BTreeSet::from_iter(orders::barrier_lines(source, is_rust));
    let reached = BTreeSet::from_iter(passed.iter().map(|barrier| barrier.line));
    for line in written.union(&reached) {
        if !comments.iter().any(|comment| comment.lines.contains(line)) {
            faults.push(format!("{file}:{line}: this barrier has no ORDER comment"));
        }
    }
    for Order {
        name,
        lines,
        excuses,
    } in comments
    {
        let mut fault = |text: String| faults.push(format!("{file}:{}: {text}", lines.start()));
        let count = |all: &BTreeSet<usize>| all.range(lines.clone()).count();
        if count(&reached) < count(&written).max(1) {
            fault(format!("no model passes the barrier {name}"));
        }
        if !excuses.is_empty() && count(&reached) > 1 {
            fault("an excuse may speak for one barrier only".into());
        }
        let own = passed
            .iter()
            .filter(|barrier| lines.contains(&barrier.line));
        let forms = Vec::from_iter(own.flat_map(|barrier| weaker(barrier)).copied());
        for excuse in &excuses {
            if let Some(text) = malformed(excuse, is_rust, &forms) {
                fault(text);
            }
        }
    }
    faults
}

/// What is wrong with an excuse for a barrier that has these weaker `forms`.
fn malformed(excuse: &Excuse, is_rust: bool, forms: &[&str]) -> Option<String> {
    match excuse {
        Excuse::Unchecked { .. } if !is_rust => {
            Some("C11's limits excuse nothing in the C, which is checked under LKMM".into())
        }
        Excuse::Unchecked { limit } => (!LIMITS.contains(&limit.as_str()))
            .then(|| format!("UNCHECKED names one of: {}", LIMITS.join(", "))),
        Excuse::Enough { .. } if is_rust => {
            Some("ENOUGH is for the C; give the Rust the weaker ordering".into())
        }
        Excuse::Enough { form, .. } if !forms.contains(&form.as_str()) => Some(format!(
            "{form} is none of this barrier's weakenings, which are [{}]",
            forms.join(", ")
        )),
        Excuse::Enough { form, reason } => reason
            .is_empty()
            .then(|| format!("ENOUGH ({form}) needs a reason")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A release on the second line.
    fn release(file: &str) -> Barrier {
        Barrier {
            file: file.into(),
            line: 2,
            order: "release".into(),
            fence: None,
        }
    }

    #[test]
    fn a_barrier_needs_a_comment_and_a_model() {
        let faults = |source: &str| unaccounted("a.h", source, &[&release("a.h")]);
        let store = "smp_store_release(p, 1);";
        assert_eq!(faults(&format!("/* ORDER a: why. */\n{store}")), [""; 0]);
        assert_eq!(
            faults(&format!("\n{store}")),
            ["a.h:2: this barrier has no ORDER comment"]
        );
        assert_eq!(
            faults(&format!("/* ORDER a: why. */\n{store}\nsmp_wmb();")),
            ["a.h:1: no model passes the barrier a"]
        );
    }

    #[test]
    fn an_excuse_must_suit_its_barrier_and_its_language() {
        for (file, excuse, fault) in [
            ("a.rs", "UNCHECKED (load buffering)", None),
            ("a.rs", "UNCHECKED (too hard)", Some("names one of")),
            ("a.rs", "ENOUGH (relaxed): why.", Some("is for the C")),
            ("a.h", "UNCHECKED (load buffering)", Some("excuse nothing")),
            ("a.h", "ENOUGH (wmb): why.", None),
            ("a.h", "ENOUGH (wmb):", Some("needs a reason")),
            ("a.h", "ENOUGH (rmb): why.", Some("are [wmb, relaxed]")),
        ] {
            let source = format!("/* ORDER a: why. {excuse} */\nstore();");
            let faults = unaccounted(file, &source, &[&release(file)]).concat();
            let is_right = fault.map_or(faults.is_empty(), |fault| faults.contains(fault));
            assert!(is_right, "{file}, {excuse}: {faults}");
        }
    }

    #[test]
    fn a_weakening_is_either_killed_or_excused() {
        let barrier = release("a.h");
        let all = mutants(
            "/* ORDER a: why. ENOUGH (wmb): why. */\nstore();",
            &[&barrier],
        );
        let [wmb, relaxed] = &all[..] else {
            panic!("a release has two weakenings");
        };
        assert_eq!(
            (wmb.fault(None), relaxed.fault(Some("a race"))),
            (None, None)
        );
        assert_eq!(
            wmb.fault(Some("a race")).unwrap(),
            "a.h:2: the excuse for release to wmb is false: a race"
        );
        assert_eq!(
            relaxed.fault(None).unwrap(),
            "a.h:2: no model fails with release to relaxed"
        );
    }
}

//! Compares the KUnit suites that two kernels ran while they booted.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::kernel::verdict;

/// The suites that must have run something, on each architecture.
const REQUIRED: [&str; 2] = ["hw_breakpoint", "kprobes_test"];

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
}

/// By suite and name.
pub type Cases = BTreeMap<(String, String), Outcome>;

/// The log as if no KUnit case had failed, for judges other than [`compare`].
///
/// Stock Linux fails some: on arm64, hw_breakpoint's cases for tasks watch kernel addresses, which
/// that architecture refuses before it asks for a slot.
pub fn forgiven(log: &str) -> String {
    let (boot, rest) = log.split_at(log.find(verdict::START).unwrap_or(log.len()));
    boot.replace("not ok ", "ok ") + rest
}

/// The cases in a log, in which each plan must be complete.
pub fn cases(log: &str) -> Result<Cases> {
    let boot = log.split(verdict::START).next().unwrap_or(log);
    verdict::ktap(&forgiven(boot))?;
    let (mut cases, mut suite) = (Cases::new(), "");
    for line in boot.lines() {
        let (result, outcome) = if let Some(name) = line.strip_prefix("    # Subtest: ") {
            suite = name;
            continue;
        } else if let Some(result) = line.strip_prefix("    not ok ") {
            (result, Outcome::Failed)
        } else if let Some(result) = line.strip_prefix("    ok ") {
            match result.contains("# SKIP") {
                true => (result, Outcome::Skipped),
                false => (result, Outcome::Passed),
            }
        } else {
            continue;
        };
        let name = result.split(' ').nth(1).unwrap_or(result);
        cases.insert((suite.into(), name.into()), outcome);
    }
    Ok(cases)
}

/// Requires that `grafted` passed each case, or else did as `stock` did, and counts them.
pub fn compare(stock: &Cases, grafted: &Cases) -> Result<String> {
    let mut suites = BTreeMap::<&str, [usize; 3]>::new();
    for (case @ (suite, name), &before) in stock {
        let after = grafted.get(case).copied();
        let after = after.filter(|&after| after == before || after == Outcome::Passed);
        let after = after.with_context(|| {
            format!("the grafted kernel did worse than the stock one in KUnit's {suite}.{name}")
        })?;
        suites.entry(suite).or_default()[after as usize] += 1;
    }
    for suite in REQUIRED {
        ensure!(
            suites.get(suite).is_some_and(|[passed, ..]| *passed > 0),
            "no case of KUnit's {suite} passed"
        );
    }
    let tally = |(suite, [passed, skipped, failed]): (&str, [usize; 3])| {
        let tally = format!("{suite} {passed} of {}", passed + skipped + failed);
        match failed {
            0 => tally,
            _ => format!("{tally} ({failed} fail on both)"),
        }
    };
    Ok(Vec::from_iter(suites.into_iter().map(tally)).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "1..2
    # Subtest: hw_breakpoint
    1..2
    ok 1 one
    ok 2 two # SKIP few CPUs
ok 1 hw_breakpoint
    # Subtest: kprobes_test
    1..1
    ok 1 three
ok 2 kprobes_test
kslots-guest: start
    ok 1 ours
";

    fn verdict(stock: &str, grafted: &str) -> Result<String> {
        compare(&cases(stock)?, &cases(grafted)?)
    }

    #[test]
    fn the_same_cases_pass() {
        assert_eq!(
            verdict(LOG, LOG).unwrap(),
            "hw_breakpoint 1 of 2, kprobes_test 1 of 1"
        );
    }

    #[test]
    fn a_case_that_is_skipped_missing_or_failed_after_the_graft_fails() {
        for case in ["ok 1 one # SKIP", "ok 1 other", "not ok 1 one"] {
            let error = verdict(LOG, &LOG.replace("ok 1 one", case)).unwrap_err();
            assert!(error.to_string().contains("one"), "{error}");
        }
    }

    #[test]
    fn a_failure_is_forgiven_only_if_the_stock_kernel_has_it_too() {
        let failed = LOG.replace("ok 2 two # SKIP few CPUs", "not ok 2 two");
        assert_eq!(
            verdict(&failed, &failed).unwrap(),
            "hw_breakpoint 1 of 2 (1 fail on both), kprobes_test 1 of 1"
        );
        assert!(verdict(LOG, &failed).is_err() && verdict(&failed, LOG).is_err());
        let ours = LOG.replace("ok 1 ours", "not ok 1 ours");
        assert_eq!(forgiven(&ours), ours);
    }

    #[test]
    fn a_baseline_that_ran_nothing_of_a_suite_fails() {
        let idle = LOG.replace("three", "three # SKIP");
        assert!(verdict(&idle, &idle).is_err());
    }
}

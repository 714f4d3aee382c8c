//! Compares the KUnit suites that two kernels ran while they booted.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::kernel::verdict;

/// The suites that must have run something, on each architecture.
const REQUIRED: [&str; 2] = ["hw_breakpoint", "kprobes_test"];

/// For each suite and case, whether it ran, as opposed to being skipped.
pub type Cases = BTreeMap<(String, String), bool>;

/// The cases in a log, none of which may have failed.
pub fn cases(log: &str) -> Result<Cases> {
    let boot = log.split(verdict::START).next().unwrap_or(log);
    verdict::ktap(boot)?;
    let (mut cases, mut suite) = (Cases::new(), "");
    for line in boot.lines() {
        if let Some(name) = line.strip_prefix("    # Subtest: ") {
            suite = name;
        } else if let Some(result) = line.strip_prefix("    ok ") {
            let name = result.split(' ').nth(1).unwrap_or(result);
            cases.insert((suite.into(), name.into()), !result.contains("# SKIP"));
        }
    }
    Ok(cases)
}

/// Requires that `grafted` ran all that `stock` did, and says how many that was.
pub fn compare(stock: &Cases, grafted: &Cases) -> Result<String> {
    let mut suites = BTreeMap::<&str, [usize; 2]>::new();
    for (case @ (suite, name), &ran) in stock {
        ensure!(
            !ran || grafted.get(case) == Some(&true),
            "the stock kernel ran KUnit's {suite}.{name}, and the grafted one did not"
        );
        suites.entry(suite).or_default()[usize::from(!ran)] += 1;
    }
    for suite in REQUIRED {
        ensure!(
            suites.get(suite).is_some_and(|[ran, _]| *ran > 0),
            "the stock kernel ran no case of KUnit's {suite}"
        );
    }
    let tallies: Vec<_> = suites
        .iter()
        .map(|(suite, [ran, skipped])| format!("{suite} {ran} of {}", ran + skipped))
        .collect();
    Ok(tallies.join(", "))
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
    fn a_baseline_that_ran_nothing_of_a_suite_fails() {
        let idle = LOG.replace("three", "three # SKIP");
        assert!(verdict(&idle, &idle).is_err());
    }
}

//! Reads a guest's console, and says whether all went well.
//!
//! Success needs evidence: a log that is empty or cut short is a failure.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// What init.sh prints before the script.
pub const START: &str = "kslots-guest: start";
/// What it prints afterwards, followed by `STATUS tainted MASK`.
pub const EXIT: &str = "kslots-guest: exit ";

/// How the kernel and its debuggers begin a complaint.
const COMPLAINTS: &[&str] = &[
    "BUG: ",
    "kernel BUG at",
    "Oops",
    "Internal error:",
    "Unable to handle kernel",
    "general protection fault",
    "Kernel panic",
    "WARNING: CPU:",
    "UBSAN: ",
    "detected stall",
    "blocked for more than",
    "NMI received for unknown reason",
    "new suspected memory leaks",
];

/// The taints for a machine check, a bad page, an oops, a warning and a soft lockup.
const BAD_TAINTS: u64 = 1 << 4 | 1 << 5 | 1 << 7 | 1 << 9 | 1 << 14;

/// Passes a guest whose script succeeded and whose kernel never complained.
/// `killed_after` is the time-out, if it struck.
pub fn guest(log: &str, killed_after: Option<Duration>) -> Result<()> {
    no_complaint(log)?;
    let taints = ended(log, killed_after)?;
    ensure!(
        taints
            .parse::<u64>()
            .is_ok_and(|taints| taints & BAD_TAINTS == 0),
        "the kernel is tainted by a fault: {taints}"
    );
    Ok(())
}

/// Passes a stretch of log in which neither the kernel nor a test complains.
pub fn no_complaint(log: &str) -> Result<()> {
    if let Some(line) = log.lines().find(|line| is_complaint(line)) {
        bail!("the kernel complained: {}", line.trim());
    }
    if let Some(line) = log
        .lines()
        .map(text)
        .find(|line| line.starts_with("not ok "))
    {
        bail!("a test failed: {line}");
    }
    Ok(())
}

/// Passes a guest whose script succeeded, and returns its taints.
pub fn ended(log: &str, killed_after: Option<Duration>) -> Result<&str> {
    let last = log.lines().next_back().unwrap_or("(none)");
    if let Some(timeout) = killed_after {
        bail!(
            "the guest hung, and was killed after {} s; last line: {last}",
            timeout.as_secs()
        );
    }
    let (status, taints) = log
        .lines()
        .find_map(|line| line.split_once(EXIT)?.1.split_once(" tainted "))
        .with_context(|| format!("the guest stopped before its script ended; last line: {last}"))?;
    ensure!(
        status == "0",
        "the guest's script failed with status {status}"
    );
    Ok(taints)
}

fn is_complaint(line: &str) -> bool {
    // Lockdep's reports start the line. Notices about CPU flaws have the word later.
    text(line).starts_with("WARNING: ") || COMPLAINTS.iter().any(|start| line.contains(start))
}

/// A line without its timestamp, caller and indentation.
fn text(mut line: &str) -> &str {
    while let Some((_, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
        line = rest;
    }
    line.trim()
}

/// The cases in a log's KTAP, not counting the suites around them.
#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub passed: usize,
    /// Each with its reason.
    pub skipped: Vec<String>,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed, {} skipped", self.passed, self.skipped.len())
    }
}

/// The number that follows each `words`, where one does.
pub fn numbers_after<'a>(log: &'a str, words: &'a str) -> impl Iterator<Item = u64> {
    (log.split(words).skip(1)).filter_map(|rest| rest.split_whitespace().next()?.parse().ok())
}

/// How many calls NMIs made. Each torture test must have had some, which the module
/// itself requires only where it could start them.
pub fn nmi_calls(log: &str) -> Result<u64> {
    let tests = numbers_after(log, ": hardirq ").count();
    let calls: Vec<_> = numbers_after(log, ": nmi ").collect();
    ensure!(
        tests > 0 && calls.len() == tests,
        "{} of {tests} torture tests took NMIs",
        calls.len()
    );
    Ok(calls.iter().sum())
}

/// Passes a log whose KTAP has no failure, keeps every plan, and ran something.
pub fn ktap(log: &str) -> Result<Tally> {
    let mut tally = Tally::default();
    // How many results each open plan still owes, outermost first.
    let mut owed: Vec<usize> = Vec::new();
    let mut suite_ended = false;
    for line in log.lines().map(text) {
        ensure!(!line.starts_with("not ok "), "a test failed: {line}");
        if let Some(plan) = line
            .strip_prefix("1..")
            .and_then(|count| count.parse().ok())
        {
            owed.push(plan);
        } else if let Some(result) = line.strip_prefix("ok ") {
            *owed
                .last_mut()
                .with_context(|| format!("a result outside any plan: {line}"))? -= 1;
            let name = result
                .split_once(' ')
                .map_or(result, |(_number, name)| name);
            if name.contains("# SKIP") {
                tally.skipped.push(name.replacen(" # SKIP", ":", 1));
            } else if !suite_ended {
                tally.passed += 1;
            }
            suite_ended = false;
        }
        if owed.pop_if(|owed| *owed == 0).is_some() {
            suite_ended = !owed.is_empty();
        }
    }
    ensure!(owed.is_empty(), "the KTAP stops short of its plan");
    ensure!(tally.passed > 0, "no test ran");
    Ok(tally)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "\
Spectre V2 : WARNING: Unprivileged eBPF is enabled
kslots-guest: start
kslots: module verification failed: signature and/or required key missing - tainting kernel
KTAP version 1
1..1
    KTAP version 1
    # Subtest: freelist
    1..3
    ok 1 first
    ok 2 second
    ok 3 beside_objpool # SKIP no objpool
ok 1 freelist
kslots-guest: exit 0 tainted 12288
reboot: Power down
";

    fn failure(log: &str) -> String {
        guest(log, None)
            .and_then(|()| ktap(log))
            .unwrap_err()
            .to_string()
    }

    #[test]
    fn a_clean_run_passes_with_or_without_timestamps() {
        let stamped: String = GOOD
            .lines()
            .map(|line| format!("[ 1.5][ T7] {line}\n"))
            .collect();
        for log in [GOOD, &stamped] {
            guest(log, None).unwrap();
            let skipped = vec!["beside_objpool: no objpool".to_owned()];
            assert_eq!(ktap(log).unwrap(), Tally { passed: 2, skipped });
        }
    }

    #[test]
    fn each_load_of_the_module_is_counted() {
        assert_eq!(ktap(&GOOD.repeat(3)).unwrap().passed, 6);
    }

    #[test]
    fn a_failed_case_is_named_even_if_the_load_succeeded() {
        let log = GOOD.replace("ok 2 second", "not ok 2 second");
        assert_eq!(failure(&log), "a test failed: not ok 2 second");
        assert!(ktap(&log).is_err());
    }

    #[test]
    fn a_complaint_fails_a_run_whose_tests_passed() {
        for line in [
            "WARNING: CPU: 1 PID: 80 at freelist.h:10 f+0x1/0x2 [kslots]",
            "[    2.000000] WARNING: possible recursive locking detected",
            "half a line of the script'sBUG: KASAN: slab-use-after-free in f",
            "watchdog: BUG: soft lockup - CPU#0 stuck for 22s!",
            "Internal error: Oops: 0000000096000004 [#1] SMP",
            "rcu: INFO: rcu_preempt self-detected stall on CPU",
            "INFO: task insmod:80 blocked for more than 120 seconds.",
            "Uhhuh. NMI received for unknown reason 20 on CPU 1.",
            "kmemleak: 2 new suspected memory leaks (see /sys/kernel/debug/kmemleak)",
        ] {
            let expected = format!("the kernel complained: {line}");
            assert_eq!(failure(&format!("{GOOD}{line}\n")), expected);
        }
    }

    #[test]
    fn a_warning_that_missed_the_console_shows_in_the_taints() {
        assert!(failure(&GOOD.replace("12288", "12800")).contains("tainted"));
    }

    #[test]
    fn a_torture_test_without_nmis_is_noticed() {
        let (irqs, nmis) = ("# a: hardirq   9 calls\n", "# a: nmi     4 calls\n");
        assert_eq!(nmi_calls(&[irqs, nmis, irqs, nmis].concat()).unwrap(), 8);
        assert!(nmi_calls(&[irqs, nmis, irqs].concat()).is_err());
        assert!(nmi_calls("").is_err());
    }

    #[test]
    fn a_failed_script_fails() {
        assert!(failure(&GOOD.replace("exit 0", "exit 1")).contains("status 1"));
    }

    #[test]
    fn a_hang_fails_even_after_the_script() {
        let error = guest(GOOD, Some(Duration::from_secs(9))).unwrap_err();
        assert!(error.to_string().contains("hung, and was killed after 9 s"));
    }

    #[test]
    fn a_log_cut_before_the_exit_line_fails() {
        for end in 0..GOOD.find("12288").unwrap() {
            assert!(guest(&GOOD[..end], None).is_err(), "passed at {end}");
        }
    }

    #[test]
    fn a_missing_or_surplus_result_fails() {
        assert!(failure(&GOOD.replace("    ok 2 second\n", "")).contains("short of its plan"));
        assert!(failure(&GOOD.replace("1..3", "1..2")).contains("outside any plan"));
    }

    #[test]
    fn a_run_without_tests_fails() {
        for log in [
            "",
            "1..0\n",
            "1..1\nok 1 a # SKIP no\n",
            "1..1\n  1..0\nok 1 suite\n",
        ] {
            assert_eq!(ktap(log).unwrap_err().to_string(), "no test ran");
        }
    }
}

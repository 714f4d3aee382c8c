//! The tests that pass each barrier, and running them with it weakened.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{Barrier, Report, Suite};

/// The work of the first batch of tests, in steps. Each process has to compile the C, which takes
/// about as long.
const FIRST_BATCH: u64 = 20_000;

/// The tests that pass one barrier, by suite and name, and the steps that each takes.
#[derive(Default)]
pub struct Witnesses(BTreeMap<(usize, String), u64>);

pub fn gather(passed: &mut BTreeMap<Barrier, Witnesses>, suite: usize, report: Report) {
    for run in report.runs {
        let steps = (run.loom + run.c11 + run.lkmm) * run.longest as u64;
        for barrier in run.barriers {
            let Witnesses(tests) = passed.entry(barrier).or_default();
            // One thread and its handlers see program order, whatever the barriers.
            if let Some(test) = report.test.clone().filter(|_| report.threads > 1) {
                *tests.entry((suite, test)).or_default() += steps;
            }
        }
    }
}

impl Witnesses {
    /// The quickest tests first, in batches of one suite that grow with the work done so far.
    fn batches(&self) -> Vec<(usize, Vec<&str>)> {
        let mut tests = Vec::from_iter(&self.0);
        tests.sort_by_key(|&(_, steps)| steps);
        let (mut batches, mut spent, mut limit) = (Vec::<(usize, Vec<&str>)>::new(), 0, 0);
        let mut open = BTreeMap::new();
        for ((suite, test), steps) in tests {
            if spent + steps > limit {
                limit = FIRST_BATCH.max(3 * spent);
                open.clear();
            }
            spent += steps;
            let batch = *open.entry(suite).or_insert_with(|| {
                batches.push((*suite, Vec::new()));
                batches.len() - 1
            });
            batches[batch].1.push(test);
        }
        batches
    }

    /// A test that fails with the barrier weakened, and how it fails.
    pub fn killer(&self, suites: &[Suite], barrier: &Barrier, to: &str) -> Result<Option<String>> {
        let mut weakening = serde_json::to_value(barrier)?;
        weakening["to"] = to.into();
        for (suite, tests) in self.batches() {
            let done = suites[suite]
                .command()
                .args(["--exact", "--test-threads=1"])
                .args(tests)
                .env("KSLOTS_CHECK_WEAKEN", weakening.to_string())
                .output()?;
            if done.status.success() {
                continue;
            }
            let text = String::from_utf8_lossy(&done.stdout);
            let Some(verdict) = verdict(&text) else {
                let errors = String::from_utf8_lossy(&done.stderr);
                bail!("a test broke without a verdict under {weakening}:\n{text}{errors}");
            };
            return Ok(Some(verdict));
        }
        Ok(None)
    }
}

/// Only the checker's verdict on an execution counts, and each of those can be replayed.
fn verdict(output: &str) -> Option<String> {
    output.split("\n---- ").skip(1).find_map(|section| {
        let (test, text) = section.split_once(" stdout ----")?;
        let verdict = text.split_once("`Err` value: ")?.1.split(": ").nth(1)?;
        text.contains("KSLOTS_CHECK_REPLAY=")
            .then(|| format!("{verdict} in {test}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_tests_share_a_process_and_each_test_runs_once() {
        let tests = [
            (0, "slow", 900_000),
            (0, "a", 10),
            (1, "b", 20),
            (0, "c", 30),
        ];
        let tests = tests.map(|(suite, name, steps)| ((suite, name.into()), steps));
        assert_eq!(
            Witnesses(tests.into()).batches(),
            [(0, vec!["a", "c"]), (1, vec!["b"]), (0, vec!["slow"])]
        );
    }

    #[test]
    fn a_failure_with_no_replay_is_no_verdict() {
        let broken = "\n---- a stdout ----\n`Err` value: a: cannot build: no clang\n";
        let raced = "\n---- b stdout ----\n`Err` value: b: data race: x\nKSLOTS_CHECK_REPLAY=v1\n";
        assert_eq!(verdict(broken), None);
        assert_eq!(
            verdict(&[broken, raced].concat()).unwrap(),
            "data race in b"
        );
    }
}

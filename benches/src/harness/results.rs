//! Timing every case of a suite, interleaved, and judging the targets by those times.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::suite::{Case, Goal, OURS, Runner, Suite, Target};

pub(super) const RUNS: usize = 5;
/// How many slices each case gets in a run.
const ROUNDS: usize = 49;
/// Long beside starting threads together, and short enough that most slices are not preempted.
const SLICE: Duration = Duration::from_millis(1);

/// The times of one run. Each lookup gives `None` if the case was not run.
#[derive(Default)]
pub struct Run(HashMap<(String, usize, &'static str), f64>);

impl Run {
    /// Notes that an operation of `case` took `ns`.
    pub fn record(&mut self, case: &Case, ns: f64) {
        let key = (case.workload.clone(), case.threads, case.contender);
        self.0.insert(key, ns);
    }

    /// The nanoseconds that a thread takes for one operation.
    pub fn ns(&self, workload: &str, threads: usize, contender: &'static str) -> Option<f64> {
        let key = (workload.to_owned(), threads, contender);
        self.0.get(&key).copied()
    }

    /// Our speed as a multiple of the fastest of those `peers` that ran.
    pub fn speedup(&self, workload: &str, threads: usize, peers: &[&'static str]) -> Option<f64> {
        let ns = |contender: &&'static str| self.ns(workload, threads, contender);
        Some(peers.iter().filter_map(ns).min_by(f64::total_cmp)? / ns(&OURS)?)
    }

    /// Our gain from one thread to `threads`, as a share of the gain of `yardstick`.
    pub fn scaling(&self, workload: &str, threads: usize, yardstick: &'static str) -> Option<f64> {
        let speedup = |threads| self.speedup(workload, threads, &[yardstick]);
        Some(speedup(threads)? / speedup(1)?)
    }
}

/// One figure over the runs.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub(super) least: f64,
    pub(super) median: f64,
    pub(super) most: f64,
}

impl Spread {
    pub(super) fn over(runs: &[Run], figure: impl Fn(&Run) -> Option<f64>) -> Option<Self> {
        let mut figures: Vec<f64> = runs.iter().map(figure).collect::<Option<_>>()?;
        figures.sort_by(f64::total_cmp);
        Some(Self {
            least: *figures.first()?,
            median: figures[figures.len() / 2],
            most: *figures.last()?,
        })
    }
}

impl Target {
    /// The figure, and why it fails a check, if it does.
    pub(super) fn judge(&self, runs: &[Run]) -> (Option<Spread>, Option<&'static str>) {
        let spread = Spread::over(runs, &self.figure);
        let fault = match (spread, self.goal) {
            (None, Goal::Report) => None,
            (None, _) => Some("not measured"),
            (Some(spread), goal) => (!goal.is_met_by(spread.median)).then_some("MISSED"),
        };
        (spread, fault)
    }
}

pub(super) fn check(suite: &Suite, runs: &[Run]) -> Result<()> {
    let fault = |target: &Target| Some(format!("{}: {}", target.judge(runs).1?, target.name));
    let faults: Vec<_> = suite.targets.iter().filter_map(fault).collect();
    ensure!(faults.is_empty(), "targets not met:\n{}", faults.join("\n"));
    Ok(())
}

pub(super) fn measure(suite: &Suite) -> Vec<Run> {
    let run = |number| {
        eprintln!("==> {}: run {number} of {RUNS}", suite.name);
        measure_once(&suite.cases)
    };
    (1..=RUNS).map(run).collect()
}

/// Gives each case a slice in turn, round after round, so that noise falls on all of them alike.
fn measure_once(cases: &[Case]) -> Run {
    let mut runners: Vec<Runner> = cases.iter().map(|case| (case.build)()).collect();
    let mut counts: Vec<u64> = runners.iter_mut().map(operations_in_a_slice).collect();
    let mut slices = vec![Vec::new(); cases.len()];
    for round in 0..ROUNDS {
        for case in shuffled(cases.len(), round) {
            let count = &mut counts[case];
            let took = runners[case](*count);
            slices[case].push(took.as_nanos() as f64 / *count as f64);
            // Noise can make the first count too small, and a short slice is mostly its start.
            if took < SLICE / 2 {
                *count *= 2;
            }
        }
    }
    let mut run = Run::default();
    for (case, mut slices) in cases.iter().zip(slices) {
        // Not the median, because preemption and a busy sibling of the core only ever add time.
        // Not the least, because threads that happen not to overlap do not contend.
        slices.sort_by(f64::total_cmp);
        run.record(case, slices[ROUNDS / 4]);
    }
    run
}

/// An order for each round, so that no case always runs in the wake of the same one.
fn shuffled(cases: usize, round: usize) -> Vec<usize> {
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let mut order: Vec<usize> = (0..cases).collect();
    order.sort_by_key(|&case| hasher.hash_one((round, case)));
    order
}

/// Also warms the runner up.
fn operations_in_a_slice(runner: &mut Runner) -> u64 {
    let mut count = 1u64;
    loop {
        // A preemption would pass for slowness, so only the best of three long times is believed.
        let mut took = runner(count);
        for _ in 0..2 {
            if took >= SLICE / 8 {
                took = took.min(runner(count));
            }
        }
        if took >= SLICE / 8 {
            return (count as f64 * SLICE.div_duration_f64(took)).ceil() as u64;
        }
        count = count.checked_mul(8).expect("a runner does no work");
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::*;

    /// A suite whose contenders claim these times, and the order in which they were called.
    fn scripted(times: &[(usize, &'static str, u64)]) -> (Suite, Rc<RefCell<Vec<&'static str>>>) {
        let calls = Rc::new(RefCell::new(Vec::new()));
        let mut suite = Suite::new("scripted", "nothing");
        for &(threads, contender, ns) in times {
            let calls = calls.clone();
            suite.case("work", threads, contender, move || {
                let calls = calls.clone();
                move |count| {
                    calls.borrow_mut().push(contender);
                    Duration::from_nanos(count * ns)
                }
            });
        }
        (suite, calls)
    }

    #[test]
    fn ratios_are_taken_against_the_fastest_peer_that_ran() {
        let times = [
            (1, OURS, 4),
            (1, "a", 8),
            (1, "b", 6),
            (2, OURS, 10),
            (2, "a", 10),
        ];
        let run = measure_once(&scripted(&times).0.cases);
        assert_eq!(run.speedup("work", 1, &["a", "b", "absent"]), Some(1.5));
        assert_eq!(run.speedup("work", 1, &["absent"]), None);
        assert_eq!(run.scaling("work", 2, "a"), Some(0.5));
    }

    #[test]
    fn contenders_take_turns_in_a_changing_order() {
        let (suite, calls) = scripted(&[(1, "a", 1), (1, "b", 1)]);
        measure_once(&suite.cases);
        let calls = calls.borrow();
        let rounds: Vec<_> = calls.rchunks(2).take(ROUNDS).collect();
        assert!(rounds.iter().all(|round| round[0] != round[1]));
        assert!(rounds.iter().any(|round| round[0] != rounds[0][0]));
    }

    #[test]
    fn a_check_fails_on_a_median_that_misses_or_is_absent() {
        let runs = [1, 9, 3, 2, 100].map(|ns| measure_once(&scripted(&[(1, OURS, ns)]).0.cases));
        let passes = |goal, threads| {
            let mut suite = Suite::new("scripted", "nothing");
            suite.target("time", goal, move |run| run.ns("work", threads, OURS));
            check(&suite, &runs).is_ok()
        };
        assert!(passes(Goal::AtMost(3.0), 1) && passes(Goal::AtLeast(3.0), 1));
        assert!(!passes(Goal::AtMost(2.9), 1) && !passes(Goal::AtLeast(3.1), 1));
        assert!(!passes(Goal::AtLeast(0.0), 2) && passes(Goal::Report, 2));
    }
}

//! Timing every case of a suite, interleaved.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::{Duration, Instant};

use super::case::{Case, Run, Runner};
use super::plan::{Plan, Progress};
use super::suite::Suite;

/// Long beside starting threads together, and short enough that most slices are not preempted.
const SLICE: Duration = Duration::from_millis(1);

/// The runs of a suite, each with its targets' figures. Some figures take time to measure, so they
/// are taken here, within the plan's time.
pub(super) fn measure(suite: &Suite, plan: &Plan) -> Vec<(Run, Vec<Option<f64>>)> {
    let mut progress = Progress::new(suite.name);
    plan.repeat(plan.time_for_cases, |number| {
        progress.begin(format!("run {number} of {}", plan.runs));
        let run = measure_once(&suite.cases, plan, &mut progress);
        let figures = suite.targets.iter().map(|target| (target.figure)(&run));
        let figures = figures.collect();
        (run, figures)
    })
}

/// Gives each case a slice in turn, round after round, so that noise falls on all of them alike.
///
/// Short of time, it has fewer rounds; and then leaves out the cases with the most threads.
fn measure_once(cases: &[Case], plan: &Plan, progress: &mut Progress) -> Run {
    let start = Instant::now();
    let mut cases: Vec<&Case> = cases.iter().collect();
    cases.sort_by_key(|case| case.threads);
    let mut runners: Vec<(Runner, u64)> = Vec::new();
    for case in &cases {
        if start.elapsed() > plan.time_for_cases / 3 * 2 {
            break;
        }
        progress.step(format_args!(
            "case {} of {}",
            runners.len() + 1,
            cases.len()
        ));
        let mut runner = (case.build)();
        let count = operations_in_a_slice(&mut runner);
        runners.push((runner, count));
    }
    let mut slices = vec![Vec::new(); runners.len()];
    for round in 0..plan.rounds {
        if round > 0 && start.elapsed() > plan.time_for_cases / plan.runs {
            break;
        }
        for case in shuffled(runners.len(), round) {
            progress.step(format_args!("round {} of {}", round + 1, plan.rounds));
            let (runner, count) = &mut runners[case];
            let took = runner(*count);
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
        run.record(case.key(), slices[slices.len() / 4]);
        run.rounds = slices.len();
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

    use super::super::case::OURS;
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
    fn ratios_are_taken_against_the_fastest_peer_and_only_if_all_ran() {
        let times = [
            (1, OURS, 4),
            (1, "a", 8),
            (1, "b", 6),
            (2, OURS, 10),
            (2, "a", 10),
        ];
        let run = once(&scripted(&times).0, &Plan::FULL);
        assert_eq!(run.speedup(("work", 1, OURS), &["a", "b"]), Some(1.5));
        assert_eq!(run.speedup(("work", 2, OURS), &["a", "b"]), None);
    }

    #[test]
    fn contenders_take_turns_in_a_changing_order() {
        let (suite, calls) = scripted(&[(1, "a", 1), (1, "b", 1)]);
        once(&suite, &Plan::FULL);
        let calls = calls.borrow();
        let rounds: Vec<_> = calls.rchunks(2).take(Plan::FULL.rounds).collect();
        assert!(rounds.iter().all(|round| round[0] != round[1]));
        assert!(rounds.iter().any(|round| round[0] != rounds[0][0]));
    }

    #[test]
    fn short_of_time_it_has_one_round_and_leaves_out_the_most_threads() {
        let mut suite = scripted(&[(256, OURS, 1), (1, OURS, 1)]).0;
        suite.case("work", 2, OURS, || {
            std::thread::sleep(Duration::from_millis(400));
            Duration::from_nanos
        });
        let plan = Plan {
            time_for_cases: Duration::from_millis(500),
            ..Plan::QUICK
        };
        let runs = measure(&suite, &plan);
        let ran = [1, 2, 256].map(|threads| runs[0].0.ns(("work", threads, OURS)).is_some());
        assert_eq!(
            (runs.len(), runs[0].0.rounds, ran),
            (1, 1, [true, true, false])
        );
    }

    fn once(suite: &Suite, plan: &Plan) -> Run {
        measure_once(&suite.cases, plan, &mut Progress::new(suite.name))
    }
}

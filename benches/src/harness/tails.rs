//! The percentiles of a suite's tail cases.

use std::iter;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::host;
use super::latency::{Latencies, THREADS_A_CPU, Tail, TailRun};
use super::markdown::distinct;
use super::plan::{Plan, Progress};
use super::report::{CLOCK, Call, PERCENTILES, Tails};
use super::suite::Suite;
use super::verdict::Spread;

pub(super) fn measure(suite: &Suite, plan: &Plan) -> Option<Tails> {
    suite.tails.first()?;
    let clock = Tail {
        workload: "",
        calls: &["none"],
        contender: CLOCK,
        run: Box::new(|tail_run| tail_run.run(|_| |watch| watch.time(0, || ()))),
    };
    let tails: Vec<&Tail> = iter::once(&clock).chain(&suite.tails).collect();
    let cpus = host::cpus().len().min(plan.most_tail_cpus);
    let (threads, length) = (cpus * THREADS_A_CPU, plan.tail_length);
    let (start, mut progress) = (Instant::now(), Progress::new(suite.name));
    let runs = plan.repeat(plan.time_for_tails, |number| {
        progress.begin(format!("tails, run {number} of {}", plan.runs));
        let in_time = |_: &&&Tail| start.elapsed() < plan.time_for_tails;
        let run = |tail: &&Tail| {
            progress.step(tail.contender);
            let calls = tail.calls.len();
            (tail.run)(TailRun {
                cpus,
                threads,
                length,
                calls,
            })
        };
        Vec::from_iter(tails.iter().take_while(in_time).map(run))
    });

    let mut calls = Vec::new();
    for (index, tail) in tails.iter().enumerate() {
        let seen: Vec<_> = runs.iter().filter_map(|run| run.get(index)).collect();
        calls.extend((0..tail.calls.len()).filter_map(|call| summary(tail, call, &seen)));
    }
    // The contenders of each call go together.
    let key = |call: &Call| (call.workload.clone(), call.call.clone());
    let order = distinct(calls.iter().map(key));
    calls.sort_by_cached_key(|call| order.iter().position(|other| *other == key(call)));
    let runs = runs.len();
    Some(Tails {
        cpus,
        threads,
        runs,
        calls,
    })
}

/// `None` if the contender never made that call.
fn summary(tail: &Tail, call: usize, runs: &[&Latencies]) -> Option<Call> {
    let over_runs = |figure: &dyn Fn(&Histogram<u64>, Duration) -> f64| {
        let runs = runs.iter().filter(|seen| !seen.calls[call].is_empty());
        Spread::of(runs.map(|seen| figure(&seen.calls[call], seen.took)))
    };
    let ns = PERCENTILES.map(|(_, share)| over_runs(&|ns, _| ns.value_at_quantile(share) as f64));
    Some(Call {
        workload: tail.workload.to_owned(),
        call: tail.calls[call].to_owned(),
        contender: tail.contender.to_owned(),
        ns: [ns[0]?, ns[1]?, ns[2]?, ns[3]?],
        a_second: over_runs(&|ns, took| ns.len() as f64 / took.as_secs_f64())?,
    })
}

#[cfg(test)]
mod tests {
    use super::super::latency::histogram;
    use super::*;

    #[test]
    fn percentiles_are_of_all_threads_calls_together() {
        let seen = |times: &[(u64, u64)]| {
            let mut all = histogram();
            times
                .iter()
                .for_each(|&(ns, count)| all.record_n(ns, count).unwrap());
            Latencies {
                calls: vec![all, histogram()],
                took: Duration::from_secs(2),
            }
        };
        let seen = seen(&[(10, 9_000)]).merged(seen(&[(20, 950), (30, 49), (40, 1)]));
        let run = Box::new(|_| unreachable!());
        let tail = Tail {
            workload: "",
            calls: &["made", "never made"],
            contender: "",
            run,
        };
        let call = summary(&tail, 0, &[&seen]).unwrap();
        assert_eq!(call.ns.map(|ns| ns.median), [10.0, 20.0, 30.0, 40.0]);
        assert_eq!(call.a_second.median, 5_000.0);
        assert!(summary(&tail, 1, &[&seen]).is_none());
    }
}

//! Timing single calls, with more threads than CPUs, so that callers are preempted within them.

use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::plan::{Plan, Progress};
use super::report::{Call, PERCENTILES, Spread, Tails};
use super::table::distinct;
use super::{Suite, host, team};

pub(super) const THREADS_A_CPU: usize = 8;
/// The contender that does nothing between two readings of the clock.
pub(super) const CLOCK: &str = "the clock alone";

/// One contender on one workload.
pub(super) struct Tail {
    pub(super) workload: &'static str,
    pub(super) calls: &'static [&'static str],
    pub(super) contender: &'static str,
    pub(super) run: Box<dyn Fn(Crowd) -> Seen>,
}

/// Threads that outnumber their CPUs.
#[derive(Clone, Copy)]
pub struct Crowd {
    /// How many CPUs they are pinned to, in equal shares.
    pub cpus: usize,
    /// How many there are.
    pub threads: usize,
    length: Duration,
    calls: usize,
}

/// The times of each call of a workload, over all the threads.
pub struct Seen {
    calls: Vec<Histogram<u64>>,
    took: Duration,
}

/// One thread's stopwatch.
pub struct Watch {
    calls: Vec<Histogram<u64>>,
    started: Instant,
    stopped: Instant,
}

impl Watch {
    /// Starts it, just before a call.
    #[inline(always)]
    pub fn start(&mut self) {
        self.started = Instant::now();
    }

    /// Counts the time since the start towards the workload's call of this index.
    #[inline(always)]
    pub fn stop(&mut self, call: usize) {
        self.stopped = Instant::now();
        let ns = (self.stopped - self.started).as_nanos() as u64;
        self.calls[call].saturating_record(ns);
    }

    /// Times `act` as the workload's call of this index.
    #[inline(always)]
    pub fn time<T>(&mut self, call: usize, act: impl FnOnce() -> T) -> T {
        self.start();
        let result = std::hint::black_box(act());
        self.stop(call);
        result
    }
}

impl Crowd {
    /// Each thread calls `prepare` with its number, and then repeats the step that it returned. A
    /// step must time at least one call.
    ///
    /// # Panics
    ///
    /// If a thread panics.
    pub fn run<S: FnMut(&mut Watch)>(self, prepare: impl Fn(usize) -> S + Sync) -> Seen {
        let (ready, start) = (Barrier::new(self.threads), OnceLock::new());
        let work = |thread: usize| {
            // A thread that fails must still arrive, or the others would wait for ever.
            let step = catch_unwind(AssertUnwindSafe(|| {
                host::pin(host::cpus()[thread % self.cpus]);
                prepare(thread)
            }));
            let calls = Vec::from_iter(iter::repeat_with(histogram).take(self.calls));
            ready.wait();
            let mut step = step.unwrap_or_else(|panic| resume_unwind(panic));
            // They leave the barrier one by one, and those that had begun would hold up the rest.
            let delay = Duration::from_micros(50) * self.threads as u32;
            let start = *start.get_or_init(|| Instant::now() + delay);
            thread::sleep(start.saturating_duration_since(Instant::now()));
            let mut watch = Watch {
                calls,
                started: start,
                stopped: start,
            };
            while watch.stopped < start + self.length {
                step(&mut watch);
            }
            Seen {
                calls: watch.calls,
                took: watch.stopped - start,
            }
        };
        let seen = thread::scope(|scope| {
            let spawn = |thread| scope.spawn(move || work(thread));
            let threads: Vec<_> = (0..self.threads).map(spawn).collect();
            threads.into_iter().map(team::join).reduce(Seen::merged)
        });
        seen.expect("a crowd has threads")
    }
}

/// From a nanosecond to a quarter of an hour, within 1%.
fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(1 << 40, 2).expect("the bounds are valid")
}

impl Seen {
    fn merged(mut self, other: Self) -> Self {
        iter::zip(&mut self.calls, other.calls).for_each(|(sum, more)| *sum += more);
        self.took = self.took.max(other.took);
        self
    }
}

pub(super) fn measure(suite: &Suite, plan: &Plan) -> Option<Tails> {
    suite.tails.first()?;
    let clock = Tail {
        workload: "",
        calls: &["none"],
        contender: CLOCK,
        run: Box::new(|crowd| crowd.run(|_| |watch| watch.time(0, || ()))),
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
            (tail.run)(Crowd {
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
fn summary(tail: &Tail, call: usize, runs: &[&Seen]) -> Option<Call> {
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

impl Suite {
    /// Runs each tail case for a moment on one CPU, and names those that timed nothing.
    pub fn idle_tails(&self) -> Vec<&str> {
        let is_idle = |tail: &&Tail| {
            let (length, calls) = (Duration::from_millis(1), tail.calls.len());
            let seen = (tail.run)(Crowd {
                cpus: 1,
                threads: THREADS_A_CPU,
                length,
                calls,
            });
            seen.calls.iter().all(Histogram::is_empty)
        };
        self.tails
            .iter()
            .filter(is_idle)
            .map(|tail| tail.contender)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn percentiles_are_of_all_threads_calls_together() {
        let seen = |times: &[(u64, u64)]| {
            let mut all = histogram();
            times
                .iter()
                .for_each(|&(ns, count)| all.record_n(ns, count).unwrap());
            Seen {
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

    #[test]
    fn a_stall_in_any_thread_is_the_maximum_of_its_own_call() {
        let (length, prepared) = (Duration::from_millis(1), AtomicUsize::new(0));
        let stall = Duration::from_millis(5);
        let seen = Crowd {
            cpus: 1,
            threads: 8,
            length,
            calls: 2,
        }
        .run(|thread| {
            prepared.fetch_add(1, Relaxed);
            move |watch| match thread {
                7 => watch.time(1, || thread::sleep(stall)),
                _ => watch.time(0, || ()),
            }
        });
        assert_eq!((prepared.into_inner(), seen.calls[1].len()), (8, 1));
        assert!(u128::from(seen.calls[1].max()) >= stall.as_nanos());
    }
}

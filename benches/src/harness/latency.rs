//! Timing single calls, with more threads than CPUs, so that callers are preempted within them.

use std::iter;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;

use super::{host, threads};

pub(super) const THREADS_A_CPU: usize = 8;

/// One contender on one workload.
pub(super) struct Tail {
    pub(super) workload: &'static str,
    pub(super) calls: &'static [&'static str],
    pub(super) contender: &'static str,
    pub(super) run: Box<dyn Fn(TailRun) -> Latencies>,
}

/// One run of a tail case, on threads that outnumber their CPUs.
#[derive(Clone, Copy)]
pub struct TailRun {
    /// How many CPUs they are pinned to, in equal shares.
    pub cpus: usize,
    /// How many there are.
    pub threads: usize,
    pub(super) length: Duration,
    pub(super) calls: usize,
}

/// The times of each call of a workload, over all the threads.
pub struct Latencies {
    pub(super) calls: Vec<Histogram<u64>>,
    pub(super) took: Duration,
}

/// One thread's stopwatch.
pub struct Stopwatch {
    calls: Vec<Histogram<u64>>,
    started: Instant,
    stopped: Instant,
}

impl Stopwatch {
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

impl TailRun {
    /// Each thread calls `prepare` with its number, and then repeats the step that it returned. A
    /// step must time at least one call.
    ///
    /// # Panics
    ///
    /// If a thread panics.
    pub fn run<S: FnMut(&mut Stopwatch)>(self, prepare: impl Fn(usize) -> S + Sync) -> Latencies {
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
            let mut watch = Stopwatch {
                calls,
                started: start,
                stopped: start,
            };
            while watch.stopped < start + self.length {
                step(&mut watch);
            }
            Latencies {
                calls: watch.calls,
                took: watch.stopped - start,
            }
        };
        let seen = thread::scope(|scope| {
            let spawn = |thread| scope.spawn(move || work(thread));
            let handles: Vec<_> = (0..self.threads).map(spawn).collect();
            handles
                .into_iter()
                .map(threads::join)
                .reduce(Latencies::merged)
        });
        seen.expect("a run has threads")
    }
}

/// From a nanosecond to a quarter of an hour, within 1%.
pub(super) fn histogram() -> Histogram<u64> {
    Histogram::new_with_max(1 << 40, 2).expect("the bounds are valid")
}

impl Latencies {
    pub(super) fn merged(mut self, other: Self) -> Self {
        iter::zip(&mut self.calls, other.calls).for_each(|(sum, more)| *sum += more);
        self.took = self.took.max(other.took);
        self
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;

    #[test]
    fn a_stall_in_any_thread_is_the_maximum_of_its_own_call() {
        let (length, prepared) = (Duration::from_millis(1), AtomicUsize::new(0));
        let stall = Duration::from_millis(5);
        let seen = TailRun {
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

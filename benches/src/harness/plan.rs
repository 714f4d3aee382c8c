//! How much to measure, and saying how far it has got.

use std::fmt::Display;
use std::time::{Duration, Instant};

/// How much one suite measures.
pub(super) struct Plan {
    pub(super) quick: bool,
    pub(super) runs: u32,
    /// How many slices each case gets in a run.
    pub(super) rounds: usize,
    /// For all the runs together.
    pub(super) time_for_cases: Duration,
    /// How long each contender's calls are timed one by one, in a run.
    pub(super) tail_length: Duration,
    pub(super) time_for_tails: Duration,
    /// A peer that serves its callers in order can take a time slice for each thread to wind down.
    pub(super) most_tail_cpus: usize,
}

impl Plan {
    pub(super) const FULL: Self = Self {
        quick: false,
        runs: 5,
        rounds: 49,
        time_for_cases: Duration::MAX,
        tail_length: Duration::from_millis(100),
        time_for_tails: Duration::MAX,
        most_tail_cpus: kslots::MAX_CPUS / super::latency::THREADS_A_CPU,
    };

    /// Five suites then time for about 200 s at most, whatever the host.
    pub(super) const QUICK: Self = Self {
        quick: true,
        runs: 3,
        rounds: 13,
        time_for_cases: Duration::from_secs(30),
        tail_length: Duration::from_millis(50),
        time_for_tails: Duration::from_secs(10),
        most_tail_cpus: 16,
    };

    /// Makes the runs, numbered from 1. It stops early if another would not end within `time`.
    pub(super) fn repeat<T>(&self, time: Duration, mut run: impl FnMut(u32) -> T) -> Vec<T> {
        let start = Instant::now();
        let fits = |&number: &u32| number == 1 || start.elapsed() / (number - 1) * number <= time;
        (1..=self.runs).take_while(fits).map(&mut run).collect()
    }
}

/// Lines on standard error: one for each stage, and one every few seconds within it.
pub(super) struct Progress {
    suite: &'static str,
    stage: String,
    last: Instant,
}

impl Progress {
    const QUIET: Duration = Duration::from_secs(5);

    pub(super) fn new(suite: &'static str) -> Self {
        let (stage, last) = (String::new(), Instant::now());
        Self { suite, stage, last }
    }

    pub(super) fn begin(&mut self, stage: String) {
        eprintln!("==> {}: {stage}", self.suite);
        (self.stage, self.last) = (stage, Instant::now());
    }

    pub(super) fn step(&mut self, step: impl Display) {
        if self.last.elapsed() > Self::QUIET {
            eprintln!("==> {}: {}, {step}", self.suite, self.stage);
            self.last = Instant::now();
        }
    }
}

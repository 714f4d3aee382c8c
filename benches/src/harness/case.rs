//! A case, and the times that one run found for the cases.

use std::collections::HashMap;
use std::time::Duration;

/// The name of our own contender. The names of its other forms begin with this.
pub const OURS: &str = "kslots";
/// The name of our C header, built for user space.
pub const OURS_IN_C: &str = "kslots in C";

/// Does about this many operations on each thread, and returns how long exactly that many take.
pub type Runner = Box<dyn FnMut(u64) -> Duration>;

/// A case's workload, count of threads and contender.
pub type Key<'a> = (&'a str, usize, &'static str);

/// One contender on one workload, with so many threads.
pub struct Case {
    /// What is done.
    pub workload: String,
    /// How many threads do it.
    pub threads: usize,
    /// Who does it: [`OURS`], a peer, or a yardstick such as the floor.
    pub contender: &'static str,
    /// Builds the contender afresh. This is not timed.
    pub build: Box<dyn Fn() -> Runner>,
}

impl Case {
    /// What tells it from the suite's other cases.
    pub fn key(&self) -> Key<'_> {
        (&self.workload, self.threads, self.contender)
    }
}

/// The times of one run. Each lookup gives `None` if a case that it needs was not run.
#[derive(Clone, Default)]
pub struct Run {
    times: HashMap<(String, usize, &'static str), f64>,
    pub(super) rounds: usize,
}

impl Run {
    /// Notes that an operation of this case took `ns`.
    pub fn record(&mut self, (workload, threads, contender): Key<'_>, ns: f64) {
        let key = (workload.to_owned(), threads, contender);
        self.times.insert(key, ns);
    }

    /// The nanoseconds that a thread takes for one operation.
    pub fn ns(&self, (workload, threads, contender): Key<'_>) -> Option<f64> {
        let key = (workload.to_owned(), threads, contender);
        self.times.get(&key).copied()
    }

    /// The speed of `case` as a multiple of that of the fastest of `peers`. All must have run,
    /// since the one that did not might be the fastest.
    pub fn speedup(&self, case: Key<'_>, peers: &[&'static str]) -> Option<f64> {
        let times = peers.iter().map(|&peer| self.ns((case.0, case.1, peer)));
        let times: Vec<f64> = times.collect::<Option<_>>()?;
        Some(times.into_iter().min_by(f64::total_cmp)? / self.ns(case)?)
    }
}

//! The signs of life of a long search.

use std::time::{Duration, Instant};

const FIRST: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) struct Progress {
    executions: u64,
    start: Instant,
    /// When to speak next, from the start.
    next: Duration,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            executions: 0,
            start: Instant::now(),
            next: FIRST,
        }
    }
}

impl Progress {
    pub(crate) fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub(crate) fn add(&mut self, executions: u64, model: &str) {
        self.executions += executions;
        let elapsed = self.elapsed();
        if elapsed >= self.next {
            let (executions, seconds) = (self.executions, elapsed.as_secs());
            eprintln!("{model}: no bug in {executions} executions so far, after {seconds} s");
            self.next = elapsed + elapsed.min(LONGEST_PAUSE);
        }
    }
}

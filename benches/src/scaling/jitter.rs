//! How long runs are, and the work that CPUs do between calls.

use std::cell::RefCell;

use fastrand::Rng;
use kslots::platform::Platform;
use kslots_sim::{Length, Machine, Sim, work};

/// 32 operations a CPU, and at least 2,048, after 16 steps.
pub(super) fn default_length(machine: Machine) -> Length {
    Length {
        warm_up: 16,
        operations: 32 * machine.cpus.max(64) as u64,
    }
}

/// Work of uneven length, so that the CPUs do not fall into step. Each CPU has a fixed sequence,
/// which is the same for every contender.
pub(super) struct Jitter(RefCell<Vec<Rng>>);

impl Jitter {
    pub(super) fn new(machine: Machine) -> Self {
        let seeds = 0..machine.cpus as u64;
        Self(RefCell::new(seeds.map(Rng::with_seed).collect()))
    }

    /// Works for between a half and one and a half times `ns`.
    pub(super) fn work(&self, ns: f64) {
        let share = 0.5 + self.0.borrow_mut()[Sim::cpu()].f64();
        work(share * ns);
    }
}

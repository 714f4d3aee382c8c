//! A deterministic simulator of cache coherence, for code that is generic over kslots' `Platform`.
//! It knows no structure.
//!
//! [`simulate`] runs that code on virtual CPUs, each a fiber of the calling thread with a clock of
//! its own. Every access goes to the real memory, in the order of those clocks. The simulator
//! follows which CPUs hold each cache line, counts locked instructions and transfers, and charges
//! the [`Costs`]. `docs/performance/scaling.md` says what the model leaves out.
//!
//! A run repeats exactly if the data that it touches starts on 128-byte boundaries, as all that
//! [`Sim`] allocates does.
//!
//! ```
//! use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
//!
//! use kslots::platform::Atomics;
//! use kslots_sim::{Costs, Length, Machine, Sim, simulate};
//!
//! let costs = Costs { locked: 2.0, transfer: 50.0, ..Costs::default() };
//! let machine = Machine { cpus: 64, line: 64, costs };
//! let counter = AtomicU64::new(0);
//! let outcome = simulate(machine, Length { warm_up: 1, operations: 1_000 }, |_cpu| {
//!     Sim::fetch_add(&counter, 1, Relaxed);
//!     1
//! });
//! assert_eq!(outcome.locked, outcome.operations);
//! assert!(outcome.per_second < 21e6);
//! ```

mod line;
mod locks;
mod platform;
mod run;
mod state;

use serde::Serialize;

pub use platform::Sim;
pub use run::{simulate, work};

/// The most virtual CPUs.
pub const MAX_CPUS: usize = 256;
/// The longest cache line, in bytes.
pub const MAX_LINE: usize = 128;

/// What each event takes, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Costs {
    /// A load or a store, once the CPU has the line.
    pub access: f64,
    /// A locked instruction once the CPU has the line, or a full fence.
    pub locked: f64,
    /// The pause in one turn of a spinning loop.
    pub relax: f64,
    /// Bringing a line from another CPU.
    pub transfer: f64,
    /// How long a writer keeps a line that has just arrived, though others wait for it.
    pub tenure: f64,
    /// A call that sleeps or wakes, to its caller.
    pub system_call: f64,
    /// From a wake-up until the sleeper runs. A heavy barrier costs its caller the same.
    pub wake_up: f64,
}

/// What to simulate on.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// From 1 to [`MAX_CPUS`].
    pub cpus: usize,
    /// The bytes in a cache line: a power of two from 8 to [`MAX_LINE`].
    pub line: usize,
    /// What events take.
    pub costs: Costs,
}

/// A design that collapses needs hundreds of transfers for each operation. So that it takes no
/// longer to simulate, a run begins no step after this many, and nor does its warm-up.
pub const MAX_TRANSFERS: u64 = 200_000;

/// How long to simulate for, unless [`MAX_TRANSFERS`] comes first.
#[derive(Clone, Copy, Debug)]
pub struct Length {
    /// The steps that each CPU takes before anything is counted.
    pub warm_up: u64,
    /// All CPUs then start together, and begin no step once they have completed this many
    /// operations between them.
    pub operations: u64,
}

/// What happened after the warm-up, on all CPUs together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Outcome {
    /// Operations completed, which includes those under way when the length was reached.
    pub operations: u64,
    /// Loads and stores, one for each line that they touch.
    pub accesses: u64,
    /// Read-modify-writes, whether they succeed or not, and full fences.
    pub locked: u64,
    /// Reads of a line that only other CPUs held, and writes to one that any other held.
    pub transfers: u64,
    /// The different lines that were touched, in the warm-up too, and not freed.
    pub lines: u64,
    /// Times that a CPU went to sleep.
    pub sleeps: u64,
    /// The nanoseconds that the CPUs spent outside [`work`], asleep or awake.
    pub busy_ns: f64,
    /// Operations in a simulated second, up to the moment when the length was reached.
    pub per_second: f64,
}

impl Outcome {
    /// One of the counts, for each operation.
    pub fn each(&self, count: u64) -> f64 {
        count as f64 / self.operations as f64
    }

    /// The nanoseconds outside [`work`], for each operation.
    pub fn ns_each(&self) -> f64 {
        self.busy_ns / self.operations as f64
    }
}

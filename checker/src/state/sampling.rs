//! Which executions are run again, to see what their threads do by themselves.
//!
//! Each such access then costs about as much as a whole execution. So a small model has all of its
//! executions sampled, and a large one its first, a trickle of the rest, and each that takes a
//! thread to a new line.

use rustc_hash::FxHashSet;

use crate::data::{Site, Step};

/// The accesses that a model may spend from the start.
const ALLOWANCE: usize = 1000;
/// The same for one that starts its own threads. Code that is written for loom more often has a
/// stray import.
const SPAWNING_ALLOWANCE: usize = 10_000;
/// It earns one more with this many executions.
const EXECUTIONS_AN_ACCESS: usize = 16;
/// What a sample costs besides.
const OVERHEAD: usize = 4;

#[derive(Default)]
pub(crate) struct Sampling {
    pub(crate) samples: u64,
    executions: usize,
    spent: usize,
    /// A thread, the address of a file's name, and a line.
    lines: FxHashSet<(usize, usize, u32)>,
}

impl Sampling {
    /// Whether to sample the execution that has just ended with this trace.
    pub(crate) fn picks(&mut self, trace: &[Step], spawns: bool) -> bool {
        let allowance = if spawns {
            SPAWNING_ALLOWANCE
        } else {
            ALLOWANCE
        };
        let known = self.lines.len();
        self.lines
            .extend(trace.iter().filter_map(|step| match step.site {
                Site::Line(file, line) => Some((step.thread, file.as_ptr().addr(), line)),
                Site::Unknown => None,
            }));
        self.executions += 1;
        self.lines.len() > known || self.spent < allowance + self.executions / EXECUTIONS_AN_ACCESS
    }

    pub(crate) fn spend(&mut self, accesses: usize) {
        self.samples += 1;
        self.spent += OVERHEAD + accesses;
    }
}

//! What a thread has changed and read, by the turns of its loops.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::masks::Masks;
use crate::data::Seen;

/// The start of a loop's turn. It is all 0 before the first.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Turn {
    pub(crate) clock: u64,
    /// Stands for what the thread held and masked.
    pub(crate) holdings: u64,
}

#[derive(Default)]
pub(crate) struct Turns {
    /// The number of turns begun so far, in all of the thread's loops.
    pub(super) clock: u64,
    /// The clock when it last did what could outlast the turn.
    last_effect: u64,
    /// What it has read since then, with the clock.
    reads: Vec<(u64, Seen)>,
    /// The clock at its last plain read of shared memory.
    last_plain_read: u64,
    /// The clock when it last took or released a lock.
    last_lock: u64,
    /// The sum of the hashes of the locks that it holds.
    locks: u64,
}

impl Turns {
    /// Starts afresh, with the same buffer.
    pub(super) fn cleared(mut self) -> Self {
        self.reads.clear();
        Self {
            reads: self.reads,
            ..Self::default()
        }
    }

    #[inline]
    pub(crate) fn effect(&mut self) {
        self.last_effect = self.clock;
        self.reads.clear();
    }

    #[inline]
    pub(crate) fn read(&mut self, seen: Seen) {
        if self.clock > self.last_effect {
            self.reads.push((self.clock, seen));
        }
    }

    pub(crate) fn read_plainly(&mut self, seen: Seen) {
        self.last_plain_read = self.clock;
        self.read(seen);
    }

    /// The lock is taken, or released.
    pub(crate) fn toggle_lock(&mut self, address: usize) {
        self.last_lock = self.clock;
        self.locks ^= FxBuildHasher.hash_one(address);
    }

    #[inline]
    pub(crate) fn begin(&mut self, masks: Masks, cpu: usize, rcu_depth: u32) -> Turn {
        self.clock += 1;
        Turn {
            clock: self.clock,
            holdings: FxBuildHasher.hash_one((self.locks, masks.depths, cpu, rcu_depth)),
        }
    }

    /// What it has read since `turn` began. `None` if it has had an effect since then, or has done
    /// nothing by which it could hear from another thread.
    pub(crate) fn idle_reads(&self, turn: Turn) -> Option<Vec<Seen>> {
        let since = self.reads.partition_point(|&(clock, _)| clock < turn.clock);
        let listens = since < self.reads.len() || self.last_lock >= turn.clock;
        let reads = self.reads[since..].iter().map(|&(_, seen)| seen);
        (listens && self.last_effect < turn.clock).then(|| reads.collect())
    }

    /// Whether it has had an effect since the latest turn began.
    pub(crate) fn has_had_effect(&self) -> bool {
        self.last_effect == self.clock
    }

    pub(crate) fn has_read_plainly(&self, turn: Turn) -> bool {
        self.last_plain_read >= turn.clock
    }
}

//! One cache line: who holds it, and the queue of those who want it.
//!
//! Any holder may read it, and a sole holder may write it. Everyone else queues, and is served in
//! order of arrival: a writer alone, and readers that are next to each other in the queue together.

use crate::MAX_CPUS;

/// Picoseconds. Integers add up the same on every host.
pub(crate) type Time = u64;

pub(crate) fn time(ns: f64) -> Time {
    (ns * 1e3).round() as Time
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Read,
    Write,
}

type CpuSet = [u64; MAX_CPUS / 64];

fn only(cpu: usize) -> CpuSet {
    let mut set = CpuSet::default();
    set[cpu / 64] = 1 << (cpu % 64);
    set
}

pub(crate) struct Line {
    holders: CpuSet,
    /// When all that are in the queue have been served.
    free_at: Time,
    /// When the last in the queue has its turn, if it is a reader.
    readers_turn: Option<Time>,
}

impl Line {
    /// The first CPU to touch a line has it for nothing: memory is not modelled.
    pub(crate) fn new(cpu: usize) -> Self {
        Self {
            holders: only(cpu),
            free_at: 0,
            readers_turn: None,
        }
    }

    pub(crate) fn allows(&self, cpu: usize, need: Need) -> bool {
        match need {
            Need::Read => self.holders[cpu / 64] & 1 << (cpu % 64) != 0,
            Need::Write => self.holders == only(cpu),
        }
    }

    /// Joins the queue at `now`, to occupy the line for `span`. Returns when the turn begins.
    pub(crate) fn queue(&mut self, need: Need, now: Time, span: Time) -> Time {
        let shared = self.readers_turn.filter(|_| need == Need::Read);
        let turn = shared.unwrap_or(self.free_at).max(now);
        self.readers_turn = (need == Need::Read).then_some(turn);
        // Never empty, so that turns begin in the order of the queue.
        self.free_at = self.free_at.max(turn + span.max(1));
        turn
    }

    /// Begins a turn. The others lose their rights as the line leaves them.
    pub(crate) fn grant(&mut self, cpu: usize, need: Need) {
        match need {
            Need::Read => self.holders[cpu / 64] |= 1 << (cpu % 64),
            Need::Write => self.holders = only(cpu),
        }
    }
}

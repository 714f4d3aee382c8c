//! What the checker knows of one thread.

use super::calls::Promise;
use super::context::Masks;
use super::delay::Stores;
use super::sync::Deferred;
use super::waiting::{Seen, Stall};
use crate::step::Site;

/// A 128-bit hash. Two states with equal digests are taken to be the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Digest(u128);

impl Digest {
    #[inline]
    pub(crate) fn add(&mut self, value: u128) {
        let mut bytes = [0; 32];
        bytes[..16].copy_from_slice(&self.0.to_le_bytes());
        bytes[16..].copy_from_slice(&value.to_le_bytes());
        self.0 = xxhash_rust::xxh3::xxh3_128(&bytes);
    }

    pub(crate) fn join(&mut self, other: Self) {
        self.add(other.0);
    }

    /// Adds `member` to a set, or takes it out again.
    #[inline]
    pub(crate) fn toggle(&mut self, member: u64) {
        if member != 0 {
            self.0 ^= xxhash_rust::xxh3::xxh3_128(&member.to_le_bytes());
        }
    }
}

#[derive(Default)]
pub(crate) struct Thread {
    pub(crate) finished: bool,
    pub(crate) cpu: usize,
    pub(crate) masks: Masks,
    /// The event whose handler is running.
    pub(crate) handler: Option<usize>,
    /// Where it will migrate once it can.
    pub(super) destination: Option<usize>,

    /// Stands for its local state: a deterministic thread is a function of what it has seen.
    pub(crate) seen: Digest,
    /// Whether it has been scheduled, and has touched nothing shared since.
    pub(crate) fresh: bool,
    /// Whether its next step is one that the drift check compares.
    pub(crate) at_compared: bool,
    /// Atomic accesses, and spins.
    pub(super) steps: u32,
    /// Everything else that a loop without end might do.
    pub(super) work: u32,
    pub(crate) writes: u32,
    pub(super) depth: u32,

    /// Calls that have begun, but not yet taken a step.
    pub(super) invoked: Vec<usize>,
    pub(super) returns: u8,
    pub(super) promise: Option<Promise>,

    /// What it has read since it last changed anything, and how much of that before its last spin.
    pub(super) recent: Vec<Seen>,
    pub(super) spun_at: Option<usize>,
    pub(crate) stall: Option<Stall>,
    /// While it spins alone, to learn whether its loop ends by itself: the turns so far, and its
    /// steps before them.
    pub(super) probe: Option<(u32, u32)>,
    /// Nothing can run, so an interrupt that has not struck it yet strikes now.
    pub(super) overdue: bool,
    pub(crate) killable: bool,
    pub(super) killed: bool,
    pub(super) sleeps_killably: bool,

    pub(super) stores: Stores,
    /// Whether its last atomic access was a read-modify-write.
    pub(super) after_rmw: bool,
    /// A fence that is made only if its next atomic access is one.
    pub(super) before_rmw: Option<Site>,

    pub(super) rcu_depth: u32,
    pub(super) deferred: Vec<Deferred>,
    pub(super) panic: Option<String>,
}

impl Thread {
    /// With no CPU, the model has no such thread.
    pub(super) fn reset(&mut self, cpu: Option<usize>) {
        let (mut invoked, mut recent) = (
            std::mem::take(&mut self.invoked),
            std::mem::take(&mut self.recent),
        );
        invoked.clear();
        recent.clear();
        *self = Self {
            finished: cpu.is_none(),
            cpu: cpu.unwrap_or(0),
            invoked,
            recent,
            ..Self::default()
        };
    }
}

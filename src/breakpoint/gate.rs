//! The ledger's locking: many tasks' requests at once, or one request that has frozen it.
//!
//! A task's request locks its CPU's shard, and goes ahead unless the ledger is frozen. A freezer
//! sets the flag and then passes through each shard's lock in turn, after which that shard cannot
//! change. So it never holds two shards, and may be preempted between them.
//!
//! The flag is set only under `freeze_lock`. A blocking freezer holds `freeze_mutex` until it
//! thaws, and a non-blocking one holds `freeze_lock`. So whoever has both knows that the flag is
//! clear, and nobody has to retry. Lock order: `freeze_mutex`, `freeze_lock`, a shard, a task.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::histogram::highest;
use super::plain::{Blocking, Busy, SpinGuard};
use super::request::{Claim, Load};
use super::usage::{CLASSES, Shard, Usage};
use super::{MAX_SLOTS, RequestError};
use crate::platform::{Locked, Platform, Word};

pub(super) struct Gate<P> {
    frozen: Word<P, AtomicU32>,
    freeze_lock: AtomicU32,
    freeze_mutex: AtomicU32,
}

/// One shard's lock, held. No freeze completes meanwhile.
pub(super) struct ShardGuard<'a, P: Platform> {
    _shard: SpinGuard<'a, P>,
    _freeze_mutex: Option<Locked<'a, P>>,
}

impl<P: Platform> Gate<P> {
    pub(super) fn new() -> Self {
        Self {
            frozen: Word::from_atomic(AtomicU32::new(0)),
            freeze_lock: AtomicU32::new(0),
            freeze_mutex: AtomicU32::new(0),
        }
    }

    #[inline]
    fn is_frozen(&self) -> bool {
        // ORDER thaw: acquires the store that ends a freeze, so the freezer's writes are visible.
        self.frozen.load(Acquire) != 0
    }

    #[inline(always)]
    pub(super) fn lock_shard<'a>(
        &'a self,
        shard: &Shard<'a, P>,
        blocking: Blocking,
    ) -> Result<ShardGuard<'a, P>, Busy> {
        let lock = SpinGuard::take(shard.lock, blocking)?;
        if !self.is_frozen() {
            return Ok(ShardGuard {
                _shard: lock,
                _freeze_mutex: None,
            });
        }
        drop(lock);
        match blocking {
            Blocking::Yes => Ok(self.lock_shard_after_thaw(shard.lock)),
            Blocking::No => Err(Busy),
        }
    }

    #[cold]
    fn lock_shard_after_thaw<'a>(&'a self, shard: &'a AtomicU32) -> ShardGuard<'a, P> {
        P::reached("breakpoint: waited for the thaw");
        let mutex = Locked::new(&self.freeze_mutex);
        let _freeze_lock = SpinGuard::<P>::lock(&self.freeze_lock);
        ShardGuard {
            _shard: SpinGuard::lock(shard),
            _freeze_mutex: Some(mutex),
        }
    }

    pub(super) fn freeze<'a>(
        &'a self,
        usage: &'a Usage<P>,
        blocking: Blocking,
    ) -> Result<Frozen<'a, P>, Busy> {
        let mutex = (blocking == Blocking::Yes).then(|| Locked::new(&self.freeze_mutex));
        let freeze_lock = SpinGuard::take(&self.freeze_lock, blocking)?;
        if blocking == Blocking::No && self.is_frozen() {
            return Err(Busy);
        }
        self.frozen.store(1, Relaxed);
        let mut frozen = Frozen {
            gate: self,
            usage,
            unbound: [0; CLASSES],
            _freeze_lock: (blocking == Blocking::No).then_some(freeze_lock),
            _freeze_mutex: mutex,
        };

        let mut sums = [0u64; CLASSES * MAX_SLOTS];
        for shard in (0..usage.cpus()).map(|cpu| usage.shard(cpu)) {
            let _lock = SpinGuard::<P>::take(shard.lock, blocking)?;
            for (sum, count) in sums.iter_mut().zip(shard.counts) {
                *sum = sum.wrapping_add(count.get());
            }
        }
        frozen.unbound = [0, 1].map(|class| {
            let levels = usage.of_class(&sums, class).iter();
            levels.take_while(|&&tasks| tasks != 0).count()
        });
        Ok(frozen)
    }
}

/// Exclusive access to the whole ledger. Dropping it thaws the ledger.
pub(super) struct Frozen<'a, P: Platform> {
    gate: &'a Gate<P>,
    usage: &'a Usage<P>,
    /// The most that any task holds unbound.
    unbound: [usize; CLASSES],
    _freeze_lock: Option<SpinGuard<'a, P>>,
    _freeze_mutex: Option<Locked<'a, P>>,
}

impl<P: Platform> Frozen<'_, P> {
    pub(super) fn load(&self, cpu: usize, class: usize) -> Load {
        let bound = highest([self.usage.bound(cpu, class)]);
        self.usage.load(cpu, class, bound.max(self.unbound[class]))
    }

    pub(super) fn in_use(&self) -> bool {
        let used = |cpu| (0..CLASSES).any(|class| self.load(cpu, class).total() != 0);
        (0..self.usage.cpus()).any(used)
    }

    /// Replaces one claim on the CPU by another, if it fits.
    pub(super) fn change(
        &self,
        cpu: usize,
        old: Option<Claim>,
        new: Option<Claim>,
    ) -> Result<(), RequestError> {
        if let Some(new) = new {
            let load = self.load(cpu, new.class);
            if !self.usage.fits(load, old, new) {
                return Err(self.usage.refusal(load, new.class));
            }
            self.usage.pin(cpu, new.class, new.weight as i32);
        }
        if let Some(old) = old {
            self.usage.pin(cpu, old.class, -(old.weight as i32));
        }
        Ok(())
    }
}

impl<P: Platform> Drop for Frozen<'_, P> {
    fn drop(&mut self) {
        // ORDER thaw: requests that go ahead without the mutex see the new pinned weights.
        self.gate.frozen.store(0, Release);
    }
}

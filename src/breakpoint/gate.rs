//! The ledger's locking: many tasks' requests at once, or one request that has frozen it.
//!
//! A task's request locks its CPU's shard, and goes ahead unless the ledger is frozen. A freezer
//! sets the flag and then passes through each active shard's lock in turn, after which that shard
//! cannot change. So it never holds two shards, and may be preempted between them.
//!
//! A shard is active from a request until the next freezer passes. An idle one costs the freezer
//! one load, from a dense array.
//!
//! The flag is set only under `freeze_lock`. A blocking freezer holds `freeze_mutex` until it
//! thaws, and a non-blocking one holds `freeze_lock`. So whoever has both knows that the flag is
//! clear, and nobody has to retry. Lock order: `freeze_mutex`, `freeze_lock`, a shard, a task.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::RequestError;
use super::histogram::highest;
use super::plain::{Blocking, SpinGuard, Unavailable};
use super::request::{Claim, Load};
use super::usage::{CLASSES, Shard, Usage};
use crate::platform::{Locked, Platform, Word, fork};

pub(super) struct Gate<P> {
    frozen: Word<P, AtomicU32>,
    freeze_lock: AtomicU32,
    freeze_mutex: AtomicU32,
    locks: fork::Inherited,
}

impl<P: Platform> Gate<P> {
    pub(super) fn new() -> Self {
        Self {
            frozen: Word::from_atomic(AtomicU32::new(0)),
            freeze_lock: AtomicU32::new(0),
            freeze_mutex: AtomicU32::new(0),
            locks: fork::Inherited::new(),
        }
    }

    /// Comes before any lock is taken.
    #[inline(always)]
    fn check_process(&self, usage: &Usage<P>) -> Result<(), Unavailable> {
        let any_held = || {
            // A task's lock is held only inside a shard's.
            let shards = (0..usage.cpus()).map(|cpu| &usage.shard(cpu).header.lock);
            let mut locks = shards.chain([&self.freeze_lock, &self.freeze_mutex]);
            locks.any(|lock| lock.load(Relaxed) != 0)
        };
        match self.locks.is_whole(any_held) {
            true => Ok(()),
            false => Err(Unavailable::Torn),
        }
    }

    #[inline]
    fn is_frozen(&self) -> bool {
        // ORDER thaw: acquires the store that ends a freeze, so the freezer's writes are visible.
        self.frozen.load(Acquire) != 0
    }

    /// Runs `act` with one shard locked. No freeze completes meanwhile.
    ///
    /// It returns no guard: the compiler would lay the error over a lock's address and copy that
    /// in pieces, and the stalls would take a quarter of a request's time.
    #[inline(always)]
    pub(super) fn with_shard<R>(
        &self,
        usage: &Usage<P>,
        shard: &Shard<'_, P>,
        blocking: Blocking,
        act: impl FnOnce() -> Result<R, RequestError>,
    ) -> Result<R, RequestError> {
        self.check_process(usage)?;
        let _freeze_mutex;
        let mut lock = SpinGuard::<P>::take(&shard.header.lock, blocking)?;
        if shard.header.active.get() == 0 {
            activate(usage, shard.cpu);
        }
        if self.is_frozen() {
            drop(lock);
            if blocking == Blocking::No {
                return Err(RequestError::Busy);
            }
            (_freeze_mutex, lock) = self.lock_shard_after_thaw(usage, shard.cpu);
        }
        let result = act();
        drop(lock);
        result
    }

    #[cold]
    fn lock_shard_after_thaw<'a>(
        &'a self,
        usage: &'a Usage<P>,
        cpu: usize,
    ) -> (Locked<'a, P>, SpinGuard<'a, P>) {
        P::reached("breakpoint: waited for the thaw");
        let mutex = Locked::new(&self.freeze_mutex);
        let _freeze_lock = SpinGuard::<P>::lock(&self.freeze_lock);
        let lock = SpinGuard::lock(&usage.shard(cpu).header.lock);
        // The next freezer takes `freeze_lock` first, so it sees this with no fence.
        usage.set_active(cpu, true);
        (mutex, lock)
    }

    pub(super) fn freeze<'a>(
        &'a self,
        usage: &'a Usage<P>,
        blocking: Blocking,
    ) -> Result<Frozen<'a, P>, Unavailable> {
        self.check_process(usage)?;
        let mutex = (blocking == Blocking::Yes).then(|| Locked::new(&self.freeze_mutex));
        let freeze_lock = SpinGuard::take(&self.freeze_lock, blocking)?;
        if blocking == Blocking::No && self.is_frozen() {
            return Err(Unavailable::Busy);
        }
        self.frozen.store(1, Relaxed);
        let frozen = Frozen {
            gate: self,
            usage,
            _freeze_lock: (blocking == Blocking::No).then_some(freeze_lock),
            _freeze_mutex: mutex,
        };
        // ORDER active: pairs with the fence in `activate`, so either this sees a shard active, or
        // its request sees the ledger frozen.
        P::fence(SeqCst);
        let mut next = 0;
        while let Some(cpu) = usage.first_active(next) {
            collect(usage, usage.shard(cpu), blocking)?;
            next = cpu + 1;
        }
        Ok(frozen)
    }
}

#[cold]
fn activate<P: Platform>(usage: &Usage<P>, cpu: usize) {
    usage.set_active(cpu, true);
    // ORDER active: pairs with the fence in `freeze`, so either the freezer sees this shard active,
    // or this request sees the ledger frozen.
    P::fence(SeqCst);
}

/// Waits for an active shard's request, takes its counts, and leaves it idle.
#[cold]
fn collect<P: Platform>(
    usage: &Usage<P>,
    shard: Shard<'_, P>,
    blocking: Blocking,
) -> Result<(), Unavailable> {
    let _lock = SpinGuard::<P>::take(&shard.header.lock, blocking)?;
    usage.collect(&shard);
    usage.set_active(shard.cpu, false);
    Ok(())
}

/// Exclusive access to the whole ledger. Dropping it thaws the ledger.
pub(super) struct Frozen<'a, P: Platform> {
    gate: &'a Gate<P>,
    usage: &'a Usage<P>,
    _freeze_lock: Option<SpinGuard<'a, P>>,
    _freeze_mutex: Option<Locked<'a, P>>,
}

impl<P: Platform> Frozen<'_, P> {
    pub(super) fn load(&self, cpu: usize, class: usize) -> Load {
        let bound = highest([self.usage.bound(cpu, class)]);
        let unbound = self.usage.most_unbound(class);
        self.usage.load(cpu, class, bound.max(unbound))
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

//! Who may touch the books: many tasks' requests at once, or one request that has frozen them.
//!
//! A task's request locks its CPU's shard, and goes ahead unless the ledger is frozen. A freezer
//! sets the flag and then passes through each shard's lock in turn, after which that shard is
//! still. So it never holds two shards, and may be preempted between them.
//!
//! The flag is set only under `turnstile`. A freezer that may wait holds `queue` until it thaws,
//! and one that may not holds `turnstile`. So whoever has both knows that the flag is clear, and
//! nobody has to retry. The order is `queue`, `turnstile`, a shard, a task.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::books::{Books, CLASSES, Shard};
use super::histogram::highest;
use super::plain::{Busy, Patience, Spin};
use super::request::{Claim, Load};
use super::{MAX_SLOTS, RequestError};
use crate::platform::{Locked, Platform, Word};

pub(super) struct Gate<P> {
    frozen: Word<P, AtomicU32>,
    turnstile: AtomicU32,
    queue: AtomicU32,
}

/// Keeps the ledger from freezing, and one shard for the holder alone.
pub(super) struct Entered<'a, P: Platform> {
    _shard: Spin<'a, P>,
    _queued: Option<Locked<'a, P>>,
}

impl<P: Platform> Gate<P> {
    pub(super) fn new() -> Self {
        Self {
            frozen: Word::from_atomic(AtomicU32::new(0)),
            turnstile: AtomicU32::new(0),
            queue: AtomicU32::new(0),
        }
    }

    #[inline]
    fn is_frozen(&self) -> bool {
        // ORDER thaw: whoever finds the ledger open sees what the last freezer wrote.
        self.frozen.load(Acquire) != 0
    }

    #[inline(always)]
    pub(super) fn enter<'a>(
        &'a self,
        shard: &Shard<'a, P>,
        patience: Patience,
    ) -> Result<Entered<'a, P>, Busy> {
        let lock = Spin::take(shard.lock, patience)?;
        if !self.is_frozen() {
            return Ok(Entered {
                _shard: lock,
                _queued: None,
            });
        }
        drop(lock);
        match patience {
            Patience::Wait => Ok(self.enter_after_thaw(shard.lock)),
            Patience::GiveUp => Err(Busy),
        }
    }

    #[cold]
    fn enter_after_thaw<'a>(&'a self, shard: &'a AtomicU32) -> Entered<'a, P> {
        P::reached("breakpoint: waited for the thaw");
        let queued = Locked::new(&self.queue);
        let _turnstile = Spin::<P>::lock(&self.turnstile);
        Entered {
            _shard: Spin::lock(shard),
            _queued: Some(queued),
        }
    }

    pub(super) fn freeze<'a>(
        &'a self,
        books: &'a Books<P>,
        patience: Patience,
    ) -> Result<Frozen<'a, P>, Busy> {
        let queued = (patience == Patience::Wait).then(|| Locked::new(&self.queue));
        let turnstile = Spin::take(&self.turnstile, patience)?;
        if patience == Patience::GiveUp && self.is_frozen() {
            return Err(Busy);
        }
        self.frozen.store(1, Relaxed);
        let mut frozen = Frozen {
            gate: self,
            books,
            unbound: [0; CLASSES],
            _turnstile: (patience == Patience::GiveUp).then_some(turnstile),
            _queued: queued,
        };

        let mut sums = [0u64; CLASSES * MAX_SLOTS];
        for shard in (0..books.cpus()).map(|cpu| books.shard(cpu)) {
            let _lock = Spin::<P>::take(shard.lock, patience)?;
            for (sum, count) in sums.iter_mut().zip(shard.counts) {
                *sum = sum.wrapping_add(count.get());
            }
        }
        frozen.unbound = [0, 1].map(|class| {
            let levels = books.of_class(&sums, class).iter();
            levels.take_while(|&&tasks| tasks != 0).count()
        });
        Ok(frozen)
    }
}

/// The books, for the holder alone.
pub(super) struct Frozen<'a, P: Platform> {
    gate: &'a Gate<P>,
    books: &'a Books<P>,
    /// The most that any task holds unbound.
    unbound: [usize; CLASSES],
    _turnstile: Option<Spin<'a, P>>,
    _queued: Option<Locked<'a, P>>,
}

impl<P: Platform> Frozen<'_, P> {
    pub(super) fn load(&self, cpu: usize, class: usize) -> Load {
        let bound = highest([self.books.bound(cpu, class)]);
        self.books.load(cpu, class, bound.max(self.unbound[class]))
    }

    pub(super) fn in_use(&self) -> bool {
        let used = |cpu| (0..CLASSES).any(|class| self.load(cpu, class).total() != 0);
        (0..self.books.cpus()).any(used)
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
            if !self.books.fits(load, old, new) {
                return Err(self.books.refusal(load, new.class));
            }
            self.books.pin(cpu, new.class, new.weight as i32);
        }
        if let Some(old) = old {
            self.books.pin(cpu, old.class, -(old.weight as i32));
        }
        Ok(())
    }
}

impl<P: Platform> Drop for Frozen<'_, P> {
    fn drop(&mut self) {
        // ORDER thaw: requests that go ahead without the queue see the new pinned weights.
        self.gate.frozen.store(0, Release);
    }
}

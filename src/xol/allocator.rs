//! Acquiring and releasing.

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Release};
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use super::cache::{Cache, Caches};
use super::key::Key;
use super::record::{EPOCH_STEP, FIRST_EPOCH, Held, Turn};
use super::records::Records;
use super::waiters::Waiters;
use super::{AcquireError, Builder, MAX_SLOT_SIZE, Memory, ReleaseError, Slot};
use crate::platform::{Native, Platform, Word};
use crate::{Error, MAX_OBJECTS};

/// Lends out the slots of a [`Memory`]. The [module](super) gives the contract, and `Memory` an
/// example.
pub struct Xol<M, P: Platform = Native> {
    caches: Caches<P>,
    records: Records<P>,
    /// Content is known only in the epoch in which its write began.
    epoch: Word<P>,
    /// The address of the first slot that is not reserved.
    first: usize,
    slot_size: usize,
    waiters: Waiters<P>,
    memory: M,
}

/// What an allocator has done, modulo 2<sup>64</sup>.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Acquires that skipped the write and the flush.
    pub hits: u64,
    /// Acquires that completed them.
    pub writes: u64,
    /// Slots that moved from one CPU to another.
    pub steals: u64,
    /// Acquires that found every slot held, and waited.
    pub waits: u64,
}

type Taken<'a, M, P> = Result<Held<'a, P>, AcquireError<<M as Memory>::Error>>;
type Acquired<'a, M, P> = Result<Slot<'a, P>, AcquireError<<M as Memory>::Error>>;

impl<M: Memory> Xol<M> {
    /// Divides `memory` into as many slots of `slot_size` bytes as fit, all with unknown content.
    ///
    /// # Errors
    ///
    /// If `slot_size` is 0 or past [`MAX_SLOT_SIZE`], if that makes no slot or more than
    /// [`MAX_OBJECTS`], or if there is no memory.
    pub fn new(memory: M, slot_size: usize) -> Result<Self, Error> {
        Builder::new().build(memory, slot_size)
    }
}

impl<M: Memory, P: Platform> Xol<M, P> {
    pub(super) fn build(
        memory: M,
        slot_size: usize,
        reserved: usize,
        cpus: usize,
    ) -> Result<Self, Error> {
        let addresses = memory.addresses();
        Error::check_range("slot size", slot_size, 1, MAX_SLOT_SIZE)?;
        let slots = Error::check_range("slot count", addresses.len() / slot_size, 1, MAX_OBJECTS)?;
        Error::check_range("reserved slot count", reserved, 0, slots - 1)?;
        let first = addresses.start + reserved * slot_size;
        Ok(Self {
            caches: Caches::new(cpus, slots - reserved)?,
            records: Records::new(first, slot_size, slots - reserved, cpus)?,
            epoch: Word::new(FIRST_EPOCH),
            first,
            slot_size,
            waiters: Waiters::new(),
            memory,
        })
    }

    /// Acquires a slot that holds `instruction`, and never waits for one.
    ///
    /// Lock-free, but for the write. It costs one compare-and-swap while this CPU has a free slot,
    /// and O(slots) at worst.
    ///
    /// # Errors
    ///
    /// [`Length`](AcquireError::Length), [`Full`](AcquireError::Full) or
    /// [`Write`](AcquireError::Write).
    #[inline(always)]
    pub fn try_acquire(&self, instruction: &[u8]) -> Acquired<'_, M, P> {
        self.try_acquire_on(P::cpu(), instruction)
    }

    /// Like [`try_acquire`](Self::try_acquire), for a caller that knows its CPU. Any number is
    /// correct.
    ///
    /// # Errors
    ///
    /// As for that.
    #[inline(always)]
    pub fn try_acquire_on(&self, cpu: usize, instruction: &[u8]) -> Acquired<'_, M, P> {
        self.acquire_or(cpu, instruction, |_, _| Err(AcquireError::Full))
    }

    /// Like [`try_acquire`](Self::try_acquire), but sleeps while every slot is held.
    ///
    /// # Errors
    ///
    /// [`Length`](AcquireError::Length) or [`Write`](AcquireError::Write).
    #[cfg(feature = "std")]
    #[inline(always)]
    pub fn acquire(&self, instruction: &[u8]) -> Acquired<'_, M, P> {
        self.acquire_or(P::cpu(), instruction, |cache, hash| {
            self.wait(cache, hash, None)
        })
    }

    /// Like [`acquire`](Self::acquire), but sleeps for `timeout` at most.
    ///
    /// # Errors
    ///
    /// Also [`TimedOut`](AcquireError::TimedOut).
    #[cfg(feature = "std")]
    #[inline]
    pub fn acquire_timeout(&self, instruction: &[u8], timeout: Duration) -> Acquired<'_, M, P> {
        self.acquire_or(P::cpu(), instruction, |cache, hash| match timeout {
            Duration::ZERO => Err(AcquireError::TimedOut),
            _ => self.wait(cache, hash, Instant::now().checked_add(timeout)),
        })
    }

    #[cfg(feature = "std")]
    #[cold]
    #[inline(never)]
    fn wait<'a>(
        &self,
        cache: Cache<'a, P>,
        hash: u64,
        deadline: Option<Instant>,
    ) -> Taken<'a, M, P> {
        let taken = self.waiters.wait(deadline, || cache.take_any(hash));
        taken.ok_or(AcquireError::TimedOut)
    }

    #[inline(always)]
    fn acquire_or<'a>(
        &'a self,
        cpu: usize,
        bytes: &[u8],
        when_full: impl FnOnce(Cache<'a, P>, u64) -> Taken<'a, M, P>,
    ) -> Acquired<'a, M, P> {
        let (len, max) = (bytes.len(), self.slot_size);
        if len.wrapping_sub(1) >= max {
            return Err(AcquireError::Length { len, max });
        }
        self.memory.check().map_err(AcquireError::Write)?;
        let key = Key::new(bytes);
        let hash = key.hash(bytes);
        let cache = self.caches.get(cpu, &self.records);
        let held = match cache.and_then(|cache| cache.take_at_home(hash)) {
            // SAFETY: the length is checked.
            Some(held) => unsafe { self.fill(held, key, bytes) }?,
            None => self.search(cpu, bytes, hash, when_full)?,
        };
        Ok(Slot::new(held, &self.waiters))
    }

    /// Takes and fills the best slot for `bytes`, which fit in one.
    #[cold]
    #[inline(never)]
    fn search<'a>(
        &'a self,
        cpu: usize,
        bytes: &[u8],
        hash: u64,
        when_full: impl FnOnce(Cache<'a, P>, u64) -> Taken<'a, M, P>,
    ) -> Taken<'a, M, P> {
        let cache = self.caches.serving(cpu, &self.records);
        let held = match cache.take(hash) {
            Some(held) => held,
            None => when_full(cache, hash)?,
        };
        // SAFETY: `acquire_or` checked the length.
        unsafe { self.fill(held, Key::new(bytes), bytes) }
    }

    /// Makes the slot hold `bytes`, or else releases it, even by a panic. No `Slot` exists yet: one
    /// that a panic could drop here would be kept in memory on the path of a hit too.
    ///
    /// # Safety
    ///
    /// `bytes` fit in the slot.
    #[inline(always)]
    unsafe fn fill<'a>(&'a self, held: Held<'a, P>, key: Key, bytes: &[u8]) -> Taken<'a, M, P> {
        // ORDER epoch: a write in the new epoch follows what the owner did before `invalidate`.
        let epoch = self.epoch.load(Acquire);
        if held.holds(key, bytes, epoch) {
            P::reached("xol: hit");
            held.record.hits.raise();
            return Ok(held);
        }
        // SAFETY: `write` has the same condition.
        unsafe { self.write(held, bytes, epoch) }.map_err(AcquireError::Write)
    }

    /// # Safety
    ///
    /// As for `fill`.
    #[cold]
    #[inline(never)]
    unsafe fn write<'a>(
        &'a self,
        mut held: Held<'a, P>,
        bytes: &[u8],
        epoch: u64,
    ) -> Result<Held<'a, P>, M::Error> {
        let record = held.record;
        // SAFETY: no bytes fit in any slot.
        unsafe { held.note(&[], epoch) };
        let slot = Slot::new(held, &self.waiters);
        if self.memory.write_slot(record.address, bytes)? {
            record.serialized.reset();
        }
        let mut held = slot.into_held();
        // SAFETY: the caller's bytes fit in the slot.
        unsafe { held.note(bytes, epoch) };
        // The old content's hits earn the new one no second chance.
        record.clear_referenced();
        record.writes.raise();
        Ok(held)
    }

    /// Releases the slot whose [`into_address`](Slot::into_address) gave `address`. Lock-free.
    ///
    /// # Errors
    ///
    /// If the address is foreign or was released already; then nothing changes. Once the slot has
    /// been turned into its address again, a second release looks like the new holder's.
    pub fn release(&self, address: usize) -> Result<(), ReleaseError> {
        let offset = address.wrapping_sub(self.first);
        let found = self.records.get(offset / self.slot_size);
        let record = found
            .filter(|_| offset.is_multiple_of(self.slot_size))
            .ok_or(ReleaseError::Foreign)?;
        // ORDER unpark: takes the slot over from `park`.
        let turn = record.parked.swap(0, Acquire);
        if turn == 0 {
            return Err(ReleaseError::NotHeld);
        }
        // `into_address` gave up its right to the slot, and the swap gave that to this one call.
        let ticket = Turn(turn.wrapping_add(1));
        drop(Slot::new(Held { record, ticket }, &self.waiters));
        Ok(())
    }

    /// Forgets what every slot holds, so that each is written before it is lent again. Call it
    /// after the memory has changed. Slots that are held stay held. Wait-free, O(1).
    pub fn invalidate(&self) {
        // ORDER invalidate: releases the owner's changes to the memory, for `epoch`.
        self.epoch.fetch_add(EPOCH_STEP, Release);
    }
}

impl<M, P: Platform> Xol<M, P> {
    /// The memory that the slots are in.
    #[must_use]
    pub fn memory(&self) -> &M {
        &self.memory
    }

    /// How many slots there are to lend.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.records.len()
    }

    /// How many slots are free: exact if no other call is under way. Wait-free, O(slots).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.records
            .ring(0)
            .filter(|record| record.turn().is_free())
            .count()
    }

    /// The counts so far: exact if no other call is under way. Wait-free, O(slots).
    #[must_use]
    pub fn counts(&self) -> Counts {
        let mut counts = Counts {
            waits: self.waiters.waits(),
            ..Counts::default()
        };
        for record in self.records.ring(0) {
            counts.hits = counts.hits.wrapping_add(record.hits.get());
            counts.writes = counts.writes.wrapping_add(record.writes.get());
            counts.steals = counts.steals.wrapping_add(record.steals.get());
        }
        counts
    }
}

impl<M, P: Platform> fmt::Debug for Xol<M, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Xol")
            .field("capacity", &self.capacity())
            .field("slot_size", &self.slot_size)
            .field("cpus", &self.caches.cpus())
            .field("free_estimate", &self.free_estimate())
            .field("counts", &self.counts())
            .finish_non_exhaustive()
    }
}

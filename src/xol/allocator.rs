//! Acquiring and releasing.

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use super::key::Key;
use super::record::Record;
use super::set::{EPOCH_STEP, FIRST_EPOCH};
use super::sets::{Held, Sets};
use super::shortcuts::Shortcuts;
use super::waiters::Waiters;
use super::{AcquireError, Builder, MAX_SLOT_SIZE, Memory, ReleaseError, Slot};
use crate::platform::{Native, Platform, Word};
use crate::shards::Loan;
use crate::{Error, MAX_OBJECTS};

/// Lends out the slots of a [`Memory`]. The [module](super) gives the contract, and `Memory` an
/// example.
pub struct Xol<M, P: Platform = Native> {
    shortcuts: Shortcuts<P>,
    sets: Sets<P>,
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
    /// Slots taken from another CPU's share.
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
        let sets = Sets::new(first, slot_size, slots - reserved, cpus)?;
        Ok(Self {
            // SAFETY: the two are dropped together.
            shortcuts: unsafe { sets.shortcuts() }?,
            sets,
            epoch: Word::new(FIRST_EPOCH),
            first,
            slot_size,
            waiters: Waiters::new(),
            memory,
        })
    }

    /// Acquires a slot that holds `instruction`, and never waits for one.
    ///
    /// Lock-free, but for the write. It costs one compare-and-swap while this CPU's set has a free
    /// slot, and O(CPUs + slots) at worst.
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
        self.acquire_or(cpu, instruction, |_| Err(AcquireError::Full))
    }

    /// Like [`try_acquire`](Self::try_acquire), but sleeps while every slot is held.
    ///
    /// # Errors
    ///
    /// [`Length`](AcquireError::Length) or [`Write`](AcquireError::Write).
    #[cfg(feature = "std")]
    #[inline(always)]
    pub fn acquire(&self, instruction: &[u8]) -> Acquired<'_, M, P> {
        self.acquire_or(P::cpu(), instruction, |set| self.wait(set, None))
    }

    /// Like [`acquire`](Self::acquire), but sleeps for `timeout` at most.
    ///
    /// # Errors
    ///
    /// Also [`TimedOut`](AcquireError::TimedOut).
    #[cfg(feature = "std")]
    #[inline]
    pub fn acquire_timeout(&self, instruction: &[u8], timeout: Duration) -> Acquired<'_, M, P> {
        self.acquire_or(P::cpu(), instruction, |set| match timeout {
            Duration::ZERO => Err(AcquireError::TimedOut),
            _ => self.wait(set, Instant::now().checked_add(timeout)),
        })
    }

    #[cfg(feature = "std")]
    #[cold]
    #[inline(never)]
    fn wait(&self, set: usize, deadline: Option<Instant>) -> Taken<'_, M, P> {
        let taken = self.waiters.wait(deadline, || self.sets.take_any(set));
        taken.ok_or(AcquireError::TimedOut)
    }

    #[inline(always)]
    fn acquire_or<'a>(
        &'a self,
        cpu: usize,
        bytes: &[u8],
        when_full: impl FnOnce(usize) -> Taken<'a, M, P>,
    ) -> Acquired<'a, M, P> {
        let (len, max) = (bytes.len(), self.slot_size);
        if len.wrapping_sub(1) >= max {
            return Err(AcquireError::Length { len, max });
        }
        self.memory.check().map_err(AcquireError::Write)?;
        let key = Key::new(bytes);
        let hint = key.hint(bytes);
        let held = match self.shortcuts.take(cpu, hint) {
            // SAFETY: we have just taken it, and the length is checked.
            Some(held) => unsafe { self.fill(held, key, bytes, hint) }?,
            None => self.search(cpu, bytes, hint, when_full)?,
        };
        // SAFETY: both ways took it from our sets.
        Ok(unsafe { Slot::new(held, &self.sets, &self.waiters) })
    }

    /// Takes and fills the best slot for `bytes`, which fit in one. It leaves a shortcut to that
    /// slot if it is `cpu`'s.
    #[cold]
    #[inline(never)]
    fn search<'a>(
        &'a self,
        cpu: usize,
        bytes: &[u8],
        hint: u64,
        when_full: impl FnOnce(usize) -> Taken<'a, M, P>,
    ) -> Taken<'a, M, P> {
        let set = self.sets.choose(cpu, hint);
        let held = self.sets.take_way(set, hint, &self.epoch);
        let (record, loan) = match held.or_else(|| self.sets.take_any(set)) {
            Some(held) => held,
            None => when_full(set)?,
        };
        if self.sets.directory(record).cpu == cpu && record.cell().is_some() {
            // SAFETY: it is a way of `cpu`'s, and the sets and the shortcuts are dropped together.
            unsafe { self.shortcuts.point(cpu, hint, record) };
        }
        // SAFETY: we have just taken it, and `acquire_or` checked the length.
        unsafe { self.fill((record, loan), Key::new(bytes), bytes, hint) }
    }

    /// Makes the slot hold `bytes`, or else releases it, even by a panic. No `Slot` exists yet: one
    /// that a panic could drop here would be kept in memory on the path of a hit too.
    ///
    /// # Safety
    ///
    /// The slot is held from our sets, and `bytes` fit in it.
    #[inline(always)]
    unsafe fn fill<'a>(
        &'a self,
        (record, loan): Held<'a, P>,
        key: Key,
        bytes: &[u8],
        hint: u64,
    ) -> Taken<'a, M, P> {
        // ORDER epoch: a write in the new epoch follows what the owner did before `invalidate`.
        let epoch = self.epoch.load(Acquire);
        // SAFETY: the caller holds the slot.
        if unsafe { record.holds(key, bytes, epoch) } {
            P::reached("xol: hit");
            record.hits.raise();
            return Ok((record, loan));
        }
        // SAFETY: `write` has the same conditions.
        let loan = unsafe { self.write(record, loan, bytes, hint, epoch) };
        Ok((record, loan.map_err(AcquireError::Write)?))
    }

    /// # Safety
    ///
    /// As for `fill`.
    #[cold]
    #[inline(never)]
    unsafe fn write<'a>(
        &'a self,
        record: &'a Record<P>,
        loan: Loan<'a, P>,
        bytes: &[u8],
        hint: u64,
        epoch: u64,
    ) -> Result<Loan<'a, P>, M::Error> {
        // SAFETY: the slot is held from our sets.
        let slot = unsafe { Slot::new((record, loan), &self.sets, &self.waiters) };
        let note = |hint, epoch| {
            record.hint.store(hint, Relaxed);
            (self.sets.directory(record)).note(record.way as usize, hint, epoch);
        };
        // SAFETY: we hold the slot.
        unsafe { record.note(&[], epoch) };
        if let Err(error) = self.memory.write(record.address, bytes) {
            note(0, 0);
            return Err(error);
        }
        // SAFETY: we hold the slot, and the bytes fit in it.
        unsafe { record.note(bytes, epoch) };
        note(hint, epoch);
        // The old content's hits earn the new one no second chance.
        record.clear_referenced();
        record.writes.raise();
        Ok(slot.into_loan())
    }

    /// Releases the slot whose [`into_address`](Slot::into_address) gave `address`. Lock-free.
    ///
    /// # Errors
    ///
    /// If the address is foreign or was released already; then nothing changes. Once the slot has
    /// been turned into its address again, a second release looks like the new holder's.
    pub fn release(&self, address: usize) -> Result<(), ReleaseError> {
        let offset = address.wrapping_sub(self.first);
        let found = self.sets.find(offset / self.slot_size);
        let record = found
            .filter(|_| offset.is_multiple_of(self.slot_size))
            .ok_or(ReleaseError::Foreign)?;
        // ORDER unpark: takes the slot over from `park`.
        let token = record.parked.swap(0, Acquire);
        if token == 0 {
            return Err(ReleaseError::NotHeld);
        }
        // SAFETY: `into_address` ended the slot's loan with this token, and the swap gave that to
        // this one call.
        drop(unsafe {
            let loan = self.sets.unpark(record, token);
            Slot::new((record, loan), &self.sets, &self.waiters)
        });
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
        self.sets.slots
    }

    /// How many slots are free: exact if no other call is under way. Wait-free, O(slots).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.sets.free_estimate()
    }

    /// The counts so far: exact if no other call is under way. Wait-free, O(slots).
    #[must_use]
    pub fn counts(&self) -> Counts {
        let mut counts = Counts {
            waits: self.waiters.waits(),
            ..Counts::default()
        };
        for record in (0..).map_while(|number| self.sets.find(number)) {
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
            .field("cpus", &self.sets.cpus)
            .field("free_estimate", &self.free_estimate())
            .field("counts", &self.counts())
            .finish_non_exhaustive()
    }
}

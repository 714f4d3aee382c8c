//! Acquiring and releasing.

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use super::key::Key;
use super::set::{EPOCH_STEP, FIRST_EPOCH};
use super::sets::Sets;
use super::waiters::Waiters;
use super::{AcquireError, Builder, MAX_SLOT_SIZE, Memory, ReleaseError, Slot};
use crate::freelist::stride::{PackedLoan, Stride};
use crate::platform::{Native, Platform, Word};
use crate::{Error, MAX_CPUS, MAX_OBJECTS};

/// Lends out the slots of a [`Memory`]. The [module](super) gives the contract, and `Memory` an
/// example.
pub struct Xol<M, P: Platform = Native> {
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
        Error::check_range("CPU count", cpus, 1, MAX_CPUS)?;
        let slots = Error::check_range("slot count", addresses.len() / slot_size, 1, MAX_OBJECTS)?;
        Error::check_range("reserved slot count", reserved, 0, slots - 1)?;
        let first = addresses.start + reserved * slot_size;
        Ok(Self {
            sets: Sets::new(first, slot_size, slots - reserved, cpus)?,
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
    fn wait(
        &self,
        set: usize,
        deadline: Option<Instant>,
    ) -> Result<PackedLoan<'_, P>, AcquireError<M::Error>> {
        let taken = self.waiters.wait(deadline, || self.sets.take_any(set));
        taken.ok_or(AcquireError::TimedOut)
    }

    #[inline(always)]
    fn acquire_or<'a>(
        &'a self,
        cpu: usize,
        bytes: &[u8],
        when_full: impl FnOnce(usize) -> Result<PackedLoan<'a, P>, AcquireError<M::Error>>,
    ) -> Acquired<'a, M, P> {
        let (len, max) = (bytes.len(), self.slot_size);
        if len.wrapping_sub(1) >= max {
            return Err(AcquireError::Length { len, max });
        }
        let key = Key::new(bytes);
        let hint = key.hint(bytes);
        let set = self.sets.choose(cpu, hint);
        let loan = match self.sets.take_match(set, hint) {
            Some(loan) => loan,
            None => match self.sets.take_victim(set, self.epoch.load(Relaxed)) {
                Some(loan) => loan.unpack(),
                None => when_full(set)?.unpack(),
            },
        };
        let (stride, way) = (loan.stride(), loan.slot());
        // SAFETY: the loan is of one of our strides.
        let (directory, record) =
            unsafe { (self.sets.directory(stride), self.sets.record(stride, way)) };
        // From here on, an error or a panic releases the slot.
        let slot = Slot {
            loan,
            fields: record.fields(),
            waiters: &self.waiters,
        };
        // ORDER epoch: a write in the new epoch follows what the owner did before `invalidate`.
        let epoch = self.epoch.load(Acquire);
        // SAFETY: `slot` holds it.
        if unsafe { record.holds(key, bytes, epoch) } {
            P::reached("xol: hit");
            directory.note_reuse(way, epoch);
            slot.fields.hits.raise();
        } else {
            // SAFETY: `slot` holds it, and the length is checked.
            unsafe { self.write(stride, way, bytes, epoch) }.map_err(AcquireError::Write)?;
        }
        Ok(slot)
    }

    /// # Safety
    ///
    /// The caller holds this slot of ours, and `bytes` fit in it.
    #[cold]
    #[inline(never)]
    unsafe fn write(
        &self,
        stride: Stride<'_, P>,
        way: usize,
        bytes: &[u8],
        epoch: u64,
    ) -> Result<(), M::Error> {
        // SAFETY: the caller's promise, here and below.
        let (directory, record) =
            unsafe { (self.sets.directory(stride), self.sets.record(stride, way)) };
        // SAFETY: as above.
        unsafe { record.note(&[], epoch) };
        if let Err(error) = self.memory.write(record.fields().address, bytes) {
            directory.note(way, 0, 0);
            return Err(error);
        }
        // SAFETY: as above.
        unsafe { record.note(bytes, epoch) };
        directory.note(way, Key::new(bytes).hint(bytes), epoch);
        record.fields().writes.raise();
        Ok(())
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
        let (stride, way, record) = found
            .filter(|_| offset.is_multiple_of(self.slot_size))
            .ok_or(ReleaseError::Foreign)?;
        let fields = record.fields();
        // ORDER unpark: takes the slot over from `park`.
        if fields.parked.swap(0, Acquire) == 0 {
            return Err(ReleaseError::NotHeld);
        }
        drop(Slot {
            // SAFETY: `into_address` ended the slot's loan, and the swap chose this one call.
            loan: unsafe { stride.loan_of(way) },
            fields,
            waiters: &self.waiters,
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
        self.sets.strides().geometry().capacity
    }

    /// How many slots are free: exact if no other call is under way. Wait-free, O(slots).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.sets.strides().free_estimate()
    }

    /// The counts so far: exact if no other call is under way. Wait-free, O(slots).
    #[must_use]
    pub fn counts(&self) -> Counts {
        let mut counts = Counts {
            waits: self.waiters.waits(),
            ..Counts::default()
        };
        for (_, _, record) in (0..).map_while(|number| self.sets.find(number)) {
            let fields = record.fields();
            counts.hits = counts.hits.wrapping_add(fields.hits.get());
            counts.writes = counts.writes.wrapping_add(fields.writes.get());
            counts.steals = counts.steals.wrapping_add(fields.steals.get());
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

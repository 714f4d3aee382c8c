//! Acquiring and releasing.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::{fmt, mem};
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use super::key::Key;
use super::record::Record;
use super::set::{EPOCH_STEP, FIRST_EPOCH};
use super::sets::Sets;
use super::shortcuts::Shortcuts;
use super::waiters::Waiters;
use super::{AcquireError, Builder, MAX_SLOT_SIZE, Memory, ReleaseError, Slot};
use crate::freelist::cell::Ticket;
use crate::freelist::stride::PackedLoan;
use crate::platform::{Native, Platform, Word};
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
        let (record, ticket) = match self.shortcuts.take(cpu, hint) {
            Some((record, cell, ticket)) => {
                // SAFETY: we have just taken it, and the length is checked.
                unsafe {
                    self.fill(record, ticket, key, bytes, hint)?;
                    return Ok(Slot::with_cell(
                        record.fields(),
                        cell,
                        ticket,
                        &self.waiters,
                    ));
                }
            }
            None => self.search(cpu, bytes, hint, when_full)?,
        };
        // SAFETY: `search` took it for us.
        Ok(unsafe { Slot::new(record.fields(), ticket, &self.waiters) })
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
        when_full: impl FnOnce(usize) -> Result<PackedLoan<'a, P>, AcquireError<M::Error>>,
    ) -> Result<(Record<'a, P>, Ticket), AcquireError<M::Error>> {
        let set = self.sets.choose(cpu, hint);
        let loan = match self.sets.take_way(set, hint, &self.epoch) {
            Some(loan) => loan,
            None => match self.sets.take_any(set) {
                Some(loan) => loan.unpack(),
                None => when_full(set)?.unpack(),
            },
        };
        // SAFETY: the loan is of one of our strides, and a shortcut is left only to a way of `cpu`.
        unsafe {
            let record = self.sets.record(loan.stride(), loan.slot());
            if self.sets.directory(loan.stride()).cpu == cpu && record.fields().cell().is_some() {
                self.shortcuts.point(cpu, hint, record);
            }
            self.fill(record, loan.ticket(), Key::new(bytes), bytes, hint)?;
            Ok((record, loan.ticket()))
        }
    }

    /// Makes the slot hold `bytes`, or else releases it, even by a panic. No `Slot` exists yet: one
    /// that a panic could drop here would be kept in memory on the path of a hit too.
    ///
    /// # Safety
    ///
    /// The caller holds this slot of ours by this ticket, and `bytes` fit in it.
    #[inline(always)]
    unsafe fn fill(
        &self,
        record: Record<'_, P>,
        ticket: Ticket,
        key: Key,
        bytes: &[u8],
        hint: u64,
    ) -> Result<(), AcquireError<M::Error>> {
        // ORDER epoch: a write in the new epoch follows what the owner did before `invalidate`.
        let epoch = self.epoch.load(Acquire);
        // SAFETY: the caller's promise.
        if unsafe { record.holds(key, bytes, epoch) } {
            P::reached("xol: hit");
            record.fields().hits.raise();
            return Ok(());
        }
        // SAFETY: as above.
        unsafe { self.write(record, ticket, bytes, hint, epoch) }.map_err(AcquireError::Write)
    }

    /// # Safety
    ///
    /// As for `fill`.
    #[cold]
    #[inline(never)]
    unsafe fn write(
        &self,
        record: Record<'_, P>,
        ticket: Ticket,
        bytes: &[u8],
        hint: u64,
        epoch: u64,
    ) -> Result<(), M::Error> {
        let fields = record.fields();
        // SAFETY: the caller's promise, here and below.
        let (slot, directory) = unsafe {
            (
                Slot::new(fields, ticket, &self.waiters),
                self.sets.directory(fields.stride()),
            )
        };
        let note = |hint, epoch| {
            fields.hint.store(hint, Relaxed);
            directory.note(fields.way, hint, epoch);
        };
        // SAFETY: as above.
        unsafe { record.note(&[], epoch) };
        if let Err(error) = self.memory.write(fields.address, bytes) {
            note(0, 0);
            return Err(error);
        }
        // SAFETY: as above.
        unsafe { record.note(bytes, epoch) };
        note(hint, epoch);
        // The old content's hits earn the new one no second chance.
        fields.was_reused();
        fields.writes.raise();
        mem::forget(slot);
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
        // SAFETY: `into_address` ended the slot's loan, and the swap chose this one call.
        drop(unsafe { Slot::new(fields, stride.loan_of(way).ticket(), &self.waiters) });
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

//! A held slot.

use core::fmt;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Release;

use super::record::Record;
use super::sets::{Held, Sets};
use super::waiters::Waiters;
use crate::platform::{Native, Platform};
use crate::shards::Loan;

/// A slot that holds the bytes asked for. Dropping it releases the slot, from any thread, so one
/// that a panicking or exiting thread owns comes back.
#[must_use = "dropping a slot releases it at once"]
pub struct Slot<'a, P: Platform = Native> {
    /// Invariant: `loan` is that of this record's slot, from these sets.
    record: &'a Record<P>,
    loan: Loan<'a, P>,
    sets: &'a Sets<P>,
    waiters: &'a Waiters<P>,
}

impl<'a, P: Platform> Slot<'a, P> {
    /// # Safety
    ///
    /// The slot is held from these sets.
    #[inline(always)]
    pub(super) unsafe fn new(
        (record, loan): Held<'a, P>,
        sets: &'a Sets<P>,
        waiters: &'a Waiters<P>,
    ) -> Self {
        Self {
            record,
            loan,
            sets,
            waiters,
        }
    }

    /// Keeps the slot held, and gives its loan back to the caller.
    #[inline(always)]
    pub(super) fn into_loan(self) -> Loan<'a, P> {
        // SAFETY: the slot is never dropped, so this copy is the only loan.
        unsafe { core::ptr::read(&ManuallyDrop::new(self).loan) }
    }

    /// Where the instruction is.
    #[must_use]
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.record.address
    }

    /// The address as a pointer, for memory that is this process's.
    #[must_use]
    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        core::ptr::with_exposed_provenance(self.address())
    }

    /// Keeps the slot held until its address is given to [`Xol::release`](super::Xol::release):
    /// for a step that begins in one signal handler and ends in another.
    #[must_use = "without its address, the slot can never be released"]
    #[inline]
    pub fn into_address(self) -> usize {
        let slot = ManuallyDrop::new(self);
        // ORDER park: passes the slot on to `unpark`, however its address travels.
        slot.record.parked.store(slot.loan.park(), Release);
        slot.address()
    }
}

impl<P: Platform> Drop for Slot<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        /// # Safety
        ///
        /// The loan is from these sets, and is not used again.
        #[cold]
        #[inline(never)]
        unsafe fn push<P: Platform>(loan: Loan<'_, P>, sets: &Sets<P>) {
            // SAFETY: those are the links of the loan's shards.
            unsafe { loan.put(sets.links()) }
        }

        // SAFETY: the loan is from these sets by the invariant, and ends here.
        unsafe {
            match self.loan.has_cell() {
                true => self.loan.put(self.sets.links()),
                false => push(core::ptr::read(&self.loan), self.sets),
            }
        }
        self.waiters.notify();
    }
}

impl<P: Platform> fmt::Debug for Slot<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slot({:#x})", self.address())
    }
}

//! A held slot.

use core::fmt;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Release;

use super::record::Fields;
use super::waiters::Waiters;
use crate::freelist::cell::{HomeCell, Ticket};
use crate::platform::{Native, Platform};

/// A slot that holds the bytes asked for. Dropping it releases the slot, from any thread, so one
/// that a panicking or exiting thread owns comes back.
#[must_use = "dropping a slot releases it at once"]
pub struct Slot<'a, P: Platform = Native> {
    /// Invariant: this is the one loan of the slot that these describe (owner).
    fields: &'a Fields<P>,
    cell: Option<&'a HomeCell<P>>,
    ticket: Ticket,
    waiters: &'a Waiters<P>,
}

// SAFETY: a release is sound from any thread.
unsafe impl<P: Platform> Send for Slot<'_, P> {}
// SAFETY: a shared slot gives only its address, which is constant.
unsafe impl<P: Platform> Sync for Slot<'_, P> {}

impl<'a, P: Platform> Slot<'a, P> {
    /// # Safety
    ///
    /// The caller holds the slot by this ticket, and passes it on.
    #[inline(always)]
    pub(super) unsafe fn new(
        fields: &'a Fields<P>,
        ticket: Ticket,
        waiters: &'a Waiters<P>,
    ) -> Self {
        Self {
            fields,
            cell: fields.cell(),
            ticket,
            waiters,
        }
    }

    /// For a caller that has the slot's cell at hand.
    ///
    /// # Safety
    ///
    /// As for `new`.
    #[inline(always)]
    pub(super) unsafe fn with_cell(
        fields: &'a Fields<P>,
        cell: &'a HomeCell<P>,
        ticket: Ticket,
        waiters: &'a Waiters<P>,
    ) -> Self {
        Self {
            fields,
            cell: Some(cell),
            ticket,
            waiters,
        }
    }

    /// Where the instruction is.
    #[must_use]
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.fields.address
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
        slot.fields.parked.store(1, Release);
        slot.address()
    }
}

impl<P: Platform> Drop for Slot<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        /// # Safety
        ///
        /// The caller holds the slot, and does not use it again.
        #[cold]
        #[inline(never)]
        unsafe fn push<P: Platform>(fields: &Fields<P>) {
            // SAFETY: the caller's promise.
            unsafe { fields.stride().loan_of(fields.way).put() }
        }

        // SAFETY: the record is initialized, and the loan ends here.
        unsafe {
            match self.cell {
                Some(cell) => cell.put(self.ticket),
                None => push(self.fields),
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

//! A held slot.

use core::fmt;
use core::mem::ManuallyDrop;
use core::sync::atomic::Ordering::Release;

use super::record::Held;
use super::waiters::Waiters;
use crate::platform::{Native, Platform};

/// A slot that holds the bytes asked for. Dropping it releases the slot, from any thread, so one
/// that a panicking or exiting thread owns comes back.
#[must_use = "dropping a slot releases it at once"]
pub struct Slot<'a, P: Platform = Native> {
    held: Held<'a, P>,
    waiters: &'a Waiters<P>,
}

impl<'a, P: Platform> Slot<'a, P> {
    #[inline(always)]
    pub(super) fn new(held: Held<'a, P>, waiters: &'a Waiters<P>) -> Self {
        Self { held, waiters }
    }

    /// Keeps the slot held, and gives the right to it back to the caller.
    #[inline(always)]
    pub(super) fn into_held(self) -> Held<'a, P> {
        let Held { record, ticket } = ManuallyDrop::new(self).held;
        Held { record, ticket }
    }

    /// Where the instruction is.
    ///
    /// In an `Area`, this also readies the caller's CPU to run it. So ask on the thread that will
    /// run the slot, and after any system call that it makes first.
    #[must_use]
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.held.record.serialized.ensure::<P>();
        self.held.record.address
    }

    /// The [`address`](Self::address) as a pointer, for memory that is this process's.
    #[must_use]
    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        core::ptr::with_exposed_provenance(self.address())
    }

    /// Keeps the slot held until its [`address`](Self::address) is given to
    /// [`Xol::release`](super::Xol::release): for a step that begins in one signal handler and ends
    /// in another.
    #[must_use = "without its address, the slot can never be released"]
    #[inline]
    pub fn into_address(self) -> usize {
        let address = self.address();
        let Held { record, ticket } = self.into_held();
        // ORDER park: passes the slot on to `unpark`, however its address travels.
        record.parked.store(ticket.0.wrapping_sub(1), Release);
        address
    }
}

impl<P: Platform> Drop for Slot<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the slot ends here.
        unsafe { self.held.release() };
        self.waiters.notify();
    }
}

impl<P: Platform> fmt::Debug for Slot<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Slot({:#x})", self.held.record.address)
    }
}

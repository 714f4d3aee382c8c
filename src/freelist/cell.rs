//! A home cell: the counter of one object, which is even while that is free.

use core::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use super::counted::Counted;
use crate::platform::{Platform, Word, cold_path};

/// What frees a claimed cell. Carrying it spares the put a load from a word just locked, which on
/// AMD Zen 3 costs as much as the get.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(pub(super) Counted);

impl Ticket {
    /// That of an object that has no cell.
    pub(super) const NONE: Self = Self(Counted::new(0, 0));
}

#[repr(transparent)]
pub(crate) struct HomeCell<P>(Word<P>);

impl<P: Platform> HomeCell<P> {
    pub(super) const fn new(value: Counted) -> Self {
        Self(Word::new(value.0))
    }

    #[inline(always)]
    pub(super) fn read(&self) -> Counted {
        Counted(self.0.load(Relaxed))
    }

    /// Claims the cell if it still holds the even `value`, or returns what it holds.
    #[inline(always)]
    pub(super) fn claim(&self, value: Counted) -> Result<Ticket, Counted> {
        let out = value.bumped();
        // ORDER claim: acquires `handoff`, and releases for `second-pass`, so that whoever sees
        // this object out also sees the puts that came before this get.
        match self.0.compare_exchange(value.0, out.0, AcqRel) {
            Ok(()) => Ok(Ticket(out.bumped())),
            Err(found) => {
                cold_path();
                P::reached("freelist: claim lost");
                Err(Counted(found))
            }
        }
    }

    /// One try at the cell's object. A failure proves nothing.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(crate) fn take(&self) -> Option<Ticket> {
        let value = self.read();
        if value.is_even() {
            self.claim(value).ok()
        } else {
            None
        }
    }

    /// # Safety
    ///
    /// The caller holds the cell by this ticket. Its object is initialized, and is not used again.
    #[inline(always)]
    pub(crate) unsafe fn put(&self, ticket: Ticket) {
        // ORDER handoff: the next borrower sees what this one wrote; pairs with `claim`.
        self.0.store(ticket.0.0, Release);
    }
}

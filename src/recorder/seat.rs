//! One reader at a time for each buffer.
//!
//! A drain holds the seat from its start to its end, which is only a courtesy, since it may be
//! forgotten. What keeps readers apart is that the holder *enters* for each call. A drain that
//! waits takes over from one that has stayed outside for a while, or that a `fork` left behind.

use core::cell::UnsafeCell;
use core::panic::RefUnwindSafe;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::cursor::Cursor;
use super::shape::Position;
use crate::platform::{Platform, Word, fork};

/// A value of the seat's word: the count of forks, a count of changes, and flags.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Ticket(u64);

impl Ticket {
    const INSIDE: u64 = 1;
    const HELD: u64 = 2;
    /// It has not entered yet, and the last holder may not have left.
    const USURPER: u64 = 4;

    #[inline(always)]
    fn next(self, flags: u64) -> Self {
        let changes = (self.0 as u32 | 7).wrapping_add(1);
        Self(self.0 >> u32::BITS << u32::BITS | u64::from(changes) | flags)
    }

    #[inline(always)]
    pub(super) fn is_usurper(self) -> bool {
        self.0 & Self::USURPER != 0
    }

    #[inline]
    fn is_free(self) -> bool {
        self.0 & Self::HELD == 0 || (self.0 >> u32::BITS) as u32 != fork::count()
    }
}

pub(super) struct Seat<P> {
    word: Word<P>,
    /// 1 if some drain may be asleep on it.
    #[cfg_attr(not(feature = "std"), allow(dead_code))]
    awaited: Word<P, AtomicU32>,
    cursor: UnsafeCell<Cursor>,
}

// SAFETY: only whoever has entered reaches the cursor.
unsafe impl<P> Sync for Seat<P> {}

// A reader that unwinds puts a whole cursor back.
impl<P> RefUnwindSafe for Seat<P> {}

impl<P: Platform> Seat<P> {
    pub(super) fn new(first: Position) -> Self {
        Self {
            word: Word::new(0),
            awaited: Word::from_atomic(AtomicU32::new(0)),
            cursor: UnsafeCell::new(Cursor::new(first)),
        }
    }

    #[inline]
    fn take_from(&self, seen: Ticket) -> Option<Ticket> {
        let ours = Ticket(u64::from(fork::count()) << u32::BITS | u64::from(seen.0 as u32));
        let usurps = seen.0 & (Ticket::HELD | Ticket::USURPER) != 0;
        let ours = ours.next(Ticket::HELD | if usurps { Ticket::USURPER } else { 0 });
        (self.word.compare_exchange(seen.0, ours.0, Relaxed).is_ok()).then_some(ours)
    }

    #[inline]
    pub(super) fn try_take(&self) -> Option<Ticket> {
        let seen = Ticket(self.word.load(Relaxed));
        seen.is_free().then(|| self.take_from(seen))?
    }

    #[inline]
    pub(super) fn take(&self) -> Ticket {
        loop {
            let seen = Ticket(self.word.load(Relaxed));
            let may_take = seen.is_free() || self.is_abandoned(seen);
            if let Some(ours) = may_take.then(|| self.take_from(seen)).flatten() {
                return ours;
            }
        }
    }

    /// Waits for the holder. True if that took so long that, unless it has moved, it never will.
    #[cold]
    fn is_abandoned(&self, seen: Ticket) -> bool {
        #[cfg(feature = "std")]
        {
            // With no fence, a wake-up can be lost to a race. So the first sleep is short.
            const NAP: core::time::Duration = core::time::Duration::from_millis(1);
            if self.awaited.load(Relaxed) == 0 {
                self.awaited.store(1, Relaxed);
            }
            let outlasts = |time| {
                let deadline = std::time::Instant::now() + time;
                while !Ticket(self.word.load(Relaxed)).is_free() && self.awaited.load(Relaxed) != 0
                {
                    if !P::wait(self.awaited.raw(), 1, Some(deadline)) {
                        return true;
                    }
                }
                false
            };
            P::relax();
            outlasts(NAP) && outlasts(super::PATIENCE) && seen.0 & Ticket::INSIDE == 0
        }
        #[cfg(not(feature = "std"))]
        (0..1 << 26).all(|_| {
            P::relax();
            self.word.load(Relaxed) == seen.0 && seen.0 & Ticket::INSIDE == 0
        })
    }

    #[inline]
    pub(super) fn give_up(&self, ours: Ticket) {
        _ = self
            .word
            .compare_exchange(ours.0, ours.next(ours.0 & Ticket::USURPER).0, Relaxed);
        #[cfg(feature = "std")]
        if self.awaited.load(Relaxed) != 0 {
            self.awaited.store(0, Relaxed);
            P::wake(self.awaited.raw(), u32::MAX);
        }
    }

    /// The cursor, unless another drain has taken over.
    #[inline(always)]
    pub(super) fn enter(&self, ours: Ticket) -> Option<Cursor> {
        // ORDER enter: sees what the last reader did; pairs with `leave`.
        (self
            .word
            .compare_exchange(ours.0, ours.0 | Ticket::INSIDE, Acquire))
        .ok()?;
        P::reading(self.cursor.get().cast(), size_of::<Cursor>());
        // SAFETY: only one caller at a time finds the word without `INSIDE`.
        Some(unsafe { *self.cursor.get() })
    }

    /// # Safety
    ///
    /// The caller has entered with `ours`, and does not use the buffer again until it next does.
    #[inline(always)]
    pub(super) unsafe fn leave(&self, ours: &mut Ticket, cursor: Cursor) {
        P::writing(self.cursor.get().cast(), size_of::<Cursor>());
        // SAFETY: the caller is inside.
        unsafe { *self.cursor.get() = cursor };
        *ours = ours.next(Ticket::HELD);
        // ORDER enter: releases the cursor and the copy to the next reader.
        self.word.store(ours.0, Release);
    }
}

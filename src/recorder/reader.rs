//! The reader's side of one buffer.

use core::cell::Cell;
use core::panic::RefUnwindSafe;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::Pod;

use super::buffer::{Buffer, STEP, before};
use crate::platform::{Platform, Word};

/// How often one read lets the writers lap it before it gives up.
const CHASES: u32 = 32;

#[derive(Clone, Copy)]
struct Cursor {
    /// The position to read.
    next: u64,
    /// The buffer's count of drops, as far as they have gone into `lost`.
    counted: u64,
    /// The losses yet to be told.
    lost: u64,
}

/// What one reader of a buffer leaves for the next.
pub(super) struct Seat<P> {
    lock: Word<P, AtomicU32>,
    cursor: Cell<Cursor>,
}

// SAFETY: only the holder of `lock` reaches the cursor.
unsafe impl<P> Sync for Seat<P> {}

// A reader that unwinds puts a whole cursor back.
impl<P> RefUnwindSafe for Seat<P> {}

impl<P: Platform> Seat<P> {
    pub(super) fn new(next: u64, counted: u64) -> Self {
        Self {
            lock: Word::from_atomic(AtomicU32::new(0)),
            cursor: Cell::new(Cursor {
                next,
                counted,
                lost: 0,
            }),
        }
    }
}

/// A buffer's only reader: it holds the seat's lock, and so its cursor.
pub(super) struct Reader<'a, T: Pod, P: Platform> {
    buffer: Buffer<'a, T, P>,
    cursor: Cursor,
}

impl<'a, T: Pod, P: Platform> Reader<'a, T, P> {
    #[inline]
    pub(super) fn lock(buffer: Buffer<'a, T, P>) -> Self {
        P::lock(buffer.header.seat.lock.raw());
        Self::seated(buffer)
    }

    #[inline]
    pub(super) fn try_lock(buffer: Buffer<'a, T, P>) -> Option<Self> {
        P::try_lock(buffer.header.seat.lock.raw()).then(|| Self::seated(buffer))
    }

    #[inline]
    fn seated(buffer: Buffer<'a, T, P>) -> Self {
        let cursor = &buffer.header.seat.cursor;
        P::reading(cursor.as_ptr().cast(), size_of::<Cursor>());
        let cursor = cursor.get();
        Self { buffer, cursor }
    }

    #[inline]
    pub(super) fn capacity(&self) -> usize {
        self.buffer.shape.capacity()
    }

    /// Counts as lost the drops up to `drops`, unless they have been counted.
    #[inline(always)]
    fn count(&mut self, drops: u64) {
        if before(self.cursor.counted, drops) {
            self.cursor.lost += drops.wrapping_sub(self.cursor.counted);
            self.cursor.counted = drops;
        }
    }

    /// Counts the drops that no record follows, once every record before them is read.
    #[inline(always)]
    fn count_last(&mut self) {
        let drops = self.buffer.header.drops.load(Relaxed);
        if drops == self.cursor.counted {
            return;
        }
        // ORDER drop: sees the claims that came before these drops.
        P::fence(Acquire);
        if self.buffer.header.head.load(Relaxed) == self.cursor.next {
            self.count(drops);
        } else {
            P::reached("recorder: drops held back");
        }
    }

    /// Moves a lapped reader to the oldest record. That is the next to go, so a reader that is
    /// lapped again and again leaves a growing margin.
    #[inline(always)]
    fn skip(&mut self, chase: u32) {
        P::reached("recorder: lapped");
        let lap = self.buffer.shape.lap;
        let margin = ((1 << chase) - 1).min(lap / STEP / 2);
        let oldest = self.buffer.header.head.load(Relaxed).wrapping_sub(lap);
        let mut next = oldest.wrapping_add(margin * STEP);
        if !before(self.cursor.next, next) {
            next = self.cursor.next.wrapping_add(STEP);
        }
        self.cursor.lost += next.wrapping_sub(self.cursor.next) / STEP;
        self.cursor.next = next;
    }

    /// Copies the oldest record out, if it is committed, and counts the losses before it.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Option<T> {
        for chase in 0..CHASES {
            let slot = self.buffer.slot(self.cursor.next);
            let committed = self.buffer.shape.committed(self.cursor.next);
            // ORDER commit: sees the whole record.
            let stamp = slot.stamp().load(Acquire);
            if before(stamp, committed) {
                self.count_last();
                return None;
            }
            if !self.buffer.shape.overwrites() {
                // SAFETY: it is the reader's turn (turns), this is the only reader, and `commit`
                // orders the writer's accesses before it.
                let (drops, record) = unsafe { slot.read() };
                self.count(drops);
                return Some(record);
            }
            if stamp == committed {
                let (drops, record) = slot.load();
                // ORDER torn: if the copy has any of a later record, the stamp shows it.
                P::fence(Acquire);
                if slot.stamp().load(Relaxed) == committed {
                    self.count(drops);
                    return Some(record);
                }
                P::reached("recorder: torn copy");
            }
            self.skip(chase);
        }
        None
    }

    /// Moves past a record.
    ///
    /// # Safety
    ///
    /// The last `peek` gave one, which has not been consumed.
    #[inline(always)]
    pub(super) unsafe fn consume(&mut self) {
        let position = self.cursor.next;
        self.cursor.next = position.wrapping_add(STEP);
        if !self.buffer.shape.overwrites() {
            let free = position.wrapping_add(self.buffer.shape.lap);
            // ORDER reuse: the record is copied out before the next lap writes over it.
            self.buffer.slot(position).stamp().store(free, Release);
        }
    }

    /// The losses that `peek` has counted since the last call.
    #[inline(always)]
    pub(super) fn take_lost(&mut self) -> u64 {
        core::mem::take(&mut self.cursor.lost)
    }
}

impl<T: Pod, P: Platform> Drop for Reader<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        let seat = &self.buffer.header.seat;
        P::writing(seat.cursor.as_ptr().cast(), size_of::<Cursor>());
        seat.cursor.set(self.cursor);
        P::unlock(seat.lock.raw());
    }
}

//! One CPU's ring of records, and its writer's side.
//!
//! Positions count up by [`STEP`], and a lap is one step for each slot. The stamp of the slot for
//! position `p` says whose turn it is:
//!
//! | stamp | drop newest | overwrite oldest |
//! |---|---|---|
//! | `p` | free for `p` | free for `p` |
//! | `p + 1` | `p` is committed | `p` is being written |
//! | `p + lap` | `p` has been read | `p` is committed |
//!
//! So a writer looks only at the head and at its slot, and a reader that keeps up never looks at
//! the head.
//!
//! Invariant (turns): when dropping the newest, a slot's contents belong to the writer that claimed
//! `p` until it commits, and then to the reader until it frees the slot. When overwriting they
//! race, and are reached atomically.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::Pod;
use crossbeam_utils::CachePadded;

use super::reader::Seat;
use super::slot::Slot;
use super::{Full, Mode};
use crate::platform::{Platform, Word};

pub(super) const STEP: u64 = 2;
// Both counters start just before their wrap.
const FIRST_POSITION: u64 = STEP.wrapping_neg();
const FIRST_DROPS: u64 = u64::MAX;

/// Whether counter `a` is before `b`, across the wrap.
#[inline(always)]
pub(super) fn before(a: u64, b: u64) -> bool {
    (a.wrapping_sub(b) as i64) < 0
}

/// What all the buffers of a recorder share.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) lap: u64,
    pub(super) mode: Mode,
}

impl Shape {
    pub(super) fn new(capacity: usize, mode: Mode) -> Self {
        debug_assert!(capacity.is_power_of_two());
        let lap = capacity as u64 * STEP;
        Self { lap, mode }
    }

    #[inline(always)]
    pub(super) fn capacity(self) -> usize {
        (self.lap / STEP) as usize
    }

    #[inline(always)]
    pub(super) fn overwrites(self) -> bool {
        self.mode == Mode::OverwriteOldest
    }

    #[inline(always)]
    fn index(self, position: u64) -> usize {
        ((position & (self.lap - 1)) / STEP) as usize
    }

    /// The stamp that says that `position` is committed.
    #[inline(always)]
    pub(super) fn committed(self, position: u64) -> u64 {
        position.wrapping_add(if self.overwrites() { self.lap } else { 1 })
    }
}

/// The slots follow it.
#[repr(C)]
pub(super) struct Header<P> {
    /// The next position to claim.
    pub(super) head: CachePadded<Word<P>>,
    pub(super) drops: CachePadded<Word<P>>,
    pub(super) seat: CachePadded<Seat<P>>,
}

/// A view of one buffer.
pub(super) struct Buffer<'a, T, P> {
    pub(super) header: &'a Header<P>,
    pub(super) shape: Shape,
    slots: NonNull<u8>,
    records: PhantomData<fn(T) -> T>,
}

// SAFETY: the slots hold only bytes, which threads share by the rule above (turns).
unsafe impl<T, P> Send for Buffer<'_, T, P> {}

impl<'a, T: Pod, P: Platform> Buffer<'a, T, P> {
    /// A buffer's size in bytes: a multiple of the header's alignment.
    pub(super) fn size(shape: Shape) -> Option<usize> {
        Slot::<T, P>::PITCH
            .checked_mul(shape.capacity())?
            .checked_add(size_of::<Header<P>>())?
            .checked_next_multiple_of(align_of::<Header<P>>())
    }

    /// Makes an empty buffer. It touches every page, so that no write has to fault one in.
    ///
    /// # Safety
    ///
    /// `start` is [`size`](Self::size) bytes that nothing else uses, aligned for a [`Header`].
    pub(super) unsafe fn lay_out(start: NonNull<u8>, shape: Shape) {
        let pitch = Slot::<T, P>::PITCH;
        let header = Header::<P> {
            head: Word::new(FIRST_POSITION).into(),
            drops: Word::new(FIRST_DROPS).into(),
            seat: Seat::new(FIRST_POSITION, FIRST_DROPS).into(),
        };
        // SAFETY: the header and the slots are within the caller's bytes, and aligned.
        unsafe {
            start.cast().write(header);
            let slots = start.add(size_of::<Header<P>>());
            slots.write_bytes(0, pitch * shape.capacity());
            for step in 0..shape.capacity() as u64 {
                let position = FIRST_POSITION.wrapping_add(step * STEP);
                let slot = slots.add(shape.index(position) * pitch);
                slot.cast::<u64>().write(position);
            }
        }
    }

    /// # Safety
    ///
    /// [`lay_out`](Self::lay_out) prepared `start` for this shape and type, and it outlives `'a`.
    #[inline(always)]
    pub(super) unsafe fn at(start: NonNull<u8>, shape: Shape) -> Self {
        // SAFETY: the caller's promise.
        let (header, slots) = unsafe { (start.cast().as_ref(), start.add(size_of::<Header<P>>())) };
        Self {
            header,
            shape,
            slots,
            records: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn slot(&self, position: u64) -> Slot<'a, T, P> {
        let offset = self.shape.index(position) * Slot::<T, P>::PITCH;
        // SAFETY: the index is below the capacity, and the mode never changes.
        unsafe { Slot::at(self.slots.add(offset)) }
    }

    #[inline(always)]
    pub(super) fn append(&self, mut make: impl FnMut() -> T) -> Result<(), Full> {
        let Header { head, drops, .. } = self.header;
        let mut position = head.load(Relaxed);
        let (slot, drops, record) = loop {
            let slot = self.slot(position);
            // ORDER reuse: the last lap is done with the slot before this one writes to it.
            let stamp = slot.stamp().load(Acquire);
            if before(stamp, position) {
                return Err(count_drop(drops));
            }
            // Read between the head and its claim, both rise with the position.
            let (drops, record) = (drops.load(Relaxed), make());
            match head.compare_exchange(position, position.wrapping_add(STEP), Relaxed) {
                Ok(()) => break (slot, drops, record),
                Err(found) => position = found,
            }
            P::reached("recorder: claim lost");
        };
        if self.shape.overwrites() {
            slot.stamp().store(position.wrapping_add(1), Relaxed);
            // ORDER torn: a reader that copies any of this record sees the stamp change.
            P::fence(Release);
            slot.store(drops, &record);
        } else {
            // SAFETY: the claim made it this writer's turn (turns), and `reuse` orders the last
            // lap's accesses before it.
            unsafe { slot.write(drops, record) };
        }
        // ORDER commit: a reader that sees this stamp sees the whole record.
        slot.stamp().store(self.shape.committed(position), Release);
        Ok(())
    }
}

#[cold]
#[inline]
fn count_drop<P: Platform>(drops: &Word<P>) -> Full {
    P::reached("recorder: drop");
    // ORDER drop: a reader that sees this drop sees the claims before it.
    P::fence(Release);
    drops.fetch_add(1, Relaxed);
    Full
}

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
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bytemuck::Pod;
use crossbeam_utils::CachePadded;

use super::reader::Seat;
use super::slot::Slot;
use super::{Full, Mode};
use crate::Error;
use crate::platform::{PerCpu, Platform, Word};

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

    /// The position that slot `index` is free for in an empty buffer.
    fn first_position(self, index: usize) -> u64 {
        let steps = self.index((index as u64 * STEP).wrapping_sub(FIRST_POSITION));
        FIRST_POSITION.wrapping_add(steps as u64 * STEP)
    }

    /// The stamp that says that `position` is committed.
    #[inline(always)]
    pub(super) fn committed(self, position: u64) -> u64 {
        position.wrapping_add(if self.overwrites() { self.lap } else { 1 })
    }
}

/// What a buffer has besides its slots.
#[repr(C)]
pub(super) struct Header<P> {
    /// The next position to claim.
    pub(super) head: CachePadded<Word<P>>,
    pub(super) drops: CachePadded<Word<P>>,
    pub(super) seat: CachePadded<Seat<P>>,
}

/// Every CPU's buffer.
///
/// Invariant (sized): a CPU's items are the words of `shape.capacity()` slots.
pub(super) struct Buffers<T, P: Platform> {
    parts: PerCpu<Header<P>, Word<P>, P>,
    shape: Shape,
    records: PhantomData<fn(T) -> T>,
}

impl<T: Pod, P: Platform> Buffers<T, P> {
    /// Empty buffers. This touches every page, so that no write has to fault one in.
    pub(super) fn new(cpus: usize, shape: Shape) -> Result<Self, Error> {
        let header = |_| Header {
            head: Word::new(FIRST_POSITION).into(),
            drops: Word::new(FIRST_DROPS).into(),
            seat: Seat::new(FIRST_POSITION, FIRST_DROPS).into(),
        };
        let word = |_, index| match index % Slot::<T, P>::WORDS {
            0 => Word::new(shape.first_position(index / Slot::<T, P>::WORDS)),
            _ => Word::new(0),
        };
        let words = shape.capacity().checked_mul(Slot::<T, P>::WORDS);
        Ok(Self {
            parts: PerCpu::new(cpus, words.ok_or(Error::SizeOverflow)?, header, word)?,
            shape,
            records: PhantomData,
        })
    }

    pub(super) fn cpus(&self) -> usize {
        self.parts.cpus()
    }

    pub(super) fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of the buffer that serves `cpu`.
    #[inline(always)]
    pub(super) fn index(&self, cpu: usize) -> usize {
        self.parts.fold(cpu)
    }

    #[inline(always)]
    pub(super) fn for_cpu(&self, cpu: usize) -> Buffer<'_, T, P> {
        let part = self.parts.for_cpu(cpu);
        Buffer {
            header: &part.header,
            shape: self.shape,
            slots: &part.items,
            records: PhantomData,
        }
    }
}

/// A view of one buffer.
pub(super) struct Buffer<'a, T, P> {
    pub(super) header: &'a Header<P>,
    pub(super) shape: Shape,
    slots: &'a [Word<P>],
    records: PhantomData<fn(T) -> T>,
}

impl<'a, T: Pod, P: Platform> Buffer<'a, T, P> {
    #[inline(always)]
    pub(super) fn slot(&self, position: u64) -> Slot<'a, T, P> {
        let first = self.shape.index(position) * Slot::<T, P>::WORDS;
        // SAFETY: the index is below the capacity, so these words are in the buffer (sized).
        Slot::new(unsafe { self.slots.get_unchecked(first..first + Slot::<T, P>::WORDS) })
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

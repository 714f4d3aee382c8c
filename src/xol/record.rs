//! What is known of one slot.

use core::cell::UnsafeCell;
use core::ptr::NonNull;
use core::slice;
use core::sync::atomic::Ordering::Relaxed;

use super::key::{Key, SHORT};
use crate::platform::{Platform, Word};
use crate::shards::Cell;

/// A count that only the slot's holder raises, so it needs no locked instruction.
pub(super) struct Tally<P>(Word<P>);

impl<P: Platform> Tally<P> {
    #[inline(always)]
    pub(super) fn raise(&self) {
        self.0.store(self.get().wrapping_add(1), Relaxed);
    }

    #[inline(always)]
    pub(super) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// What the last completed write left, and the epoch in which it began.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Content {
    key: Key,
    epoch: u64,
}

/// What a hit needs comes first.
///
/// Invariant (placed): `cell` and `copy` outlive the record. If slots are longer than `SHORT`,
/// `copy` is room of the record's own for one, of which the key's length is initialized while that
/// is longer than `SHORT`.
#[repr(C)]
pub(super) struct Record<P> {
    /// As in the directory, for those who come by a shortcut.
    pub(super) hint: Word<P>,
    cell: Option<NonNull<Cell<P>>>,
    content: UnsafeCell<Content>,
    pub(super) address: usize,
    pub(super) hits: Tally<P>,
    /// The token of the slot's loan while it is held by its address alone, and otherwise 0.
    pub(super) parked: Word<P>,
    /// The hits as of the last write, or of the last time that the hand passed.
    passed: Word<P>,
    pub(super) writes: Tally<P>,
    pub(super) steals: Tally<P>,
    copy: NonNull<u8>,
    pub(super) set: u32,
    pub(super) way: u32,
}

// SAFETY: the pointers lead to memory that the allocator owns along with the record.
unsafe impl<P> Send for Record<P> {}
// SAFETY: only the slot's holder touches the content and the copy, and the rest is atomic or constant.
unsafe impl<P> Sync for Record<P> {}

impl<P: Platform> Record<P> {
    /// # Safety
    ///
    /// `cell` and `copy` meet (placed).
    pub(super) unsafe fn new(
        (set, way): (usize, usize),
        address: usize,
        cell: Option<&Cell<P>>,
        copy: NonNull<u8>,
    ) -> Self {
        Self {
            hint: Word::new(0),
            cell: cell.map(NonNull::from),
            content: UnsafeCell::new(Content {
                key: Key::NONE,
                epoch: 0,
            }),
            address,
            hits: Tally(Word::new(0)),
            parked: Word::new(0),
            passed: Word::new(0),
            writes: Tally(Word::new(0)),
            steals: Tally(Word::new(0)),
            copy,
            set: set as u32,
            way: way as u32,
        }
    }

    /// The slot's cell, unless it lies on a stack.
    #[inline(always)]
    pub(super) fn cell(&self) -> Option<&Cell<P>> {
        // SAFETY: the cell outlives the record (placed).
        self.cell.map(|cell| unsafe { cell.as_ref() })
    }

    /// Forgets the slot's hits so far, and tells whether it had any since the last call.
    #[inline]
    pub(super) fn clear_referenced(&self) -> bool {
        let hits = self.hits.get();
        let referenced = self.passed.load(Relaxed) != hits;
        if referenced {
            self.passed.store(hits, Relaxed);
        }
        referenced
    }

    /// Whether `bytes`, whose key is `key`, were written in this `epoch`.
    ///
    /// # Safety
    ///
    /// The caller holds the slot.
    #[inline(always)]
    pub(super) unsafe fn holds(&self, key: Key, bytes: &[u8], epoch: u64) -> bool {
        let (content, copy) = (self.content.get(), self.copy.as_ptr());
        P::reading(content.cast(), size_of::<Content>());
        // SAFETY: only the holder touches the content and the copy (owner). Equal keys have equal
        // lengths, so that much of the copy is initialized (placed).
        unsafe {
            *content == Content { key, epoch }
                && (bytes.len() <= SHORT || {
                    P::reading(copy, bytes.len());
                    slice::from_raw_parts(copy, bytes.len()) == bytes
                })
        }
    }

    /// Notes what the slot holds. No bytes means that nobody knows.
    ///
    /// # Safety
    ///
    /// The caller holds the slot, and `bytes` fit in it.
    #[inline]
    pub(super) unsafe fn note(&self, bytes: &[u8], epoch: u64) {
        let (content, copy) = (self.content.get(), self.copy.as_ptr());
        let key = Key::new(bytes);
        P::writing(content.cast(), size_of::<Content>());
        // SAFETY: as for `holds`. A slot that fits more than `SHORT` has a copy of its size.
        unsafe {
            *content = Content { key, epoch };
            if bytes.len() > SHORT {
                P::writing(copy, bytes.len());
                copy.copy_from(bytes.as_ptr(), bytes.len());
            }
        }
    }
}

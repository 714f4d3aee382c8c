//! What is known of one slot.

use core::alloc::Layout;
use core::cell::UnsafeCell;
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::slice;
use core::sync::atomic::Ordering::Relaxed;

use super::key::{Key, SHORT};
use crate::freelist::cell::HomeCell;
use crate::freelist::stride::Stride;
use crate::platform::{Platform, Word};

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

/// What a hit needs comes first. If slots are longer than `SHORT`, room for a copy of one follows
/// these directly.
///
/// Invariant (placed): `stride`, `way` and `cell` are those of the slot, and outlive its fields.
#[repr(C)]
pub(super) struct Fields<P> {
    /// As in the directory, for those who come by a shortcut.
    pub(super) hint: Word<P>,
    cell: Option<NonNull<HomeCell<P>>>,
    content: UnsafeCell<Content>,
    pub(super) address: usize,
    pub(super) hits: Tally<P>,
    /// 1 while the slot is held by its address alone.
    pub(super) parked: Word<P>,
    /// The hits as of the last write, or of the last time that the hand passed.
    passed: Word<P>,
    pub(super) writes: Tally<P>,
    pub(super) steals: Tally<P>,
    stride: NonNull<u8>,
    pub(super) way: usize,
}

impl<P: Platform> Fields<P> {
    /// # Safety
    ///
    /// The stride has the slot `way`, and outlives the fields.
    pub(super) unsafe fn new(stride: Stride<'_, P>, way: usize, address: usize) -> Self {
        Self {
            hint: Word::new(0),
            cell: stride.cells().get(way).map(NonNull::from),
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
            stride: stride.start(),
            way,
        }
    }

    #[inline(always)]
    pub(super) fn stride(&self) -> Stride<'_, P> {
        // SAFETY: (placed).
        unsafe { Stride::new(self.stride) }
    }

    #[inline(always)]
    pub(super) fn cell(&self) -> Option<&HomeCell<P>> {
        // SAFETY: (placed).
        self.cell.map(|cell| unsafe { cell.as_ref() })
    }

    /// Whether the slot has had a hit since this was last asked.
    #[inline]
    pub(super) fn was_reused(&self) -> bool {
        let hits = self.hits.get();
        let reused = self.passed.load(Relaxed) != hits;
        if reused {
            self.passed.store(hits, Relaxed);
        }
        reused
    }

    /// That of the fields and the copy together.
    pub(super) fn layout(slot_size: usize) -> Option<Layout> {
        let copy = if slot_size > SHORT { slot_size } else { 0 };
        let layout = Layout::from_size_align(size_of::<Self>() + copy, align_of::<Self>());
        Some(layout.ok()?.pad_to_align())
    }
}

/// Invariant: it points at initialized `Fields`, in memory of their `layout`. While the key is
/// longer than `SHORT`, that many bytes of the copy are initialized.
pub(super) struct Record<'a, P>(NonNull<Fields<P>>, PhantomData<&'a Fields<P>>);

impl<P> Clone for Record<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Record<'_, P> {}

impl<'a, P: Platform> Record<'a, P> {
    /// # Safety
    ///
    /// `start` meets the invariant for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(start: NonNull<Fields<P>>) -> Self {
        Self(start, PhantomData)
    }

    #[inline(always)]
    pub(super) fn start(&self) -> NonNull<Fields<P>> {
        self.0
    }

    #[inline(always)]
    pub(super) fn fields(&self) -> &'a Fields<P> {
        // SAFETY: the invariant.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    fn copy(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    /// Whether `bytes`, whose key is `key`, were written in this `epoch`.
    ///
    /// # Safety
    ///
    /// The caller holds the slot.
    #[inline(always)]
    pub(super) unsafe fn holds(&self, key: Key, bytes: &[u8], epoch: u64) -> bool {
        let content = self.fields().content.get();
        P::reading(content.cast(), size_of::<Content>());
        // SAFETY: only the holder touches the content and the copy (owner). Equal keys have equal
        // lengths, so the invariant covers the slice.
        unsafe {
            *content == Content { key, epoch }
                && (bytes.len() <= SHORT || {
                    P::reading(self.copy(), bytes.len());
                    slice::from_raw_parts(self.copy(), bytes.len()) == bytes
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
        let (content, key) = (self.fields().content.get(), Key::new(bytes));
        P::writing(content.cast(), size_of::<Content>());
        // SAFETY: as for `holds`. Slots that fit more than `SHORT` have a copy of their size.
        unsafe {
            *content = Content { key, epoch };
            if bytes.len() > SHORT {
                P::writing(self.copy(), bytes.len());
                self.copy().copy_from(bytes.as_ptr(), bytes.len());
            }
        }
    }
}

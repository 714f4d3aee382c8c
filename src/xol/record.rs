//! One slot: whether it is held, whose it is, and what is known of its content.

use core::cell::UnsafeCell;
use core::panic::RefUnwindSafe;
use core::ptr::NonNull;
use core::slice;
use core::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use super::MAX_SLOT_SIZE;
use super::key::{Key, Label, SHORT};
use crate::platform::{Platform, Serialized, Word, cold_path};

/// An epoch leaves room for a length in its low bits.
pub(super) const EPOCH_STEP: u64 = 2 * MAX_SLOT_SIZE as u64;
/// The wrap comes with the first invalidation.
pub(super) const FIRST_EPOCH: u64 = EPOCH_STEP.wrapping_neg();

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

/// What the last completed write left.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Content {
    head: u64,
    tail: u64,
    /// Its length, plus the epoch in which it began.
    stamp: u64,
}

impl Content {
    #[inline(always)]
    fn new(Key { head, tail, len }: Key, epoch: u64) -> Self {
        let stamp = epoch + len as u64;
        Self { head, tail, stamp }
    }
}

/// How many claims and releases a slot has seen: even while it is free. It only rises.
#[derive(Clone, Copy)]
pub(super) struct Turn(pub(super) u64);

impl Turn {
    #[inline(always)]
    pub(super) fn is_free(self) -> bool {
        self.0.is_multiple_of(2)
    }
}

/// The sole right to a slot. Dropping it keeps the slot held for good.
pub(super) struct Held<'a, P> {
    pub(super) record: &'a Record<P>,
    /// The turn that frees it. Carrying that spares the release a load from a word just locked,
    /// which on AMD Zen 3 costs as much as the claim.
    pub(super) ticket: Turn,
}

impl<P: Platform> Held<'_, P> {
    /// # Safety
    ///
    /// This is not used again.
    #[inline(always)]
    pub(super) unsafe fn release(&self) {
        // ORDER handoff: the next holder sees what this one wrote; pairs with `claim`.
        self.record.turn.store(self.ticket.0, Release);
    }

    /// Whether `bytes`, whose key is `key`, were written in this `epoch`.
    #[inline(always)]
    pub(super) fn holds(&self, key: Key, bytes: &[u8], epoch: u64) -> bool {
        let (content, copy) = (self.record.content.get(), self.record.copy.as_ptr());
        P::reading(content.cast(), size_of::<Content>());
        // SAFETY: only the holder touches the content and the copy. Equal stamps have equal
        // lengths, so that much of the copy is initialized (placed).
        unsafe {
            *content == Content::new(key, epoch)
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
    /// `bytes` fit in the slot.
    #[inline]
    pub(super) unsafe fn note(&mut self, bytes: &[u8], epoch: u64) {
        let (content, copy) = (self.record.content.get(), self.record.copy.as_ptr());
        P::writing(content.cast(), size_of::<Content>());
        // SAFETY: only the holder touches either, and a slot that fits more than `SHORT` has a copy
        // of its size (placed).
        unsafe {
            *content = Content::new(Key::new(bytes), epoch);
            if bytes.len() > SHORT {
                P::writing(copy, bytes.len());
                copy.copy_from(bytes.as_ptr(), bytes.len());
            }
        }
    }
}

/// What a hit or a steal writes is in the first 64 bytes.
///
/// Invariant (placed): if slots are longer than `SHORT`, `copy` is room of the record's own for
/// one, which outlives it. The content's length of that is initialized, if it is longer than `SHORT`.
#[repr(C)]
pub(super) struct Record<P> {
    turn: Word<P>,
    label: Word<P>,
    content: UnsafeCell<Content>,
    pub(super) hits: Tally<P>,
    pub(super) steals: Tally<P>,
    pub(super) serialized: Serialized,
    pub(super) number: u32,
    pub(super) address: usize,
    /// The hits as of the last write, or of the last time that the hand passed.
    passed: Word<P>,
    pub(super) writes: Tally<P>,
    /// The slot's odd turn while it is held by its address alone, and otherwise 0.
    pub(super) parked: Word<P>,
    copy: NonNull<u8>,
}

// SAFETY: the pointer leads to memory that the allocator owns along with the record.
unsafe impl<P> Send for Record<P> {}
// SAFETY: only the slot's holder touches the content and the copy, and the rest is atomic or constant.
unsafe impl<P> Sync for Record<P> {}
// The content is unknown during a write, so one that panics leaves nothing wrong.
impl<P> RefUnwindSafe for Record<P> {}

impl<P: Platform> Record<P> {
    /// A free slot of `cpu`'s, with unknown content.
    ///
    /// # Safety
    ///
    /// `copy` meets (placed).
    pub(super) unsafe fn new(number: usize, cpu: usize, address: usize, copy: NonNull<u8>) -> Self {
        Self {
            turn: Word::new(0),
            label: Word::new(Label::new(0, cpu).0),
            content: UnsafeCell::new(Content::new(Key::new(&[]), 0)),
            address,
            hits: Tally(Word::new(0)),
            serialized: Serialized::everywhere(),
            number: number as u32,
            passed: Word::new(0),
            writes: Tally(Word::new(0)),
            steals: Tally(Word::new(0)),
            parked: Word::new(0),
            copy,
        }
    }

    #[inline(always)]
    pub(super) fn turn(&self) -> Turn {
        Turn(self.turn.load(Relaxed))
    }

    /// Takes the slot if it is still at `free`, which is a free turn.
    #[inline(always)]
    pub(super) fn claim(&self, free: Turn) -> Option<Held<'_, P>> {
        let (record, held) = (self, free.0.wrapping_add(1));
        // ORDER claim: acquires `handoff`, and releases for `second-pass`, so that whoever sees
        // this slot held also sees the releases that came before this acquire.
        if self.turn.compare_exchange(free.0, held, AcqRel).is_err() {
            cold_path();
            P::reached("xol: claim lost");
            return None;
        }
        let ticket = Turn(free.0.wrapping_add(2));
        Some(Held { record, ticket })
    }

    /// One try. A failure proves nothing.
    #[inline(always)]
    pub(super) fn take(&self) -> Option<Held<'_, P>> {
        let turn = self.turn();
        turn.is_free().then(|| self.claim(turn))?
    }

    #[inline(always)]
    pub(super) fn label(&self) -> Label {
        Label(self.label.load(Relaxed))
    }

    /// For the holder. Counts a steal if the slot was another CPU's.
    #[inline]
    pub(super) fn relabel(&self, label: Label) {
        if self.label().cpu() != label.cpu() {
            P::reached("xol: steal");
            self.steals.raise();
        }
        self.label.store(label.0, Relaxed);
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
}

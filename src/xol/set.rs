//! A few of one CPU's slots, and the choice among them.
//!
//! Everything here is a hint, read before the claim: a stale word costs a write at most.

use core::sync::atomic::Ordering::Relaxed;

use crate::freelist::stride::{Loan, MAX_HOME_CELLS, Stride};
use crate::platform::{Platform, Word};

/// The wrap comes with the first invalidation. No epoch is 0.
pub(super) const FIRST_EPOCH: u64 = 2u64.wrapping_neg();
pub(super) const EPOCH_STEP: u64 = 4;

/// A word of each kind for each *way*: a slot that has a home cell.
#[repr(C)]
pub(super) struct Directory<P> {
    /// The hash of what the way holds, or 0.
    hints: [Word<P>; MAX_HOME_CELLS],
    /// The epoch of that content, or 0.
    epochs: [Word<P>; MAX_HOME_CELLS],
    /// Where the next eviction starts to look.
    hand: Word<P>,
    ways: usize,
    pub(super) cpu: usize,
}

impl<P: Platform> Directory<P> {
    pub(super) fn new(cpu: usize, slots: usize) -> Self {
        const { assert!(1 <= P::XOL_WAYS && P::XOL_WAYS <= P::HOME_CELLS) };
        Self {
            hints: [const { Word::new(0) }; MAX_HOME_CELLS],
            epochs: [const { Word::new(0) }; MAX_HOME_CELLS],
            hand: Word::new(0),
            ways: slots.min(P::XOL_WAYS),
            cpu,
        }
    }

    /// Takes a free way that seems to hold the bytes of `hint`.
    #[inline(always)]
    pub(super) fn take_match<'a>(&self, stride: Stride<'a, P>, hint: u64) -> Option<Loan<'a, P>> {
        for way in 0..P::XOL_WAYS {
            if self.hints[way].load(Relaxed) == hint
                && let Some(loan) = stride.take_cell(way)
            {
                return Some(loan);
            }
        }
        None
    }

    /// Takes a free way with unknown content, or else evicts, giving reused ways a second chance.
    #[inline(always)]
    pub(super) fn take_victim<'a>(
        &self,
        stride: Stride<'a, P>,
        epoch: u64,
        was_reused: impl Fn(usize) -> bool,
    ) -> Option<Loan<'a, P>> {
        for (way, written) in self.epochs.iter().enumerate().take(self.ways) {
            if written.load(Relaxed) != epoch
                && let Some(loan) = stride.take_cell(way)
            {
                P::reached("xol: unknown");
                return Some(loan);
            }
        }
        let mut next = self.hand.load(Relaxed) as usize;
        for _ in 0..self.ways {
            let way = next % MAX_HOME_CELLS;
            next = if way + 1 < self.ways { way + 1 } else { 0 };
            if !was_reused(way)
                && let Some(loan) = stride.take_cell(way)
            {
                self.hand.store(next as u64, Relaxed);
                P::reached("xol: evict");
                return Some(loan);
            }
        }
        None
    }

    /// Both are 0 for unknown content.
    #[inline]
    pub(super) fn note(&self, slot: usize, hint: u64, epoch: u64) {
        if slot < P::XOL_WAYS {
            self.hints[slot].store(hint, Relaxed);
            self.epochs[slot].store(epoch, Relaxed);
        }
    }
}

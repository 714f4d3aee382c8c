//! A few of one CPU's slots, and the choice among them.
//!
//! Everything here is a hint, read before the claim: a stale word costs a write at most.

use core::sync::atomic::Ordering::Relaxed;

use super::record::Record;
use super::sets::Held;
use crate::platform::{Platform, Word};
use crate::shards::{Cell, MAX_CELLS};

/// The wrap comes with the first invalidation. No epoch is 0.
pub(super) const FIRST_EPOCH: u64 = 2u64.wrapping_neg();
pub(super) const EPOCH_STEP: u64 = 4;

/// A set's records and cells. A record names its cell too, but going that way would make one cache
/// miss wait for another.
pub(super) struct Ways<'a, P> {
    pub(super) records: &'a [Record<P>],
    pub(super) cells: &'a [Cell<P>],
}

/// A word of each kind for each *way*: a slot that has a cell.
#[repr(C)]
pub(super) struct Directory<P> {
    /// The hash of what the way holds, or 0.
    hints: [Word<P>; MAX_CELLS],
    /// The epoch of that content, or 0.
    epochs: [Word<P>; MAX_CELLS],
    /// Where the next eviction starts to look.
    hand: Word<P>,
    ways: usize,
    pub(super) cpu: usize,
}

impl<P: Platform> Directory<P> {
    pub(super) fn new(cpu: usize, slots: usize) -> Self {
        const { assert!(1 <= P::XOL_WAYS && P::XOL_WAYS <= P::HOME_CELLS) };
        Self {
            hints: [const { Word::new(0) }; MAX_CELLS],
            epochs: [const { Word::new(0) }; MAX_CELLS],
            hand: Word::new(0),
            ways: slots.min(P::XOL_WAYS),
            cpu,
        }
    }

    /// Takes a free way that seems to hold the bytes of `hint`.
    #[inline(always)]
    pub(super) fn take_match<'a>(&self, ways: &Ways<'a, P>, hint: u64) -> Option<Held<'a, P>> {
        for way in 0..P::XOL_WAYS {
            if self.hints[way].load(Relaxed) == hint
                && let Some(held) = self.take(ways, way)
            {
                return Some(held);
            }
        }
        None
    }

    /// Takes a free way with unknown content, or else evicts, giving reused ways a second chance.
    #[inline(always)]
    pub(super) fn take_victim<'a>(&self, ways: &Ways<'a, P>, epoch: u64) -> Option<Held<'a, P>> {
        for (way, written) in self.epochs.iter().enumerate().take(self.ways) {
            if written.load(Relaxed) != epoch
                && let Some(held) = self.take(ways, way)
            {
                P::reached("xol: unknown");
                return Some(held);
            }
        }
        let mut next = self.hand.load(Relaxed) as usize;
        for _ in 0..self.ways {
            let way = next;
            next = if way + 1 < self.ways { way + 1 } else { 0 };
            if !ways.records.get(way)?.clear_referenced()
                && let Some(held) = self.take(ways, way)
            {
                self.hand.store(next as u64, Relaxed);
                P::reached("xol: evict");
                return Some(held);
            }
        }
        None
    }

    /// One try at this way.
    #[inline(always)]
    fn take<'a>(&self, ways: &Ways<'a, P>, way: usize) -> Option<Held<'a, P>> {
        let record = ways.records.get(way).filter(|_| way < self.ways)?;
        Some((record, ways.cells.get(way)?.take()?))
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

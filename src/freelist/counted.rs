//! The word that cells, heads and links are made of.

/// A 40-bit count above a 24-bit slot. Slot 0 has a home cell, so here it means "none".
///
/// | word | count | slot |
/// |---|---|---|
/// | cell | gets and puts: even while the object is free | none |
/// | head | pops | the top of the stack |
/// | link | the objects from here down | the next one down |
#[derive(Clone, Copy)]
pub(super) struct Counted(pub(super) u64);

impl Counted {
    const SLOT_BITS: u32 = 24;
    /// A cell whose object is not added yet: the wrap comes with its first put.
    pub(super) const FIRST_CELL: Self = Self::new(3u64.wrapping_neg(), 0);
    /// An empty stack: the wrap comes with its first pop.
    pub(super) const FIRST_HEAD: Self = Self::new(1u64.wrapping_neg(), 0);

    #[inline(always)]
    pub(super) const fn new(count: u64, slot: usize) -> Self {
        Self(count << Self::SLOT_BITS | slot as u64)
    }

    #[inline(always)]
    pub(super) const fn count(self) -> u64 {
        self.0 >> Self::SLOT_BITS
    }

    #[inline(always)]
    pub(super) const fn slot(self) -> usize {
        (self.0 & ((1 << Self::SLOT_BITS) - 1)) as usize
    }

    #[inline(always)]
    pub(super) const fn bumped(self) -> Self {
        Self(self.0.wrapping_add(1 << Self::SLOT_BITS))
    }

    #[inline(always)]
    pub(super) const fn is_even(self) -> bool {
        self.count() & 1 == 0
    }
}

//! One CPU's share of the indices: a few cells, and two stacks for the rest.

use crossbeam_utils::CachePadded;

use super::cell::Cell;
use super::loan::Loan;
use super::reserve::Policy;
use super::route::{Route, Stack};
use super::stack::{Head, Link, Links};
use super::tagged::Tagged;
use crate::platform::{Platform, Word};

/// The most that `Platform::HOME_CELLS` may be.
pub(super) const MAX_CELLS: usize = 8;

/// Invariant (unused): while one of the first `HOME_CELLS` cells is unused, so is every later
/// cell, and so are the stacks. A scan stops there.
#[repr(C)]
pub(crate) struct Shard<P> {
    pub(super) shared: CachePadded<Shared<P>>,
    pub(super) local: CachePadded<Local<P>>,
}

/// What any CPU may scan. The cells keep the heads apart, where lines are 64 bytes.
#[repr(C)]
pub(super) struct Shared<P> {
    pub(super) first: Head<P>,
    /// `HOME_CELLS` of them, and then the *spare*. Only a refill uses that, so objects that are
    /// taken early and kept do not hold every cell.
    pub(super) cells: [Cell<P>; MAX_CELLS + 1],
    pub(super) second: Head<P>,
    pub(super) policy: Policy<P>,
}

/// What the shard's own CPU writes, off the lines that the others scan.
pub(super) struct Local<P> {
    pub(super) route: Word<P>,
    pub(super) number: usize,
    pub(super) next_victim: Word<P>,
    /// The sum of all the shards' counts, as of this CPU's last miss.
    pub(super) last_miss: Word<P>,
    pub(super) misses: Word<P>,
}

impl<P: Platform> Shard<P> {
    /// The shard at position `number`, with no indices.
    pub(crate) const fn new(number: usize) -> Self {
        Self::full(number, 0, &mut [])
    }

    /// The same, with an index free for each of `links`, which are those from `first` on.
    pub(crate) const fn full(number: usize, first: usize, links: &mut [Link<P>]) -> Self {
        const { assert!(1 <= P::HOME_CELLS && P::HOME_CELLS <= MAX_CELLS) };
        let mut cells = [const { Cell::new(Tagged::NEW_CELL) }; MAX_CELLS + 1];
        let mut head = Tagged::NEW_HEAD;
        let mut at = 0;
        while at < links.len() {
            if at < P::HOME_CELLS {
                cells[at] = Cell::new(Tagged::NEW_CELL.naming(first + at));
            } else {
                links[at] = Link::in_order(first + at, at + 1 - P::HOME_CELLS);
                head = head.naming(first + at);
            }
            at += 1;
        }
        Self {
            shared: CachePadded::new(Shared {
                first: Head::new(head),
                cells,
                second: Head::new(Tagged::NEW_HEAD),
                policy: Policy::new(),
            }),
            local: CachePadded::new(Local {
                route: Word::new(Route::to_cell(0).0),
                number,
                // Starting at the next CPU spreads the thieves out.
                next_victim: Word::new(number as u64 + 1),
                // No sum has low bits.
                last_miss: Word::new(1),
                misses: Word::new(0),
            }),
        }
    }

    /// The cells that adopted indices fill, in order.
    #[inline(always)]
    pub(super) fn cells(&self) -> &[Cell<P>] {
        &self.shared.cells[..P::HOME_CELLS]
    }

    #[inline(always)]
    pub(super) fn cells_and_spare(&self) -> &[Cell<P>] {
        &self.shared.cells[..P::HOME_CELLS + 1]
    }

    #[inline(always)]
    pub(super) fn head(&self, stack: Stack) -> &Head<P> {
        match stack {
            Stack::First => &self.shared.first,
            Stack::Second => &self.shared.second,
        }
    }

    /// Makes this shard the home of `index`, and lends it: an add is a put of that loan.
    ///
    /// # Safety
    ///
    /// The index has a link, and is in no word and no loan.
    #[inline]
    pub(crate) unsafe fn adopt(&self, index: usize) -> Loan<'_, P> {
        let cell = self.cells().iter().find_map(|cell| cell.adopt(index));
        cell.unwrap_or(Loan::of_stack(self, index))
    }

    pub(super) fn free_estimate(&self, links: Links<'_, P>) -> usize {
        let cells = self.cells_and_spare().iter();
        let free = cells.filter(|cell| cell.read().is_free()).count();
        free + self.shared.first.depth(links) + self.shared.second.depth(links)
    }
}

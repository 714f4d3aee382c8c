//! How many owners use at least 1, 2, ... N slots.
//!
//! The levels are cumulative, so an owner that stays at or above a level never leaves it, and a
//! scan cannot miss it. Each level counts entries and exits apart, so that a reader can tell, in
//! one pass, that it was empty in two histograms at the same instant.

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Builder, MAX_SLOTS};
use crate::Error;
use crate::platform::{Native, Platform, Word};

/// Level `k` holds the owners that use more than `k` slots.
pub(super) struct Level<P> {
    entered: Word<P>,
    left: Word<P>,
}

impl<P: Platform> Level<P> {
    /// Just before the wrap.
    pub(super) const fn new() -> Self {
        Self {
            entered: Word::new(u64::MAX),
            left: Word::new(u64::MAX),
        }
    }

    fn exits(&self) -> u64 {
        // ORDER exit: acquires the additions in `shift`, so each entry before these exits is seen.
        self.left.load(Acquire)
    }
}

/// Moves an owner, one level at a time.
#[inline]
pub(super) fn shift<P: Platform>(levels: &[Level<P>], from: usize, to: usize) {
    for level in &levels[from.min(to)..to] {
        level.entered.fetch_add(1, Relaxed);
    }
    for level in levels[to..from.max(to)].iter().rev() {
        // ORDER exit: whoever sees this owner go also sees those that came before it went.
        level.left.fetch_add(1, Release);
    }
}

/// The highest count in any of the histograms. All exits from a level are read before any entry,
/// so if they agree, the level was empty everywhere in between.
pub(super) fn highest<P: Platform, const N: usize>(histograms: [&[Level<P>]; N]) -> usize {
    let occupied = |&level: &usize| {
        let levels = || histograms.iter().filter_map(|levels| levels.get(level));
        let left = levels().map(Level::exits).fold(0, u64::wrapping_add);
        let entered = levels().map(|level| level.entered.load(Relaxed));
        entered.fold(0, u64::wrapping_add) != left
    };
    let levels = histograms.iter().map(|levels| levels.len()).max();
    let top = (0..levels.unwrap_or(0)).rev().find(occupied);
    top.map_or(0, |level| level + 1)
}

/// Counts how many owners use 1, 2, ... N slots, so that the maximum costs O(N).
///
/// Every call is wait-free, and works in any context. A maximum is never less than the lowest true
/// one during its call, nor more than the highest.
///
/// ```
/// let histogram = kslots::breakpoint::SlotHistogram::new(4)?;
/// let (mut first, mut second) = (histogram.owner(), histogram.owner());
/// first.move_to(3)?;
/// second.move_to(1)?;
/// assert_eq!(histogram.max(), 3);
/// drop(first);
/// assert_eq!(histogram.max(), 1);
/// # Ok::<(), kslots::Error>(())
/// ```
pub struct SlotHistogram<P: Platform = Native> {
    slots: usize,
    levels: [Level<P>; MAX_SLOTS],
}

impl SlotHistogram {
    /// A histogram of the counts 0 to `slots`.
    ///
    /// # Errors
    ///
    /// If `slots` is past [`MAX_SLOTS`].
    pub fn new(slots: usize) -> Result<Self, Error> {
        Builder::new().build_histogram(slots)
    }
}

impl<P: Platform> SlotHistogram<P> {
    pub(super) fn build(slots: usize) -> Result<Self, Error> {
        Ok(Self {
            slots: Error::check_range("slot count", slots, 0, MAX_SLOTS)?,
            levels: [const { Level::new() }; MAX_SLOTS],
        })
    }

    fn levels(&self) -> &[Level<P>] {
        &self.levels[..self.slots]
    }

    /// The highest count that an owner may have.
    #[must_use]
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// A new owner, at 0.
    pub fn owner(&self) -> Owner<'_, P> {
        Owner {
            histogram: self,
            count: 0,
        }
    }

    /// The highest count of any owner.
    #[must_use]
    pub fn max(&self) -> usize {
        highest([self.levels()])
    }

    /// The highest count of any owner here or in `other`, which may be of another size.
    ///
    /// Unlike the greater of two calls of [`max`](Self::max), it cannot miss a count that enters
    /// one histogram and then leaves the other.
    #[must_use]
    pub fn max_with(&self, other: &Self) -> usize {
        highest([self.levels(), other.levels()])
    }
}

impl<P: Platform> fmt::Debug for SlotHistogram<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlotHistogram")
            .field("slots", &self.slots)
            .field("max", &self.max())
            .finish()
    }
}

/// One owner's place in a [`SlotHistogram`]. Dropping it moves it to 0.
#[must_use]
pub struct Owner<'a, P: Platform = Native> {
    histogram: &'a SlotHistogram<P>,
    count: usize,
}

impl<P: Platform> Owner<'_, P> {
    /// How many slots it uses.
    #[must_use]
    pub fn count(&self) -> usize {
        self.count
    }

    /// Changes its count, with one atomic addition for each level crossed.
    ///
    /// # Errors
    ///
    /// If `count` is past the histogram's slots. The owner stays where it was.
    pub fn move_to(&mut self, count: usize) -> Result<(), Error> {
        Error::check_range("slot count", count, 0, self.histogram.slots)?;
        shift(self.histogram.levels(), self.count, count);
        self.count = count;
        Ok(())
    }
}

impl<P: Platform> Drop for Owner<'_, P> {
    fn drop(&mut self) {
        shift(self.histogram.levels(), self.count, 0);
    }
}

impl<P: Platform> fmt::Debug for Owner<'_, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Owner").field("count", &self.count).finish()
    }
}

//! Positions in a ring, and what all the buffers of a recorder share.

use super::Mode;

/// A lap and the index of a granule, in the top 48 bits of a word. It wraps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position(pub(super) u64);

impl Position {
    pub(super) const SHIFT: u32 = 16;

    /// The position in a word that keeps something else below it.
    #[inline(always)]
    pub(super) fn of(word: u64) -> Self {
        Self(word >> Self::SHIFT << Self::SHIFT)
    }

    #[inline(always)]
    pub(super) fn is_before(self, other: Self) -> bool {
        (self.0.wrapping_sub(other.0) as i64) < 0
    }
}

/// Sizes are in granules, unless they are called lengths.
pub(super) struct Shape {
    /// What a buffer holds.
    pub(super) capacity: u64,
    /// What its ring has. The rest lets a writer overwrite many records at a time.
    pub(super) ring: u64,
    /// One less than the numbers in a lap: a power of two, of which at most half name a granule.
    mask: u64,
    pub(super) max_len: usize,
    pub(super) mode: Mode,
    /// Whether a head may be reserved.
    pub(super) reserves: bool,
}

impl Shape {
    const MOST_SPARE: u64 = 256;

    pub(super) fn new(capacity: u64, max_len: usize, mode: Mode, reserves: bool) -> Self {
        let ring = match mode {
            Mode::DropNewest => capacity,
            Mode::OverwriteOldest => capacity + Self::MOST_SPARE.min(capacity / 8),
        };
        Self {
            capacity,
            ring,
            mask: 2 * ring.next_power_of_two() - 1,
            max_len,
            mode,
            reserves,
        }
    }

    #[inline(always)]
    pub(super) fn overwrites(&self) -> bool {
        self.mode == Mode::OverwriteOldest
    }

    /// The last granule before positions wrap.
    pub(super) fn first(&self) -> Position {
        Position((!self.mask | (self.ring - 1)) << Position::SHIFT)
    }

    /// It is below `ring`.
    #[inline(always)]
    pub(super) fn index(&self, position: Position) -> u64 {
        position.0 >> Position::SHIFT & self.mask
    }

    /// `size` is at most `ring`.
    #[inline(always)]
    pub(super) fn advance(&self, from: Position, mut size: u64) -> Position {
        if self.index(from) + size >= self.ring {
            crate::platform::cold_path();
            size += self.mask + 1 - self.ring;
        }
        Position(from.0.wrapping_add(size << Position::SHIFT))
    }

    /// It is negative if `to` is the earlier.
    #[inline]
    pub(super) fn distance(&self, from: Position, to: Position) -> i64 {
        let numbers = to.0.wrapping_sub(from.0) as i64 >> Position::SHIFT;
        let laps = (numbers + self.index(from) as i64) >> self.mask.trailing_ones();
        numbers - laps * (self.mask + 1 - self.ring) as i64
    }
}

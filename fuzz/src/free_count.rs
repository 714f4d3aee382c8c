//! "Empty is true", for calls that nest: a call may find too few only if, at some instant in it,
//! the rest were all out or claimed by unfinished calls.

use std::cell::Cell;

pub struct FreeCount {
    /// What has surely been given, less what has been or may have been taken.
    level: Cell<isize>,
    /// The lowest level in the innermost call.
    lowest: Cell<isize>,
}

impl FreeCount {
    pub fn new(level: usize) -> Self {
        Self {
            level: Cell::new(level as isize),
            lowest: Cell::new(0),
        }
    }

    /// Follows a call that has given one.
    pub fn give(&self) {
        self.level.update(|level| level + 1);
    }

    /// Runs a call that asks for `wanted`, and returns how many it got.
    pub fn take(&self, wanted: usize, call: impl FnOnce() -> usize) {
        self.level.update(|level| level - wanted as isize);
        let outer = self.lowest.replace(self.level.get());
        let short = (wanted - call()) as isize;
        let left = self.lowest.get() + short;
        assert!(
            short == 0 || left <= 0,
            "refused with {left} free throughout"
        );
        self.level.update(|level| level + short);
        self.lowest.set(outer.min(left));
    }
}

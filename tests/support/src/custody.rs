//! An object that notices a second holder.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Its accesses are relaxed, so only the structure under test orders one holder after another.
#[derive(Debug, Default)]
pub struct Custody {
    held: AtomicBool,
    uses: AtomicU64,
}

impl Custody {
    /// Begins a use. Two holders either trip the flag or lose a count.
    #[track_caller]
    pub fn enter(&self) {
        assert!(!self.held.swap(true, Relaxed), "an object has two holders");
        self.uses.store(self.uses.load(Relaxed) + 1, Relaxed);
    }

    #[track_caller]
    pub fn leave(&self) {
        assert!(self.held.swap(false, Relaxed), "an object had two holders");
    }

    pub fn uses(&self) -> u64 {
        self.uses.load(Relaxed)
    }
}

//! Values that count their drops.

use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};

/// Makes [`Tracked`] values, and knows how often each was dropped.
#[derive(Debug, Default)]
pub struct Drops {
    counts: RefCell<Vec<u32>>,
    panics_at: Cell<Option<usize>>,
}

/// A value numbered in the order of making.
#[derive(Debug)]
pub struct Tracked<'a> {
    pub id: usize,
    drops: &'a Drops,
}

impl Drops {
    /// The destructor of value `id` will panic, once.
    pub fn panicking_at(id: usize) -> Self {
        Self {
            panics_at: Cell::new(Some(id)),
            ..Self::default()
        }
    }

    pub fn make(&self) -> Tracked<'_> {
        let mut counts = self.counts.borrow_mut();
        counts.push(0);
        Tracked {
            id: counts.len() - 1,
            drops: self,
        }
    }

    /// How often each value has been dropped.
    pub fn counts(&self) -> Vec<u32> {
        self.counts.borrow().clone()
    }
}

impl Drop for Tracked<'_> {
    fn drop(&mut self) {
        self.drops.counts.borrow_mut()[self.id] += 1;
        if self.drops.panics_at.get() == Some(self.id) {
            self.drops.panics_at.set(None);
            planned_panic();
        }
    }
}

struct Planned;

/// Unwinds without the panic hook, which prints and keeps memory.
pub fn planned_panic() -> ! {
    panic::resume_unwind(Box::new(Planned))
}

/// Fails unless `body` ends in a [`planned_panic`].
#[track_caller]
pub fn expect_planned_panic(body: impl FnOnce()) {
    let payload = panic::catch_unwind(AssertUnwindSafe(body)).expect_err("the panic was lost");
    assert!(payload.is::<Planned>(), "another panic came first");
}

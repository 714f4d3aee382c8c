//! Vector clocks.

use crate::data::program::MAX_THREADS;

/// For each thread, how many of its steps are included.
#[derive(Clone, Copy, Default)]
pub(super) struct Clock(pub(super) [u32; MAX_THREADS]);

/// One step of one thread. They count from 1.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    pub(super) thread: usize,
    pub(super) step: u32,
}

impl Clock {
    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        (self.0.iter_mut().zip(&other.0)).for_each(|(own, &other)| *own = other.max(*own));
    }

    #[inline]
    pub(super) fn includes(&self, epoch: Epoch) -> bool {
        self.0[epoch.thread] >= epoch.step
    }
}

//! The limit, which spares a writer looking at the tail. The C's needs no barriers, since its writers
//! share one CPU.

use core::sync::atomic::Ordering::{Acquire, Release};

use super::buffer::Buffer;
use super::record::Record;
use super::shape::Position;
use crate::platform::Platform;

impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    /// From the head up to this position, the ring is free. An old value is still true.
    #[inline(always)]
    pub(super) fn limit(self) -> Position {
        // ORDER limit: acquires `reuse` at second hand.
        Position(self.header.writer.limit.load(Acquire))
    }

    pub(super) fn set_limit(self, limit: Position) {
        // ORDER limit: releases what `reuse` and `describe` have acquired.
        self.header.writer.limit.store(limit.0, Release);
    }
}

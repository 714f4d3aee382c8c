//! The tail, which the reader moves; and so do writers, when they overwrite.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::buffer::Buffer;
use super::record::Record;
use super::shape::Position;
use super::words::Tail;
use crate::platform::Platform;

impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    #[inline(always)]
    pub(super) fn tail(self) -> Tail {
        // ORDER reuse: the records before the tail are done with, and its holes are marked.
        Tail(self.header.reader.tail.load(Acquire))
    }

    /// False if a writer has moved it from `old`.
    #[inline(always)]
    pub(super) fn move_tail(self, old: Tail, new: Tail) -> bool {
        let tail = &self.header.reader.tail;
        if self.shape().overwrites() {
            // ORDER reuse: releases the marks on holes, the head that was seen, and the count.
            return tail.compare_exchange(old.0, new.0, Release).is_ok();
        }
        // ORDER reuse: the record is read before the next lap writes over it.
        tail.store(new.0, Release);
        true
    }

    /// The count of overwritten records as it is stored, and as of `tail`; unless that has moved.
    #[inline(always)]
    pub(super) fn overwritten(self, tail: Tail) -> Option<(u64, u64)> {
        // ORDER count: if the count is of a later tail, the next load shows that.
        let stored = self.header.reader.overwritten.load(Acquire);
        let is_current = self.header.reader.tail.load(Relaxed) == tail.0;
        is_current.then(|| (stored, tail.overwritten(stored)))
    }

    /// Tries to move `tail` on by `size` or more, and counts the records there as overwritten. That
    /// is not past the last head that the caller loaded, after `tail`.
    ///
    /// The count moves in the same step, so a caller that stalls loses track of nothing.
    pub(super) fn retire(self, tail: Tail, size: u64) {
        P::reached("recorder: overwrite");
        let Some((stored, mut count)) = self.overwritten(tail) else {
            return;
        };
        if stored != count {
            // ORDER count: releases the tail that it is of. Whoever got here first stored no less.
            _ = (self.header.reader.overwritten).compare_exchange(stored, count, Release);
        }
        let (shape, has_descriptors) = (self.shape(), self.has_descriptors());
        let size = size.min(shape.ring);
        let (mut position, goal) = (tail.position(), shape.advance(tail.position(), size));
        if T::FIXED.is_some() && !has_descriptors {
            (position, count) = (goal, count.wrapping_add(size));
        }
        while position.is_before(goal) {
            let size = has_descriptors.then(|| self.step_over(position)).flatten();
            count = count.wrapping_add(size.is_none().into());
            position = shape.advance(position, size.unwrap_or_else(|| self.size_at(position)));
        }
        self.move_tail(tail, Tail::new(position, count));
    }

    fn size_at(self, position: Position) -> u64 {
        T::granules(T::FIXED.unwrap_or_else(|| self.len_in(self.load_prefix(position))))
    }
}

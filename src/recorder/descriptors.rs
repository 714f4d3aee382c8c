//! The records that were overtaken before they were finished, and the holes that they leave.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::buffer::Buffer;
use super::record::Record;
use super::shape::Position;
use super::words::{Descriptor, Head, Stage, State};
use crate::platform::{Platform, Word};

fn load<P: Platform>(word: &Word<P>) -> Descriptor {
    // ORDER describe: sees what its last writer had seen of the head and the tail, and what the
    // writer of a committed record or of a former hole put in the ring.
    Descriptor(word.load(Acquire))
}

fn replace<P: Platform>(word: &Word<P>, old: Descriptor, new: Descriptor) -> bool {
    // ORDER describe: releases all that to `load`.
    word.compare_exchange(old.0, new.0, Release).is_ok()
}

impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    /// If not, no position up to the last head or tail that the caller loaded has a descriptor.
    #[inline(always)]
    pub(super) fn has_descriptors(self) -> bool {
        // ORDER emptied: with no look at the descriptors, sees the last use of each former hole, and
        // the tail that had passed it.
        self.header.writer.described.load(Acquire) != 0
    }

    fn uncount(self) {
        // ORDER emptied: releases those to `has_descriptors`.
        self.header.writer.described.fetch_add(u64::MAX, Release);
    }

    /// Makes sure that what `head` has begun has, or has had, its descriptor.
    pub(super) fn describe(self, head: Head) {
        let (position, word) = (head.position(), self.descriptor(head.position(), 0));
        loop {
            let old = load(word);
            let is_past = || Position::of(self.header.writer.head.load(Relaxed)) != position;
            if old.describes(position) || is_past() {
                return;
            }
            let state = match (head.stage(), old.state()) {
                (Stage::Skipping, State::Hole) => State::Hole,
                (Stage::Skipping, _) => State::Padding,
                _ => State::Writing,
            };
            let is_new = old.state() == State::Empty;
            if is_new {
                self.header.writer.described.fetch_add(1, Relaxed);
            }
            if replace(word, old, Descriptor::new(position, head.size(), state)) {
                return;
            }
            if is_new {
                self.uncount();
            }
        }
    }

    /// Ends the caller's write at `position`, which has its descriptor. False if it has been stepped
    /// over, and must be written again.
    pub(super) fn finish(self, position: Position) -> bool {
        let word = self.descriptor(position, 0);
        loop {
            let old = load(word);
            let is_in_time = old.state() == State::Writing;
            let state = if is_in_time {
                State::Committed
            } else {
                State::Padding
            };
            if replace(word, old, old.with(state)) {
                return is_in_time;
            }
        }
    }

    /// For whoever moves the tail: the size to step over at `position`, unless a record is there.
    #[cold]
    pub(super) fn step_over(self, position: Position) -> Option<u64> {
        let word = self.descriptor(position, 0);
        loop {
            let found = Some(load(word)).filter(|found| found.describes(position))?;
            match found.state() {
                State::Committed => return None,
                State::Writing if !replace(word, found, found.with(State::Hole)) => continue,
                State::Writing => P::reached("recorder: stepped over"),
                _ => {}
            }
            return Some(found.size());
        }
    }

    /// The size of the padding at `position`, or 0.
    pub(super) fn padding_at(self, position: Position) -> u64 {
        let found = load(self.descriptor(position, 0));
        let is_padding = found.describes(position) && found.state() == State::Padding;
        if is_padding { found.size() } else { 0 }
    }

    /// The offset from `from` and the size of the first hole that starts within `offsets`. On the way
    /// it empties the descriptors that `tail` has left behind.
    pub(super) fn next_hole(
        self,
        from: Position,
        offsets: core::ops::Range<u64>,
        tail: Position,
    ) -> Option<(u64, u64)> {
        for offset in offsets {
            let word = self.descriptor(from, offset);
            let found = load(word);
            match found.state() {
                State::Hole => return Some((offset, found.size())),
                State::Committed | State::Padding
                    if found.position().is_before(tail)
                        && replace(word, found, found.with(State::Empty)) =>
                {
                    P::reached("recorder: descriptor emptied");
                    self.uncount();
                }
                _ => {}
            }
        }
        None
    }
}

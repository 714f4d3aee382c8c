//! The writer's side of one buffer.

use core::sync::atomic::Ordering::{Relaxed, Release};

use bytemuck::Pod;

use super::Full;
use super::buffer::Buffer;
use super::record::{Prefix, Record};
use super::shape::Position;
use super::words::{Head, Stage};
use crate::platform::{Platform, cold_path};

/// How often a record may be stepped over, and written again.
const REWRITES: u32 = 32;
/// How far ahead a writer looks for holes, unless its record is longer.
const LOOKAHEAD: u64 = 64;

enum Room {
    /// Look again.
    Later,
    /// For this claim at this head, though it is past the limit.
    Once,
    None,
}

impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    /// Writes what `make` returns, followed by `rest`.
    ///
    /// # Safety
    ///
    /// Together they have a length that the buffer's records may have.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn append<H: Pod>(
        self,
        mut make: impl FnMut() -> H,
        rest: &[u8],
    ) -> Result<(), Full> {
        let (shared, len) = (&self.header.writer, size_of::<H>() + rest.len());
        let (size, mut rewrites) = (T::granules(len), 0);
        loop {
            let head = self.head();
            let end = self.shape().advance(head.position(), size);
            if !head.is_ready() || self.limit().is_before(end) {
                match self.aside(move |this| this.make_room(head, size)) {
                    Room::Later => continue,
                    Room::None => return Err(self.aside(Self::count_drop)),
                    Room::Once => {}
                }
            }
            // Read between the head and its claim, both rise with the position.
            let (prefix, first) = (Prefix::new(shared.drops.load(Relaxed), len), make());
            let claimed = head.begin(Stage::Claimed, size);
            if !self.replace_head(head, claimed, false) {
                P::reached("recorder: claim lost");
                continue;
            }
            if self.shape().overwrites() {
                // ORDER torn: a reader that copies any of this record sees that the tail has moved.
                P::fence(Release);
            }
            // SAFETY: the claim is this writer's, and the caller vouches for the length.
            unsafe { self.put(head.position(), prefix, [bytemuck::bytes_of(&first), rest]) };
            if self.replace_head(claimed, self.committed(claimed, end), true)
                || self.aside(move |this| this.commit_late(head.position()))
            {
                self.notify(Some(end));
                return Ok(());
            }
            cold_path();
            P::reached("recorder: written again");
            rewrites += 1;
            if rewrites == REWRITES {
                return Err(self.aside(Self::count_drop));
            }
        }
    }

    /// Takes a head that is not ready one step on. False if the system refuses.
    fn settle(self, head: Head) -> bool {
        if P::reserves() && head.is_marked() {
            return self.revoke(head);
        }
        if head.stage() == Stage::Claimed {
            P::reached("recorder: overtaken");
            self.replace_head(head, head.overtaken(), false);
        } else {
            self.describe(head);
            let end = self.shape().advance(head.position(), head.size());
            self.replace_head(head, head.idle_at(end), true);
        }
        true
    }

    /// Commits a record that the head can no longer. False if it has been stepped over.
    fn commit_late(self, position: Position) -> bool {
        loop {
            let head = self.head();
            if head.position() != position {
                break;
            } else if !self.settle(head) {
                self.describe(head);
                break;
            }
        }
        self.finish(position)
    }

    /// Takes a step towards room for `size` granules at the head.
    fn make_room(self, head: Head, size: u64) -> Room {
        if !head.is_ready() {
            return if self.settle(head) {
                Room::Later
            } else {
                Room::None
            };
        }
        let (shape, position, tail) = (self.shape(), head.position(), self.tail());
        let Ok(used) = u64::try_from(shape.distance(tail.position(), position)) else {
            return Room::Later;
        };
        let (mut free, mut reach) = (shape.ring.saturating_sub(used), 0);
        if self.has_descriptors() {
            // Records that cannot be overwritten end a search; so does a whole lap.
            reach = match shape.overwrites() || used == 0 {
                true => shape.ring + size,
                false => (shape.ring + self.padding_at(tail.position())).saturating_sub(used),
            };
            let ahead = free.min(size.max(LOOKAHEAD));
            match self.next_hole(position, 0..ahead, tail.position()) {
                Some((offset, hole)) if offset < size => {
                    if !self.has_gap(position, offset + hole..reach, size, tail.position()) {
                        return Room::None;
                    }
                    P::reached("recorder: hole skipped");
                    let skipped = if offset == 0 { hole } else { offset };
                    self.replace_head(head, head.begin(Stage::Skipping, skipped), false);
                    return Room::Later;
                }
                Some((offset, _)) => free = offset,
                None => free = ahead,
            }
        }
        if free >= size {
            self.set_limit(shape.advance(position, free));
        } else if shape.overwrites() {
            self.retire(tail, used + size - shape.capacity);
        } else if reach >= size && used != shape.ring {
            // Padding at the tail is free too, but no record may start there: the reader still needs
            // its descriptor.
            P::reached("recorder: padding used");
            return Room::Once;
        } else {
            return Room::None;
        }
        Room::Later
    }

    /// Whether `size` granules with no hole lie within these offsets from `from`.
    fn has_gap(
        self,
        from: Position,
        mut offsets: core::ops::Range<u64>,
        size: u64,
        tail: Position,
    ) -> bool {
        while offsets.start + size <= offsets.end {
            match self.next_hole(from, offsets.start..offsets.start + size, tail) {
                Some((offset, hole)) => offsets.start = offset + hole,
                None => return true,
            }
        }
        false
    }

    pub(super) fn count_drop(self) -> Full {
        P::reached("recorder: drop");
        // ORDER drop: a reader that sees this drop sees the records before it.
        P::fence(Release);
        self.header.writer.drops.fetch_add(1, Relaxed);
        self.notify(None);
        Full
    }
}

//! The reader's side of one buffer.

use core::sync::atomic::Ordering::{Acquire, Relaxed};

use super::buffer::Buffer;
use super::cursor::Cursor;
use super::record::Record;
use super::seat::Ticket;
use super::shape::Position;
use crate::platform::{Platform, cold_path};

/// How often one read lets the writers overtake it before it gives up.
const CHASES: u32 = 32;

/// A buffer's only reader: it has entered the seat.
pub(super) struct Reader<'a, T: Record + ?Sized, P: Platform> {
    buffer: Buffer<'a, T, P>,
    ticket: &'a mut Ticket,
    cursor: Cursor,
}

impl<'a, T: Record + ?Sized, P: Platform> Reader<'a, T, P> {
    /// `None` if another drain has taken over. A drain's first reader `is_new`.
    #[inline(always)]
    pub(super) fn enter(
        buffer: Buffer<'a, T, P>,
        ticket: &'a mut Ticket,
        is_new: bool,
    ) -> Option<Self> {
        let mut cursor = buffer.header.reader.seat.enter(*ticket)?;
        if ticket.is_usurper() && !buffer.shape().overwrites() {
            // A reader that a fork cut short may have moved the tail, and not its cursor.
            cursor.tail = buffer.tail();
            cursor.look_again();
        } else if is_new && buffer.shape().overwrites() {
            cursor.look_again();
        }
        Some(Self {
            buffer,
            ticket,
            cursor,
        })
    }

    /// Loads the head. When overwriting, it leaves the tail no further behind than the capacity, and
    /// is false if writers have overtaken it.
    #[inline(always)]
    fn look(&mut self) -> bool {
        let (buffer, shape) = (self.buffer, self.buffer.shape());
        if shape.overwrites() && !self.catch_up() {
            return false;
        }
        self.cursor.head = buffer.head().position();
        self.cursor.has_descriptors = buffer.has_descriptors();
        if !shape.overwrites() {
            return true;
        }
        let used = shape.distance(self.cursor.tail.position(), self.cursor.head) as u64;
        if used <= shape.capacity {
            return true;
        }
        let (tail, excess) = (self.cursor.tail, used - shape.capacity);
        buffer.aside(move |buffer| buffer.retire(tail, excess));
        self.catch_up() && !self.cursor.head.is_before(self.cursor.tail.position())
    }

    /// Follows the tail, and counts the records overwritten. False if it moves meanwhile.
    #[inline(always)]
    fn catch_up(&mut self) -> bool {
        let tail = self.buffer.tail();
        if tail != self.cursor.tail {
            P::reached("recorder: lapped");
            let Some((_, count)) = self.buffer.overwritten(tail) else {
                return false;
            };
            self.cursor.lost += count.wrapping_sub(self.cursor.overwritten);
            (self.cursor.tail, self.cursor.overwritten) = (tail, count);
        }
        true
    }

    /// False if a writer has moved the tail first.
    #[inline(always)]
    fn pass(&mut self, size: u64) -> bool {
        let old = self.cursor.tail;
        let new = old.moved_to(self.buffer.shape().advance(old.position(), size));
        let has_moved = self.buffer.move_tail(old, new);
        if has_moved {
            self.cursor.tail = new;
        }
        has_moved
    }

    #[inline(always)]
    fn count_drops(&mut self, more: i64) {
        if more > 0 {
            cold_path();
            self.cursor.lost += more as u64;
            self.cursor.drops = self.cursor.drops.wrapping_add(more as u64);
        }
    }

    /// Counts the drops that no record follows, once every record before them is read.
    #[inline(always)]
    fn count_last(&mut self) {
        let shared = &self.buffer.header.writer;
        let more = shared.drops.load(Relaxed).wrapping_sub(self.cursor.drops);
        if more == 0 {
            return;
        }
        // ORDER drop: sees the records that came before these drops.
        P::fence(Acquire);
        if Position::of(shared.head.load(Relaxed)) == self.cursor.tail.position() {
            self.count_drops(more as i64);
        } else {
            P::reached("recorder: drops held back");
        }
    }

    /// Fetches the record at the tail, which is before the head. False if it was overwritten.
    #[inline(always)]
    fn fetch(&mut self) -> bool {
        let (buffer, tail) = (self.buffer, self.cursor.tail);
        // SAFETY: this is the only reader, and a view borrows it. The head, and the descriptor if
        // there is one, have shown that the record is committed.
        let prefix = unsafe { buffer.fetch(tail.position()) };
        if buffer.shape().overwrites() {
            // ORDER torn: if the copy has any of a later record, the tail shows it.
            P::fence(Acquire);
            if buffer.header.reader.tail.load(Relaxed) != tail.0 {
                P::reached("recorder: torn copy");
                return false;
            }
        }
        self.count_drops(prefix.drops_since(self.cursor.drops));
        self.cursor.front = Some(buffer.len_in(prefix) as u32);
        true
    }

    /// Finds the oldest finished record, and counts the losses before it. False if there is none.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> bool {
        let (mut chases, mut has_looked) = (0, false);
        while self.cursor.front.is_none() {
            let position = self.cursor.tail.position();
            let keeps_up = if position == self.cursor.head {
                cold_path();
                if core::mem::replace(&mut has_looked, true) {
                    self.count_last();
                    return false;
                }
                self.look()
            } else {
                match self
                    .cursor
                    .has_descriptors
                    .then(|| self.buffer.aside(move |buffer| buffer.step_over(position)))
                    .flatten()
                {
                    Some(size) => self.pass(size),
                    None => self.fetch(),
                }
            };
            if !keeps_up {
                self.cursor.look_again();
                (chases, has_looked) = (chases + 1, false);
                if chases == CHASES {
                    return false;
                }
            }
        }
        true
    }

    /// The record that `peek` has found.
    #[inline(always)]
    pub(super) fn front(&self) -> Option<&T> {
        let (position, len) = (self.cursor.tail.position(), self.cursor.front?);
        // SAFETY: the front was the last to be fetched, and the view borrows the reader.
        Some(unsafe { self.buffer.view(position, len as usize) })
    }

    /// Moves past that record.
    #[inline(always)]
    pub(super) fn consume(&mut self) {
        if let Some(len) = self.cursor.front.take()
            && !self.pass(T::granules(len as usize))
        {
            P::reached("recorder: overwritten once read");
            self.cursor.overwritten = self.cursor.overwritten.wrapping_add(1);
            self.cursor.look_again();
        }
    }

    /// The losses that `peek` has counted, and that have not been told.
    #[inline(always)]
    pub(super) fn lost(&self) -> u64 {
        self.cursor.lost
    }

    #[inline(always)]
    pub(super) fn tell_lost(&mut self) {
        self.cursor.lost = 0;
        (self.buffer.header.reader.told).store(self.cursor.drops, Relaxed);
    }
}

impl<T: Record + ?Sized, P: Platform> Drop for Reader<'_, T, P> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this has entered with the ticket, and ends here.
        unsafe {
            self.buffer
                .header
                .reader
                .seat
                .leave(self.ticket, self.cursor)
        };
    }
}

//! Draining one buffer.

use core::fmt;
use core::iter::FusedIterator;

use bytemuck::Pod;

use super::reader::Reader;
use crate::platform::{Native, Platform};

/// What a drain finds next in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<T> {
    /// A record.
    Record {
        /// Whose buffer it was in.
        cpu: usize,
        /// The record.
        record: T,
    },
    /// Records were dropped or overwritten, between this buffer's last record and its next.
    Lost {
        /// Whose buffer they were for.
        cpu: usize,
        /// How many: at least 1.
        count: u64,
    },
}

impl<T> Event<T> {
    /// The record, if this is one.
    pub fn record(self) -> Option<T> {
        match self {
            Self::Record { record, .. } => Some(record),
            Self::Lost { .. } => None,
        }
    }
}

/// The records and losses of one buffer, oldest first. Each step is wait-free.
///
/// It ends when the buffer is empty, or its oldest record is still being written. So that writers
/// cannot keep it going for ever, it also ends after one record more than the capacity, or if they
/// lap it 32 times running. Dropping it early loses nothing.
#[must_use = "a drain takes only what it yields"]
pub struct Drain<'a, T: Pod, P: Platform = Native> {
    cpu: usize,
    reader: Reader<'a, T, P>,
    /// What the reader's last `peek` gave, until it is consumed.
    front: Option<T>,
    /// How many more records this drain may fetch.
    budget: usize,
}

impl<'a, T: Pod, P: Platform> Drain<'a, T, P> {
    #[inline]
    pub(super) fn new(cpu: usize, reader: Reader<'a, T, P>) -> Self {
        Self {
            cpu,
            front: None,
            budget: reader.capacity() + 1,
            reader,
        }
    }

    /// The next record, which stays in the buffer.
    #[inline(always)]
    pub(super) fn fetch(&mut self) -> Option<&T> {
        if self.front.is_none() && self.budget > 0 {
            self.front = self.reader.peek();
            self.budget = self.front.as_ref().map_or(0, |_| self.budget - 1);
        }
        self.front.as_ref()
    }
}

impl<T: Pod, P: Platform> Iterator for Drain<'_, T, P> {
    type Item = Event<T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Event<T>> {
        self.fetch();
        let (cpu, count) = (self.cpu, self.reader.take_lost());
        if count > 0 {
            return Some(Event::Lost { cpu, count });
        }
        let record = self.front.take()?;
        // SAFETY: `front` held the last record peeked, and does no longer.
        unsafe { self.reader.consume() };
        Some(Event::Record { cpu, record })
    }
}

impl<T: Pod, P: Platform> FusedIterator for Drain<'_, T, P> {}

impl<T: Pod, P: Platform> fmt::Debug for Drain<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drain")
            .field("cpu", &self.cpu)
            .finish_non_exhaustive()
    }
}

//! Draining one buffer.

use core::fmt;
use core::iter::FusedIterator;

use bytemuck::Pod;

use super::buffer::Buffers;
use super::reader::Reader;
use super::record::Record;
use super::seat::Ticket;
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

impl<T: Copy> Event<&T> {
    /// The same event, with a copy of its record.
    #[inline(always)]
    #[must_use]
    pub fn copied(self) -> Event<T> {
        match self {
            Self::Record { cpu, record } => Event::Record {
                cpu,
                record: *record,
            },
            Self::Lost { cpu, count } => Event::Lost { cpu, count },
        }
    }
}

/// The finished records and the losses of one buffer, oldest first. Each step is wait-free.
///
/// It is an iterator, if its records have one size. [`try_visit`](Self::try_visit) lends each record
/// in place. That, and `for_each`, cost less for a record than `next` does.
///
/// It ends when the buffer is empty. So that writers cannot keep it going for ever, it also ends
/// after one record more than the buffer can hold, or if they overtake it 32 times running. And it
/// ends if it stays idle for [`PATIENCE`](super::PATIENCE) while another drain waits. Ending or
/// dropping it early loses nothing.
#[must_use = "a drain takes only what it yields"]
pub struct Drain<'a, T: Record + ?Sized, P: Platform = Native> {
    buffers: &'a Buffers<T, P>,
    cpu: usize,
    ticket: Ticket,
    is_new: bool,
    /// How many more records this drain may take.
    budget: u64,
}

/// One call on a drain.
pub(super) struct Turn<'a, T: Record + ?Sized, P: Platform> {
    reader: Reader<'a, T, P>,
    cpu: usize,
    budget: &'a mut u64,
}

impl<T: Record + ?Sized, P: Platform> Turn<'_, T, P> {
    /// The next record, which stays in the buffer.
    #[inline(always)]
    pub(super) fn front(&mut self) -> Option<&T> {
        if *self.budget > 0 && !self.reader.peek() {
            *self.budget = 0;
        }
        self.reader.front()
    }

    /// Shows the next event, and takes it if `visit` succeeds. `None` at the end.
    #[inline(always)]
    pub(super) fn step<R, E>(
        &mut self,
        visit: impl FnOnce(Event<&T>) -> Result<R, E>,
    ) -> Option<Result<R, E>> {
        self.front();
        let (cpu, count) = (self.cpu, self.reader.lost());
        let event = match count {
            0 => Event::Record {
                cpu,
                record: self.reader.front()?,
            },
            _ => Event::Lost { cpu, count },
        };
        let result = visit(event);
        match (&result, count) {
            (Ok(_), 0) => {
                self.reader.consume();
                *self.budget -= 1;
            }
            (Ok(_), _) => self.reader.tell_lost(),
            (Err(_), _) => {}
        }
        Some(result)
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<Event<T>>
    where
        T: Pod,
    {
        // Not by `step`, whose results would each copy the record in a debug build.
        self.front();
        let (cpu, count) = (self.cpu, self.reader.lost());
        if count > 0 {
            self.reader.tell_lost();
            return Some(Event::Lost { cpu, count });
        }
        let record = *self.reader.front()?;
        self.reader.consume();
        *self.budget -= 1;
        Some(Event::Record { cpu, record })
    }
}

impl<'a, T: Record + ?Sized, P: Platform> Drain<'a, T, P> {
    /// The caller has taken the seat of `cpu`, which is below the count.
    #[inline]
    pub(super) fn new(buffers: &'a Buffers<T, P>, cpu: usize, ticket: Ticket) -> Self {
        Self {
            buffers,
            cpu,
            ticket,
            is_new: true,
            budget: buffers.shape.capacity + 1,
        }
    }

    /// `None` if another drain has taken over.
    #[inline(always)]
    pub(super) fn turn(&mut self) -> Option<Turn<'_, T, P>> {
        let (buffer, is_new) = (
            self.buffers.for_cpu(self.cpu),
            core::mem::take(&mut self.is_new),
        );
        Some(Turn {
            reader: Reader::enter(buffer, &mut self.ticket, is_new)?,
            cpu: self.cpu,
            budget: &mut self.budget,
        })
    }

    /// Lends each event to `visit`, and takes it only if that succeeds.
    ///
    /// ```
    /// let recorder = kslots::recorder::Builder::new().cpus(1).build_bytes(4096)?;
    /// recorder.try_write_parts((), b"kept")?;
    /// assert!(recorder.drain_on(0).try_visit(|_| Err("the disk is full")).is_err());
    ///
    /// let mut file = Vec::new();
    /// recorder.drain_on(0).try_visit(|event| {
    ///     std::io::Write::write_all(&mut file, event.record().unwrap_or(b"(lost)"))
    /// })?;
    /// assert_eq!(file, b"kept");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The first of `visit`. That event comes again next time, as it does after a panic; when
    /// overwriting, it may be lost by then.
    #[inline]
    pub fn try_visit<E>(
        &mut self,
        mut visit: impl FnMut(Event<&T>) -> Result<(), E>,
    ) -> Result<(), E> {
        if let Some(mut turn) = self.turn() {
            while turn.step(&mut visit).transpose()?.is_some() {}
        }
        Ok(())
    }
}

impl<T: Pod, P: Platform> Iterator for Drain<'_, T, P> {
    type Item = Event<T>;

    #[inline]
    fn next(&mut self) -> Option<Event<T>> {
        self.turn()?.next()
    }

    #[inline]
    fn fold<B, F: FnMut(B, Event<T>) -> B>(mut self, mut all: B, mut add: F) -> B {
        if let Some(mut turn) = self.turn() {
            while let Some(event) = turn.next() {
                all = add(all, event);
            }
        }
        all
    }
}

impl<T: Pod, P: Platform> FusedIterator for Drain<'_, T, P> {}

impl<T: Record + ?Sized, P: Platform> Drop for Drain<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        let buffer = self.buffers.for_cpu(self.cpu);
        buffer.header.reader.seat.give_up(self.ticket);
    }
}

impl<T: Record + ?Sized, P: Platform> fmt::Debug for Drain<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drain")
            .field("cpu", &self.cpu)
            .finish_non_exhaustive()
    }
}

//! Draining all the buffers in the order of time.

use alloc::collections::binary_heap::{BinaryHeap, PeekMut};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::fmt;
use core::iter::FusedIterator;

use bytemuck::Pod;

use super::{Drain, Event, Recorder};
use crate::Error;
use crate::platform::{Native, Platform};

/// The records of all CPUs, earliest first, with each loss just before its CPU's next record.
///
/// Each CPU's order is kept, so the result is sorted if each buffer is: see
/// [`Recorder::try_write_with`]. Equal times go by CPU number. A CPU leaves the merge when its
/// [`Drain`] would end, and tells its last losses then. A record costs O(log CPUs). Dropping the
/// merge early loses nothing.
#[must_use = "a drain takes only what it yields"]
pub struct Merged<'a, T: Pod, F, P: Platform = Native> {
    drains: Vec<Drain<'a, T, P>>,
    /// How many of the drains have been started.
    started: usize,
    /// The time and the CPU of each drain's next record.
    fronts: BinaryHeap<Reverse<(u64, usize)>>,
    /// Whether the record on top of the heap has been taken.
    taken: bool,
    time: F,
    last: u64,
}

fn with_room<T>(len: usize) -> Result<Vec<T>, Error> {
    let (mut items, bytes) = (Vec::new(), len * size_of::<T>());
    let reserved = items.try_reserve_exact(len);
    reserved.or(Err(Error::OutOfMemory { bytes }))?;
    Ok(items)
}

impl<'a, T: Pod, F: FnMut(&T) -> u64, P: Platform> Merged<'a, T, F, P> {
    pub(super) fn new(recorder: &'a Recorder<T, P>, time: F) -> Result<Self, Error> {
        let cpus = recorder.cpus();
        let (mut drains, fronts) = (with_room(cpus)?, with_room(cpus)?.into());
        // Always in this order, so that two merges cannot deadlock.
        drains.extend((0..cpus).map(|cpu| recorder.drain_on(cpu)));
        Ok(Self {
            drains,
            started: 0,
            fronts,
            taken: false,
            time,
            last: u64::MAX,
        })
    }

    /// Ends the merge at the first record that is later than `last`, which stays in its buffer.
    ///
    /// While writers run, one merge may begin earlier than the one before it ended. To avoid that,
    /// stop each at a time by which all writes had finished.
    pub fn until(self, last: u64) -> Self {
        Self { last, ..self }
    }
}

impl<T: Pod, F: FnMut(&T) -> u64, P: Platform> Iterator for Merged<'_, T, F, P> {
    type Item = Event<T>;

    fn next(&mut self) -> Option<Event<T>> {
        while let Some(drain) = self.drains.get_mut(self.started) {
            if let Some(time) = drain.fetch().map(&mut self.time) {
                self.fronts.push(Reverse((time, self.started)));
            } else if let Some(losses) = drain.next() {
                return Some(losses);
            }
            self.started += 1;
        }
        if self.taken {
            let mut top = self.fronts.peek_mut()?;
            let Reverse((_, cpu)) = *top;
            let drain = &mut self.drains[cpu];
            if let Some(time) = drain.fetch().map(&mut self.time) {
                *top = Reverse((time, cpu));
            } else if let Some(losses) = drain.next() {
                return Some(losses);
            } else {
                PeekMut::pop(top);
            }
            self.taken = false;
        }
        let &Reverse((_, cpu)) = self.fronts.peek().filter(|top| top.0.0 <= self.last)?;
        let event = self.drains[cpu].next();
        self.taken = matches!(event, Some(Event::Record { .. }));
        event
    }
}

impl<T: Pod, F: FnMut(&T) -> u64, P: Platform> FusedIterator for Merged<'_, T, F, P> {}

impl<T: Pod, F, P: Platform> fmt::Debug for Merged<'_, T, F, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merged")
            .field("cpus", &self.drains.len())
            .field("until", &self.last)
            .finish_non_exhaustive()
    }
}

//! Draining all the buffers in the order of time.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::convert::Infallible;
use core::fmt;
use core::iter::FusedIterator;

use bytemuck::Pod;

use super::drain::Turn;
use super::{Drain, Event, Record, Recorder};
use crate::Error;
use crate::platform::{Native, Platform};

/// The records of all CPUs, earliest first, with each loss just before its CPU's next record.
///
/// Each CPU's order is kept, so the result is sorted if each buffer is: see
/// [`Recorder::try_write_with`]. Equal times go by CPU number. A CPU leaves the merge when its
/// [`Drain`] would end, and tells its last losses then. A record costs O(log CPUs). Dropping the
/// merge early loses nothing.
#[must_use = "a drain takes only what it yields"]
pub struct Merged<'a, T: Record + ?Sized, F, P: Platform = Native> {
    drains: Vec<Drain<'a, T, P>>,
    /// How many of the drains have been started.
    started: usize,
    /// The time and the CPU of each drain's next record.
    fronts: BinaryHeap<Reverse<(u64, usize)>>,
    /// Whether the record on top of the heap may have been taken.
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

impl<'a, T: Record + ?Sized, F: FnMut(&T) -> u64, P: Platform> Merged<'a, T, F, P> {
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

    /// As [`Drain::try_visit`].
    ///
    /// # Errors
    ///
    /// The first of `visit`.
    pub fn try_visit<E>(
        &mut self,
        mut visit: impl FnMut(Event<&T>) -> Result<(), E>,
    ) -> Result<(), E> {
        while self.step(&mut visit).transpose()?.is_some() {}
        Ok(())
    }

    fn step<R, E>(
        &mut self,
        mut visit: impl FnMut(Event<&T>) -> Result<R, E>,
    ) -> Option<Result<R, E>> {
        loop {
            // One drain at a time has no place in the heap, or an outdated one.
            let is_starting = self.started < self.drains.len();
            let Reverse((time, cpu)) = match is_starting {
                true => Reverse((0, self.started)),
                false => *self.fronts.peek()?,
            };
            let mut turn = self.drains[cpu].turn();
            if !is_starting && !self.taken {
                (time <= self.last).then_some(())?;
                let mut is_record = true;
                let result = turn.and_then(|mut turn| {
                    turn.step(|event| {
                        is_record = matches!(event, Event::Record { .. });
                        visit(event)
                    })
                });
                self.taken = is_record;
                if result.is_some() {
                    return result;
                }
                continue;
            }
            let time = turn.as_mut().and_then(Turn::front).map(&mut self.time);
            if let Some(losses) = turn
                .filter(|_| time.is_none())
                .and_then(|mut turn| turn.step(&mut visit))
            {
                return Some(losses);
            }
            if !is_starting {
                self.fronts.pop();
            }
            self.fronts.extend(time.map(|time| Reverse((time, cpu))));
            (self.started, self.taken) = (self.started + usize::from(is_starting), false);
        }
    }
}

impl<T: Pod, F: FnMut(&T) -> u64, P: Platform> Iterator for Merged<'_, T, F, P> {
    type Item = Event<T>;

    fn next(&mut self) -> Option<Event<T>> {
        self.step(|event| Ok::<_, Infallible>(event.copied()))?.ok()
    }
}

impl<T: Pod, F: FnMut(&T) -> u64, P: Platform> FusedIterator for Merged<'_, T, F, P> {}

impl<T: Record + ?Sized, F, P: Platform> fmt::Debug for Merged<'_, T, F, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Merged")
            .field("cpus", &self.drains.len())
            .field("until", &self.last)
            .finish_non_exhaustive()
    }
}

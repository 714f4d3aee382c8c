//! Building a recorder.

use bytemuck::Pod;

use super::buffer::{Buffers, Shape};
use super::{MAX_RECORD_SIZE, Recorder};
use crate::builder::builder;
use crate::platform::Platform;
use crate::{Error, MAX_OBJECTS};

/// What a write to a full buffer does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It is dropped.
    #[default]
    DropNewest,
    /// It replaces the oldest record; but if that is still being written, it is dropped.
    OverwriteOldest,
}

builder! {
    /// Builds a [`Recorder`] in a chosen mode, for a chosen number of CPUs or on a chosen [`Platform`].
    ///
    /// ```
    /// use kslots::recorder::{Builder, Event, Mode};
    ///
    /// let last_two = Builder::new().mode(Mode::OverwriteOldest).cpus(1).build::<u32>(2)?;
    /// for record in 0..5 {
    ///     last_two.try_write(record)?;
    /// }
    /// assert!(last_two.drain().filter_map(Event::record).eq([3, 4]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub struct Builder {
        mode: Mode = Mode::DropNewest,
    }
}

impl<P: Platform> Builder<P> {
    /// Chooses what a write to a full buffer does.
    pub const fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// See [`Recorder::with_capacity`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS).
    pub fn build<T: Pod>(self, capacity: usize) -> Result<Recorder<T, P>, Error> {
        let cpus = self.cpu_count()?;
        let capacity = Error::check_range("capacity", capacity, 1, MAX_OBJECTS)?;
        Error::check_range("record size", size_of::<T>(), 0, MAX_RECORD_SIZE)?;

        let shape = Shape::new(capacity.next_power_of_two(), self.mode);
        Buffers::new(cpus, shape).map(|buffers| Recorder { buffers })
    }
}

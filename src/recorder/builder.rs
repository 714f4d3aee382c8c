//! Building a recorder.

use bytemuck::Pod;

use super::buffer::Buffers;
use super::record::{WORD, sealed::Layout};
use super::shape::Shape;
use super::{MAX_RECORD_SIZE, Record, Recorder};
use crate::builder::builder;
use crate::platform::{Platform, fork};
use crate::{Error, MAX_OBJECTS};

/// What a write to a full buffer does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It is dropped.
    #[default]
    DropNewest,
    /// It replaces the oldest finished records.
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
        reserve_words: bool = true,
    }
}

impl<P: Platform> Builder<P> {
    /// Chooses what a write to a full buffer does.
    pub const fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Chooses whether a CPU may reserve its buffer's head, and so write with no locked instruction.
    /// It may by default, on Linux. A write from another CPU then costs a `membarrier`, so turn
    /// this off under a seccomp filter that kills for that.
    pub const fn reserve_words(self, reserve_words: bool) -> Self {
        Self {
            reserve_words,
            ..self
        }
    }

    /// See [`Recorder::with_capacity`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS).
    pub fn build<T: Pod>(self, capacity: usize) -> Result<Recorder<T, P>, Error> {
        let capacity = Error::check_range("capacity", capacity, 1, MAX_OBJECTS)?;
        let len = Error::check_range("record size", size_of::<T>(), 0, MAX_RECORD_SIZE)?;
        self.lay_out(capacity.next_power_of_two(), len)
    }

    /// See [`Recorder::with_bytes`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS).
    pub fn build_bytes(self, bytes: usize) -> Result<Recorder<[u8], P>, Error> {
        const GRANULE: usize = <[u8]>::GRANULE * WORD;
        let bytes = Error::check_range("capacity", bytes, 1, MAX_OBJECTS * GRANULE)?;
        let granules = bytes.div_ceil(GRANULE);
        self.lay_out(granules, MAX_RECORD_SIZE.min(granules * GRANULE - WORD))
    }

    fn lay_out<T: Record + ?Sized>(
        self,
        granules: usize,
        max_len: usize,
    ) -> Result<Recorder<T, P>, Error> {
        let cpus = self.cpu_count()?;
        fork::watch();
        let reserves = self.reserve_words && P::reserves() && P::prepare_sequences();
        let shape = Shape::new(granules as u64, max_len, self.mode, reserves);
        Buffers::new(cpus, shape).map(|buffers| Recorder { buffers })
    }
}

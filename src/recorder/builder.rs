//! Building a recorder.

use core::fmt;
use core::marker::PhantomData;

use bytemuck::Pod;

use super::buffer::{Buffer, Header, Shape};
use super::{MAX_RECORD_SIZE, Recorder};
use crate::platform::{Block, Native, Platform};
use crate::{Error, MAX_CPUS, MAX_OBJECTS};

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
#[must_use]
pub struct Builder<P: Platform = Native> {
    mode: Mode,
    cpus: Option<usize>,
    platform: PhantomData<fn() -> P>,
}

impl Builder {
    /// A builder for this machine, of recorders that drop the newest.
    pub const fn new() -> Self {
        Self {
            mode: Mode::DropNewest,
            cpus: None,
            platform: PhantomData,
        }
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Platform> Builder<P> {
    /// Chooses what a write to a full buffer does.
    pub const fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// Makes buffers for CPUs `0..cpus`, in place of all that the machine can have.
    pub const fn cpus(mut self, cpus: usize) -> Self {
        self.cpus = Some(cpus);
        self
    }

    /// Runs the recorder on the platform `Q`.
    pub const fn platform<Q: Platform>(self) -> Builder<Q> {
        Builder {
            mode: self.mode,
            cpus: self.cpus,
            platform: PhantomData,
        }
    }

    /// See [`Recorder::with_capacity`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`].
    pub fn build<T: Pod>(self, capacity: usize) -> Result<Recorder<T, P>, Error> {
        // Asked even when the answer is not wanted, because it readies `P::cpu`.
        let possible = P::cpus();
        let cpus = Error::check_range("CPU count", self.cpus.unwrap_or(possible), 1, MAX_CPUS)?;
        let capacity = Error::check_range("capacity", capacity, 1, MAX_OBJECTS)?;
        Error::check_range("record size", size_of::<T>(), 0, MAX_RECORD_SIZE)?;

        let shape = Shape::new(capacity.next_power_of_two(), self.mode);
        let stride = Buffer::<T, P>::size(shape).ok_or(Error::SizeOverflow)?;
        let size = stride.checked_mul(cpus).ok_or(Error::SizeOverflow)?;
        let block = Block::new(size, align_of::<Header<P>>())?;
        for cpu in 0..cpus {
            // SAFETY: these `stride` bytes are in the new block, and aligned as it is.
            unsafe { Buffer::<T, P>::lay_out(block.start().add(cpu * stride), shape) };
        }
        Ok(Recorder {
            block,
            stride,
            cpus,
            shape,
            records: PhantomData,
        })
    }
}

impl<P: Platform> Copy for Builder<P> {}

impl<P: Platform> Clone for Builder<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Platform> fmt::Debug for Builder<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("mode", &self.mode)
            .field("cpus", &self.cpus)
            .finish()
    }
}

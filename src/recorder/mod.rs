//! A buffer of fixed-size records for each CPU, written from inside the code being measured.
//!
//! `docs/recorder.md` has the contract: whole records, their order, and exact losses.
//!
//! Contexts: a write works in [any](crate#what-every-hot-path-promises), and is lock-free. A reader
//! waits only for another reader.
//!
//! A record is any [`Pod`] type of the `bytemuck` crate, which can derive that for a struct.

mod buffer;
mod builder;
mod drain;
mod merge;
mod reader;
mod slot;

use core::fmt;
use core::sync::atomic::Ordering::{Acquire, Release};

use bytemuck::Pod;

use crate::Error;
use crate::platform::{Native, Platform};
use buffer::Buffers;
pub use builder::{Builder, Mode};
pub use drain::{Drain, Event};
pub use merge::Merged;
use reader::Reader;

/// The largest record, in bytes.
pub const MAX_RECORD_SIZE: usize = 1 << 16;

/// Per-CPU buffers of records of type `T`. See the [module](self).
///
/// ```
/// use kslots::recorder::{Event, Recorder};
///
/// let recorder = Recorder::<u64>::with_capacity(2)?;
/// for record in [10, 20, 30] {
///     let _ = recorder.try_write_on(0, record);
/// }
/// assert!(recorder.drain().eq([
///     Event::Record { cpu: 0, record: 10 },
///     Event::Record { cpu: 0, record: 20 },
///     Event::Lost { cpu: 0, count: 1 },
/// ]));
/// # Ok::<(), kslots::Error>(())
/// ```
///
/// A type that may hold padding or pointers is no record, so no `Rc` can cross threads in one (as
/// in lockfree-object-pool#1):
///
/// ```compile_fail,E0277
/// kslots::recorder::Recorder::<std::rc::Rc<u8>>::with_capacity(2);
/// ```
pub struct Recorder<T: Pod, P: Platform = Native> {
    buffers: Buffers<T, P>,
}

impl<T: Pod> Recorder<T> {
    /// A recorder that holds `capacity` records for each CPU, rounded up to a power of two, and
    /// drops the newest when full. [`Builder`] has the other choices.
    ///
    /// # Errors
    ///
    /// If `capacity` is 0 or past [`MAX_OBJECTS`](crate::MAX_OBJECTS), if a record is larger than
    /// [`MAX_RECORD_SIZE`], or if memory runs out.
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        Builder::new().build(capacity)
    }
}

impl<T: Pod, P: Platform> Recorder<T, P> {
    /// How many records each CPU holds, after rounding.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.buffers.shape().capacity()
    }

    /// How many buffers there are.
    #[must_use]
    pub fn cpus(&self) -> usize {
        self.buffers.cpus()
    }

    /// Copies `record` into this CPU's buffer. Lock-free: one compare-and-swap, unless another
    /// write to that buffer comes between.
    ///
    /// # Errors
    ///
    /// If the record was dropped, which the reader will be told.
    #[inline]
    pub fn try_write(&self, record: T) -> Result<(), Full> {
        self.try_write_on(P::cpu(), record)
    }

    /// Like [`try_write`](Self::try_write), into the buffer of `cpu`, modulo [`cpus`](Self::cpus).
    ///
    /// # Errors
    ///
    /// As for that.
    #[inline]
    pub fn try_write_on(&self, cpu: usize, record: T) -> Result<(), Full> {
        self.buffers.for_cpu(cpu).append(|| record)
    }

    /// Writes the record that `make` returns, so that a time in it is in order.
    ///
    /// A time that is read before a write can be overtaken by a signal handler's record. This
    /// calls `make` as the slot is claimed, and again if it was overtaken, so each buffer's records
    /// are in the order in which they were made. A drop may not call it at all. If `make` panics,
    /// nothing is written or counted; if it writes to this recorder, it overtakes itself for ever.
    ///
    /// ```
    /// let recorder = kslots::recorder::Recorder::<[u64; 2]>::with_capacity(64)?;
    /// let start = std::time::Instant::now();
    /// recorder.try_write_with(|| [start.elapsed().as_nanos() as u64, 7])?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`try_write`](Self::try_write).
    #[inline]
    pub fn try_write_with(&self, mut make: impl FnMut() -> T) -> Result<(), Full> {
        self.buffers.for_cpu(P::cpu()).append(|| {
            // ORDER time: `make` sees what the makers of earlier records saw, on any CPU.
            P::fence(Acquire);
            let record = make();
            // ORDER time: `make` is done before the claim that later writers see.
            P::fence(Release);
            record
        })
    }

    /// Drains each CPU's buffer in turn, as [`drain_on`](Self::drain_on) does.
    pub fn drain(&self) -> impl Iterator<Item = Event<T>> {
        (0..self.cpus()).flat_map(|cpu| self.drain_on(cpu))
    }

    /// Drains the buffer of `cpu`, modulo [`cpus`](Self::cpus), oldest first.
    ///
    /// This sleeps while another drain of that buffer exists, so it is not for a signal handler,
    /// or for a thread that holds such a drain.
    pub fn drain_on(&self, cpu: usize) -> Drain<'_, T, P> {
        Drain::new(
            self.buffers.index(cpu),
            Reader::lock(self.buffers.for_cpu(cpu)),
        )
    }

    /// Like [`drain_on`](Self::drain_on), but gives `None` in place of waiting. A signal handler
    /// may use it, to dump the last records before a crash.
    #[must_use]
    pub fn try_drain_on(&self, cpu: usize) -> Option<Drain<'_, T, P>> {
        Reader::try_lock(self.buffers.for_cpu(cpu))
            .map(|reader| Drain::new(self.buffers.index(cpu), reader))
    }

    /// Drains all the buffers at once, by the time that `time` finds in each record. It allocates,
    /// and waits as [`drain_on`](Self::drain_on) does.
    ///
    /// ```
    /// use kslots::recorder::{Builder, Event};
    ///
    /// let recorder = Builder::new().cpus(2).build::<u64>(8)?;
    /// for (cpu, time) in [(1, 10), (0, 20), (1, 30)] {
    ///     recorder.try_write_on(cpu, time)?;
    /// }
    /// let merged = recorder.drain_merged(|&time| time)?;
    /// assert!(merged.filter_map(Event::record).eq([10, 20, 30]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the global allocator has no memory for one record a CPU.
    pub fn drain_merged<F: FnMut(&T) -> u64>(&self, time: F) -> Result<Merged<'_, T, F, P>, Error> {
        Merged::new(self, time)
    }
}

impl<T: Pod, P: Platform> fmt::Debug for Recorder<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("cpus", &self.cpus())
            .field("capacity", &self.capacity())
            .field("mode", &self.buffers.shape().mode)
            .finish_non_exhaustive()
    }
}

/// A record was dropped, because its slot held one that was unread or still being written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the record was dropped: its CPU's buffer is full")
    }
}

impl core::error::Error for Full {}

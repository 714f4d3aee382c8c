//! A buffer of records for each CPU, written from inside the code being measured.
//!
//! `docs/recorder.md` has the contract: whole records, their order, and exact losses.
//!
//! Contexts: a write works in [any](crate#what-every-hot-path-promises), and is lock-free. A reader
//! waits only for another reader, or [for records](Recorder::wait).
//!
//! A record is any [`Pod`] type of the `bytemuck` crate, which can derive that for a struct. A
//! [`Recorder<[u8]>`](Recorder::with_bytes) takes records of any length.

mod buffer;
mod builder;
mod bytes;
mod cursor;
mod descriptors;
mod drain;
mod head;
mod limit;
mod merge;
mod reader;
mod record;
mod seat;
mod shape;
mod tail;
mod wake;
mod words;
mod writer;

use core::fmt;
use core::sync::atomic::Ordering::Release;
use core::time::Duration;

use bytemuck::Pod;

use crate::Error;
use crate::platform::{Native, Platform};
use buffer::Buffers;
pub use builder::{Builder, Mode};
pub use bytes::WriteError;
pub use drain::{Drain, Event};
pub use merge::Merged;
pub use record::Record;

/// How long a drain waits for an idle one, before it takes that for forgotten. Without `std` it
/// spins for about as long.
pub const PATIENCE: Duration = Duration::from_secs(1);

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
pub struct Recorder<T: Record + ?Sized, P: Platform = Native> {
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

/// Calls `make` so that what it reads is in the order of the claims.
#[inline(always)]
fn in_order<P: Platform, H>(mut make: impl FnMut() -> H) -> impl FnMut() -> H {
    move || {
        let made = make();
        // ORDER time: `make` is done before the claim that later writers see, on any CPU.
        P::fence(Release);
        made
    }
}

impl<T: Pod, P: Platform> Recorder<T, P> {
    /// Copies `record` into this CPU's buffer. Lock-free: a claim and a commit, unless another
    /// write to that buffer comes between.
    ///
    /// # Errors
    ///
    /// If the record was dropped, which the reader will be told.
    #[inline]
    pub fn try_write(&self, record: T) -> Result<(), Full> {
        self.write(P::cpu(), &record)
    }

    /// Like [`try_write`](Self::try_write), for a record that is too large to pass by value.
    ///
    /// # Errors
    ///
    /// As for that.
    #[inline]
    pub fn try_write_ref(&self, record: &T) -> Result<(), Full> {
        self.write(P::cpu(), record)
    }

    /// Like [`try_write`](Self::try_write), into the buffer of `cpu`, modulo [`cpus`](Self::cpus).
    ///
    /// # Errors
    ///
    /// As for that.
    #[inline]
    pub fn try_write_on(&self, cpu: usize, record: T) -> Result<(), Full> {
        self.write(cpu, &record)
    }

    #[inline(always)]
    fn write(&self, cpu: usize, record: &T) -> Result<(), Full> {
        // SAFETY: these are the bytes of one record.
        unsafe {
            self.buffers
                .for_cpu(cpu)
                .append(|| (), bytemuck::bytes_of(record))
        }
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
    pub fn try_write_with(&self, make: impl FnMut() -> T) -> Result<(), Full> {
        // SAFETY: `make` gives one record.
        unsafe {
            self.buffers
                .for_cpu(P::cpu())
                .append(in_order::<P, _>(make), &[])
        }
    }

    /// Drains each CPU's buffer in turn, as [`drain_on`](Self::drain_on) does.
    pub fn drain(&self) -> impl Iterator<Item = Event<T>> {
        (0..self.cpus()).flat_map(|cpu| self.drain_on(cpu))
    }
}

impl<T: Record + ?Sized, P: Platform> Recorder<T, P> {
    /// What `capacity` and a watermark count in, for each granule.
    const UNIT: usize = match T::FIXED {
        Some(_) => 1,
        None => T::GRANULE * record::WORD,
    };

    /// How much each CPU holds, after rounding: records, or for `[u8]` bytes.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.buffers.shape.capacity as usize * Self::UNIT
    }

    /// How many buffers there are.
    #[must_use]
    pub fn cpus(&self) -> usize {
        self.buffers.cpus()
    }

    /// Sleeps until some buffer holds `watermark` or has dropped a record, and returns true; or
    /// until the time is up. The watermark counts what [`capacity`](Self::capacity) does, and is
    /// taken to be at least one record and at most that. With `Duration::MAX` there is no time-out.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let recorder = kslots::recorder::Recorder::<u64>::with_capacity(64)?;
    /// assert!(!recorder.wait(1, Duration::from_millis(1)));
    /// std::thread::scope(|scope| {
    ///     scope.spawn(|| recorder.try_write(7));
    ///     assert!(recorder.wait(1, Duration::MAX));
    /// });
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[cfg(feature = "std")]
    #[allow(clippy::must_use_candidate, reason = "a caller may drain either way")]
    pub fn wait(&self, watermark: usize, timeout: Duration) -> bool {
        let size = watermark.clamp(1, self.capacity()).div_ceil(Self::UNIT);
        (self.buffers).wait(size as u64, std::time::Instant::now().checked_add(timeout))
    }

    /// Lends the events of each CPU's buffer in turn, as [`Drain::try_visit`] does.
    ///
    /// # Errors
    ///
    /// The first of `visit`.
    pub fn try_visit<E>(&self, mut visit: impl FnMut(Event<&T>) -> Result<(), E>) -> Result<(), E> {
        (0..self.cpus()).try_for_each(|cpu| self.drain_on(cpu).try_visit(&mut visit))
    }

    /// Drains the buffer of `cpu`, modulo [`cpus`](Self::cpus), oldest first.
    ///
    /// This sleeps while another drain of that buffer is in use, so it is not for a signal handler,
    /// or for a closure that such a drain calls. It takes over from one that stays idle for
    /// [`PATIENCE`], or that a `fork` left behind.
    pub fn drain_on(&self, cpu: usize) -> Drain<'_, T, P> {
        let buffer = self.buffers.for_cpu(cpu);
        Drain::new(&self.buffers, buffer.cpu, buffer.header.reader.seat.take())
    }

    /// Like [`drain_on`](Self::drain_on), but gives `None` in place of waiting. A signal handler
    /// may use it, to dump the last records before a crash.
    #[must_use]
    pub fn try_drain_on(&self, cpu: usize) -> Option<Drain<'_, T, P>> {
        let buffer = self.buffers.for_cpu(cpu);
        let ticket = buffer.header.reader.seat.try_take()?;
        Some(Drain::new(&self.buffers, buffer.cpu, ticket))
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
    /// If the global allocator has no memory for a few words a CPU.
    pub fn drain_merged<F: FnMut(&T) -> u64>(&self, time: F) -> Result<Merged<'_, T, F, P>, Error> {
        Merged::new(self, time)
    }
}

impl<T: Record + ?Sized, P: Platform> fmt::Debug for Recorder<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder")
            .field("cpus", &self.cpus())
            .field("capacity", &self.capacity())
            .field("mode", &self.buffers.shape.mode)
            .finish_non_exhaustive()
    }
}

/// A record was dropped, because its buffer had no room beside the unread and the unfinished ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Full;

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the record was dropped: its CPU's buffer is full")
    }
}

impl core::error::Error for Full {}

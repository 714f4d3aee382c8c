//! Writing records of any length.

use core::fmt;

use bytemuck::Pod;

use super::buffer::Buffer;
use super::{Builder, Full, Recorder, in_order};
use crate::Error;
use crate::platform::Platform;

impl Recorder<[u8]> {
    /// A recorder that holds this many bytes for each CPU, and drops the newest when full.
    ///
    /// A record takes 8 bytes more than its length, rounded up to 32.
    ///
    /// ```
    /// use kslots::recorder::{Event, Recorder};
    ///
    /// let log = Recorder::with_bytes(4096)?;
    /// log.try_write_parts(3u32, b"three")?;
    /// log.try_visit(|event| {
    ///     if let Event::Record { record, .. } = event {
    ///         let (level, text) = record.split_at(4);
    ///         assert_eq!(bytemuck::pod_read_unaligned::<u32>(level), 3);
    ///         assert_eq!(std::str::from_utf8(text)?, "three");
    ///     }
    ///     Ok::<(), std::str::Utf8Error>(())
    /// })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `bytes` is 0 or past 512 MiB, or if memory runs out.
    pub fn with_bytes(bytes: usize) -> Result<Self, Error> {
        Builder::new().build_bytes(bytes)
    }
}

impl<P: Platform> Recorder<[u8], P> {
    /// The longest record: [`MAX_RECORD_SIZE`](super::MAX_RECORD_SIZE), or what fills a buffer.
    #[must_use]
    pub fn max_len(&self) -> usize {
        self.buffers.shape.max_len
    }

    /// Copies `header` and then `payload` into this CPU's buffer, as one record. For no header, pass
    /// `()`. A reader gets the bytes of both, aligned to 8. It is lock-free.
    ///
    /// # Errors
    ///
    /// If the record was dropped, which the reader will be told.
    #[inline]
    pub fn try_write_parts<H: Pod>(&self, header: H, payload: &[u8]) -> Result<(), WriteError> {
        self.write_parts(P::cpu(), || header, payload)
    }

    /// The same, into the buffer of `cpu`, modulo [`cpus`](Self::cpus).
    ///
    /// # Errors
    ///
    /// As for [`try_write_parts`](Self::try_write_parts).
    #[inline]
    pub fn try_write_parts_on<H: Pod>(
        &self,
        cpu: usize,
        header: H,
        payload: &[u8],
    ) -> Result<(), WriteError> {
        self.write_parts(cpu, || header, payload)
    }

    /// The same, with the header that `make` returns, so that a time in it is in order. See
    /// [`try_write_with`](Self::try_write_with).
    ///
    /// # Errors
    ///
    /// As for [`try_write_parts`](Self::try_write_parts).
    #[inline]
    pub fn try_write_parts_with<H: Pod>(
        &self,
        make: impl FnMut() -> H,
        payload: &[u8],
    ) -> Result<(), WriteError> {
        self.write_parts(P::cpu(), in_order::<P, _>(make), payload)
    }

    #[inline(always)]
    fn write_parts<H: Pod>(
        &self,
        cpu: usize,
        make: impl FnMut() -> H,
        payload: &[u8],
    ) -> Result<(), WriteError> {
        let (buffer, len, max) = (
            self.buffers.for_cpu(cpu),
            size_of::<H>() + payload.len(),
            self.max_len(),
        );
        if len > max {
            buffer.aside(Buffer::count_drop);
            return Err(WriteError::TooLong { len, max });
        }
        // SAFETY: the length is within the limit.
        unsafe { buffer.append(make, payload) }.map_err(|Full| WriteError::Full)
    }
}

/// Why a record of bytes was dropped. It has been counted as lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteError {
    /// As for [`Full`].
    Full,
    /// It is longer than [`Recorder::max_len`].
    TooLong {
        /// The bytes of its header and its payload.
        len: usize,
        /// The most allowed.
        max: usize,
    },
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Full => Full.fmt(f),
            Self::TooLong { len, max } => {
                write!(
                    f,
                    "the record was dropped: its {len} bytes are past the limit of {max}"
                )
            }
        }
    }
}

impl core::error::Error for WriteError {}

//! Why a structure could not be built.

use core::fmt;

/// Why a structure could not be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// A size is outside its limits.
    OutOfRange {
        /// Which size, such as `"capacity"` or `"CPU count"`. It is for people, and may be reworded.
        what: &'static str,
        /// What was asked for.
        value: usize,
        /// The least allowed.
        min: usize,
        /// The most allowed.
        max: usize,
    },
    /// The structure's size in bytes does not fit in an `isize`.
    SizeOverflow,
    /// The allocator refused.
    OutOfMemory {
        /// The size of the refused allocation.
        bytes: usize,
    },
}

#[cfg(feature = "alloc")]
impl Error {
    /// Passes `value` through if it is within `min..=max`.
    pub(crate) fn check_range(
        what: &'static str,
        value: usize,
        min: usize,
        max: usize,
    ) -> Result<usize, Self> {
        if (min..=max).contains(&value) {
            Ok(value)
        } else {
            Err(Self::OutOfRange {
                what,
                value,
                min,
                max,
            })
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfRange {
                what,
                value,
                min,
                max,
            } => {
                write!(f, "{what} {value} is outside the limits of {min} to {max}")
            }
            Self::SizeOverflow => f.write_str("the size in bytes overflows the address space"),
            Self::OutOfMemory { bytes } => write!(f, "out of memory: {bytes} bytes were refused"),
        }
    }
}

impl core::error::Error for Error {}

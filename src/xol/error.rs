//! Why an acquire or a release failed.

use core::{error, fmt};

/// Why no slot was acquired. `E` is the [`Memory`](super::Memory)'s error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AcquireError<E> {
    /// The instruction is empty, or longer than a slot.
    Length {
        /// The instruction's length.
        len: usize,
        /// The size of a slot.
        max: usize,
    },
    /// Every slot was held at once.
    Full,
    /// No slot came free in time.
    TimedOut,
    /// The write failed, and the slot is free again, with its content unknown. Or the memory is
    /// gone, as an `Area` is in the child of a `fork`.
    Write(E),
}

impl<E> fmt::Display for AcquireError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Length { len, max } => {
                write!(f, "an instruction has 1 to {max} bytes, not {len}")
            }
            Self::Full => f.write_str("every slot is held"),
            Self::TimedOut => f.write_str("no slot came free in time"),
            Self::Write(_) => f.write_str("the instruction could not be written to its slot"),
        }
    }
}

impl<E: error::Error + 'static> error::Error for AcquireError<E> {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        match self {
            Self::Write(source) => Some(source),
            _ => None,
        }
    }
}

/// Why [`Xol::release`](super::Xol::release) changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReleaseError {
    /// The address is not the start of a slot that this allocator lends.
    Foreign,
    /// The slot is free, or a [`Slot`](super::Slot) holds it.
    NotHeld,
}

impl fmt::Display for ReleaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Foreign => "the address is not that of a slot of this allocator",
            Self::NotHeld => "the slot is not held by its address",
        })
    }
}

impl error::Error for ReleaseError {}

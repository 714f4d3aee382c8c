//! Why a write was refused.

use core::fmt;

use super::MAX_LINKS;
use crate::{Error, MAX_OBJECTS};

/// Why a write or an attach was refused. It has changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WriteError {
    /// The address is 0.
    NullAddress,
    /// The batch names this address twice.
    Duplicate(usize),
    /// The table has this address already.
    Present(usize),
    /// The table does not have this address.
    Absent(usize),
    /// The function at this address has [`MAX_LINKS`] links already.
    TooManyLinks(usize),
    /// The batch or the table would pass [`MAX_OBJECTS`] functions.
    TooManyFunctions,
    /// The allocator refused.
    OutOfMemory,
    /// This process was forked while another thread was writing, so its copy can only be read.
    ForkedDuringWrite,
}

impl WriteError {
    /// Sizes are checked first, so all that an allocation can still lack is memory.
    pub(super) fn no_memory(_: Error) -> Self {
        Self::OutOfMemory
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NullAddress => f.write_str("0 is not a function's address"),
            Self::Duplicate(address) => write!(f, "the batch names {address:#x} twice"),
            Self::Present(address) => write!(f, "{address:#x} is in the table already"),
            Self::Absent(address) => write!(f, "{address:#x} is not in the table"),
            Self::TooManyLinks(address) => write!(f, "{address:#x} has {MAX_LINKS} links already"),
            Self::TooManyFunctions => write!(f, "a table holds at most {MAX_OBJECTS} functions"),
            Self::OutOfMemory => f.write_str("out of memory"),
            Self::ForkedDuringWrite => f.write_str("the process was forked during a write"),
        }
    }
}

impl core::error::Error for WriteError {}

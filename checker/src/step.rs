//! What a thread did: the entries of a trace.

use std::fmt;
use std::panic::Location;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

/// Where in the source a step was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    Line(&'static str, u32),
    /// A return address in instrumented C, which is looked up only if it is to be shown.
    Code(usize),
    Unknown,
}

impl Site {
    #[track_caller]
    pub(crate) fn caller() -> Self {
        let location = Location::caller();
        Self::Line(location.file(), location.line())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    Full,
    /// A compiler barrier, which acts as a full fence towards a heavy one.
    Light,
    /// A full fence on every CPU.
    Heavy,
}

impl Order {
    /// What it promises, as a set: one order is as strong as another if it has all its bits.
    pub(crate) fn promises(self) -> u8 {
        match self {
            Self::Relaxed => 0,
            Self::Acquire => 0b0_0001,
            Self::Release => 0b0_0010,
            Self::AcqRel => 0b0_0011,
            Self::Light => 0b0_0100,
            Self::Full => 0b0_1111,
            Self::Heavy => 0b1_1111,
        }
    }
}

impl From<Ordering> for Order {
    fn from(order: Ordering) -> Self {
        match order {
            Ordering::Relaxed => Self::Relaxed,
            Ordering::Acquire => Self::Acquire,
            Ordering::Release => Self::Release,
            Ordering::AcqRel => Self::AcqRel,
            _ => Self::Full,
        }
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Relaxed => "relaxed",
            Self::Acquire => "acquire",
            Self::Release => "release",
            Self::AcqRel => "acq-rel",
            Self::Full => "full",
            Self::Light => "light",
            Self::Heavy => "heavy",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Load,
    Store,
    Cas,
    FailedCas,
    /// Any other read-modify-write, by name.
    Rmw(&'static str),
    Lock,
    FailedLock,
    Unlock,
    Fence,
    /// A plain read or write of this many bytes.
    Read(usize),
    Write(usize),
    /// Something that only a reader of the trace needs to know of.
    Note(&'static str),
    /// The end of this call of the history.
    Return(usize),
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Cas => "cmpxchg",
            Self::FailedCas => "cmpxchg fails",
            Self::Lock => "lock",
            Self::FailedLock => "trylock fails",
            Self::Unlock => "unlock",
            Self::Fence => "fence",
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Return(_) => "returns",
            Self::Rmw(name) | Self::Note(name) => name,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(crate) thread: usize,
    /// The event whose handler took the step, if it was not the thread itself.
    pub(crate) handler: Option<usize>,
    pub(crate) action: Action,
    pub(crate) site: Site,
    pub(crate) address: Option<usize>,
    pub(crate) order: Option<Order>,
    pub(crate) read: Option<u64>,
    pub(crate) wrote: Option<u64>,
    /// Whether a later value had been stored than the one read.
    pub(crate) stale: bool,
    /// Whether a port must take the same step.
    pub(crate) compared: bool,
}

impl Step {
    /// The execution fills in who took it.
    pub(crate) fn new(action: Action, site: Site) -> Self {
        Self {
            thread: 0,
            handler: None,
            action,
            site,
            address: None,
            order: None,
            read: None,
            wrote: None,
            stale: false,
            compared: false,
        }
    }

    pub(crate) fn at(action: Action, site: Site, address: usize) -> Self {
        Self {
            address: Some(address),
            ..Self::new(action, site)
        }
    }
}

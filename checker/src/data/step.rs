//! What a thread did: the entries of a trace.

use std::fmt;

use super::order::{Fence, Order};
use super::site::Site;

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
    Fence(Fence),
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
            Self::Fence(_) => "fence",
            Self::Read(_) => "read",
            Self::Write(_) => "write",
            Self::Return(_) => "returns",
            Self::Rmw(name) | Self::Note(name) => name,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

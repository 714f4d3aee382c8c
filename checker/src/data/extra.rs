//! The threads and events that a model does not declare, and its code turns out to need.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExtraKind {
    /// A thread that is spawned, or that runs a callback.
    Thread,
    /// The interrupt that runs queued `irq_work`.
    IrqWork,
    /// A sleep ends with no wake-up.
    SpuriousWake,
}

const LETTERS: [(ExtraKind, char); 3] = [
    (ExtraKind::Thread, 't'),
    (ExtraKind::IrqWork, 'i'),
    (ExtraKind::SpuriousWake, 'w'),
];

/// The `nth` of its kind that `thread` causes. That names it whatever the schedule is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Extra {
    pub(crate) kind: ExtraKind,
    pub(crate) thread: usize,
    pub(crate) nth: u32,
}

impl fmt::Display for Extra {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, letter) = LETTERS[self.kind as usize];
        write!(f, "{}{letter}{}", self.thread, self.nth)
    }
}

impl FromStr for Extra {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let parse = |&(kind, letter): &(ExtraKind, char)| {
            let (thread, nth) = text.split_once(letter)?;
            Some(Self {
                kind,
                thread: thread.parse().ok()?,
                nth: nth.parse().ok()?,
            })
        };
        LETTERS.iter().find_map(parse).ok_or(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Extras {
    pub(crate) threads: Vec<Extra>,
    pub(crate) events: Vec<Extra>,
}

impl Extras {
    pub(crate) fn iter(&self) -> impl Iterator<Item = Extra> {
        self.threads.iter().chain(&self.events).copied()
    }
}

impl FromIterator<Extra> for Extras {
    fn from_iter<I: IntoIterator<Item = Extra>>(all: I) -> Self {
        let (threads, events) = (all.into_iter()).partition(|one| one.kind == ExtraKind::Thread);
        Self { threads, events }
    }
}

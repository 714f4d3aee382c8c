//! Data races.

use super::clock::{Clock, Epoch};
use crate::data::{FailureKind, Site};
use crate::state::Execution;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Deed {
    Load,
    Store,
    Read,
    Write,
    Allocate,
    Free,
    /// Memory has changed with no access that the checker saw.
    UnseenWrite,
    UnseenRead,
    /// Some part of a box has been read or written, perhaps through a raw pointer.
    RawUse,
}

impl Deed {
    fn conflicts(self, other: Self) -> bool {
        let is_atomic = |deed| matches!(deed, Self::Load | Self::Store);
        let is_read = |deed| matches!(deed, Self::Load | Self::Read | Self::UnseenRead);
        match (self, other) {
            (Self::RawUse, deed) | (deed, Self::RawUse) => {
                !is_atomic(deed) && !is_read(deed) && deed != Self::RawUse
            }
            _ => !(is_atomic(self) && is_atomic(other) || is_read(self) && is_read(other)),
        }
    }

    /// As a verb, and as a noun.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Load => ("reads", "load"),
            Self::Store => ("writes", "store"),
            Self::Read | Self::UnseenRead => ("reads", "read"),
            Self::RawUse => ("uses", "use"),
            Self::Write | Self::UnseenWrite => ("writes", "write"),
            Self::Allocate => ("allocates", "allocation"),
            Self::Free => ("frees", "free"),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) deed: Deed,
    pub(super) epoch: Epoch,
    pub(super) handler: Option<usize>,
    pub(super) site: Site,
}

/// Each thread's last access of each kind to one location.
#[derive(Default)]
pub(super) struct Touches(pub(super) Vec<Touch>);

impl Touches {
    /// Adds an access that `clock` happens before. Returns one that it races with, a seen one if
    /// there is any.
    #[inline]
    pub(super) fn add(&mut self, new: Touch, clock: &Clock) -> Option<Touch> {
        let races = |old: &Touch| !clock.includes(old.epoch) && old.deed.conflicts(new.deed);
        let rivals = self.0.iter().copied().filter(races);
        let rival = rivals.min_by_key(|old| old.deed == Deed::UnseenWrite);
        let key = |touch: &Touch| (touch.deed, touch.epoch.thread);
        match self.0.iter_mut().find(|old| key(old) == key(&new)) {
            Some(old) => *old = new,
            None => self.0.push(new),
        }
        rival
    }
}

/// Judges two accesses to `address` that nothing orders.
#[cold]
pub(super) fn judge(
    x: &Execution,
    address: usize,
    old: Touch,
    new: Touch,
) -> (FailureKind, String) {
    let who = |touch: Touch| x.name(touch.epoch.thread, touch.handler);
    let at = |touch: Touch| match touch.site {
        Site::Unknown if touch.deed == Deed::RawUse => " through a raw pointer".into(),
        Site::Unknown => String::new(),
        site => format!(" at {site}"),
    };
    let deed = |touch: Touch| {
        format!(
            "the {} by {}{}",
            touch.deed.words().1,
            who(touch),
            at(touch)
        )
    };
    let (what, mut pairs) = (x.describe(address), [(old, new), (new, old)].into_iter());
    let Some((one, other)) = pairs.find(|(one, _)| one.deed == Deed::UnseenWrite) else {
        let (who, verb, at, other) = (who(new), new.deed.words().0, at(new), deed(old));
        let message = format!("{who} {verb} {what}{at}, and nothing orders that after {other}");
        return (FailureKind::Race, message);
    };
    let advice = match other.deed {
        Deed::RawUse => {
            "It knows only that the box is used, and not which field: put the one that changes in \
             kslots_check::cell::UnsafeCell"
        }
        _ => "In place of std's atomics, cells and locks, use those of kslots_check",
    };
    let message = format!(
        "{} changes {what} in a way that the checker cannot see, and nothing that it sees orders \
         that with {}. {advice}",
        who(one),
        deed(other),
    );
    (FailureKind::Build, message)
}

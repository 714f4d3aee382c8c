//! A thread's frames: the locals of C whose address is taken.
//!
//! They lie in the arena rather than on a fiber's stack, so their addresses are the same in every
//! execution, and the survey can tell which of them are shared.

use super::arena::Arena;
use super::labels::{Label, Labels};
use crate::data::shape::Variable;

/// Left before each local, to catch a small overrun.
const GAP: usize = 16;

#[derive(Clone, Copy)]
struct Local {
    start: usize,
    size: usize,
    variable: &'static Variable,
    /// The length of the trace when it was pushed.
    since: usize,
    /// Its thread's count of turns when it last changed.
    changed_at: u64,
    /// Its own thread's marked loads of it.
    loads: Label,
}

#[derive(Default)]
pub(crate) struct Frames {
    live: Vec<Local>,
    /// Those that are gone, and that the trace may mention.
    popped: Vec<Local>,
}

impl Frames {
    pub(super) fn clear(&mut self) {
        self.live.clear();
        self.popped.clear();
    }

    /// The address after the last live local, or 0 with none.
    pub(crate) fn top(&self) -> usize {
        self.live.last().map_or(0, |local| local.start + local.size)
    }

    /// The new local's address, or `None` if `thread`'s area has no room.
    pub(crate) fn push(
        &mut self,
        arena: &mut Arena,
        thread: usize,
        (size, align): (usize, usize),
        variable: &'static Variable,
        now: usize,
    ) -> Option<usize> {
        let area = arena.frame_area(thread);
        // The survey judges by words, so no two locals share one.
        let start = (self.top().max(area.start) + GAP).checked_next_multiple_of(align.max(8))?;
        start.checked_add(size).filter(|&end| end <= area.end)?;
        arena.scrub(start, size);
        self.live.push(Local {
            start,
            size,
            variable,
            since: now,
            changed_at: 0,
            loads: Label::NONE,
        });
        Some(start)
    }

    pub(super) fn stamp(&mut self, address: usize, clock: u64) {
        if let Some(local) = self.live.iter_mut().rfind(|local| local.start <= address) {
            local.changed_at = clock;
        }
    }

    pub(crate) fn has_changed_since(&self, clock: u64) -> bool {
        self.live.iter().any(|local| local.changed_at >= clock)
    }

    pub(crate) fn mark(&self) -> usize {
        self.live.len()
    }

    /// The address, the size and the loads of the live local with this number.
    pub(crate) fn get(&self, index: usize) -> Option<(usize, usize, Label)> {
        (self.live.get(index)).map(|local| (local.start, local.size, local.loads))
    }

    /// Its thread has made a marked load of `address`, which is in one of these locals.
    pub(crate) fn note_load(&mut self, address: usize, load: Label, labels: &mut Labels) {
        if let Some(local) = self.live.iter_mut().rfind(|local| local.start <= address) {
            local.loads = labels.union(local.loads, load);
        }
    }

    /// Whether these bytes are all in one live local.
    #[inline]
    pub(crate) fn holds(&self, address: usize, len: usize) -> bool {
        let local = self.live.iter().rfind(|local| local.start <= address);
        local.is_some_and(|local| address.saturating_add(len) <= local.start + local.size)
    }

    /// Pops every local pushed since `mark`.
    pub(crate) fn pop(&mut self, mark: usize, now: usize) {
        let gone = self.live.drain(mark.min(self.live.len())..);
        self.popped.extend(gone.filter(|local| local.since < now));
    }

    /// The local that held `address` at this step of the trace, and the offset in it.
    pub(super) fn find(&self, address: usize, step: usize) -> Option<(&'static Variable, usize)> {
        let all = self.popped.iter().chain(&self.live);
        all.filter(|local| local.since <= step && address.wrapping_sub(local.start) < local.size)
            .max_by_key(|local| local.since)
            .map(|local| (local.variable, address - local.start))
    }
}

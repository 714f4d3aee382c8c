//! When a model's events strike.

use super::masks::Masks;
use crate::data::plan::Plan;
use crate::data::program::{Event, EventKind};

/// In place of a declared event's number: the interrupt that runs queued `irq_work`.
pub(crate) const IRQ_WORK: usize = usize::MAX;

/// How far an event is from striking.
#[derive(Clone, Copy, Default)]
pub(crate) struct Strike {
    /// The points that it has let pass: of those that the plan counts, and of all.
    counted: u32,
    pub(crate) passed: u32,
    done: bool,
}

#[derive(Default)]
pub(crate) struct Events {
    pub(crate) plan: Plan,
    /// The events that have struck as planned, in any execution of the plan.
    pub(crate) struck: u32,
    pub(crate) strikes: Vec<Strike>,
}

impl Events {
    pub(super) fn reset(&mut self, events: usize) {
        self.strikes.clear();
        self.strikes.resize(events, Strike::default());
    }

    /// Offers a point to the events that `wanted` picks. Returns one that strikes.
    #[inline]
    pub(super) fn offer(
        &mut self,
        all: &[Event],
        counts: bool,
        wanted: impl Fn(&Event) -> bool,
    ) -> Option<usize> {
        (0..all.len()).find(|&index| wanted(&all[index]) && self.offer_to(index, counts))
    }

    /// Offers a point to one event. True if it strikes, which one that the plan lacks never does.
    #[inline]
    pub(super) fn offer_to(&mut self, index: usize, counts: bool) -> bool {
        let strike = &mut self.strikes[index];
        if strike.done {
            return false;
        }
        if counts && Some(&strike.counted) == self.plan.strikes.get(index) {
            strike.done = true;
            self.struck |= 1 << index;
            return true;
        }
        strike.counted += u32::from(counts);
        strike.passed += 1;
        false
    }

    /// How many of `thread`'s events have struck.
    pub(crate) fn count_struck(&self, all: &[Event], thread: usize) -> usize {
        let events = all.iter().zip(&self.strikes);
        events
            .filter(|(event, strike)| event.thread == thread && strike.done)
            .count()
    }

    /// An interrupt that could strike `thread` under `masks`, and has not struck yet.
    pub(super) fn pending(&self, all: &[Event], thread: usize, masks: Masks) -> Option<usize> {
        all.iter().zip(&self.strikes).position(|(event, strike)| {
            let admitted =
                matches!(event.kind, EventKind::Interrupt(kind, _) if masks.admits(kind));
            event.thread == thread && !strike.done && admitted
        })
    }

    /// The event strikes now, though not as planned.
    pub(crate) fn force(&mut self, event: usize) {
        if event != IRQ_WORK {
            self.strikes[event].done = true;
        }
    }
}

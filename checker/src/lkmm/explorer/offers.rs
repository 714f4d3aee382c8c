//! Telling earlier loads of the stores that they came too early to choose.

use super::Explorer;
use super::trail::Choice;
use crate::lkmm::event::{Event, Source};

impl Explorer {
    /// Shows a store that is about to be added. That of an update comes with its `read`, and is
    /// shown even if the update cannot be added as things stand.
    pub(super) fn show(&mut self, read: Option<&Event>, store: &Event) {
        let (len, source) = (self.graph.events().len(), read.and_then(Event::source));
        let mut is_added = false;
        for index in 0..self.graph.locations()[store.location].accesses.len() {
            let id = self.graph.locations()[store.location].accesses[index] as usize;
            let load = &self.graph.events()[id];
            if !load.is_read() || load.thread == store.thread {
                continue;
            }
            let (steps, is_promised) = (self.steps[id], load.reads(Source::Promised));
            if !is_promised && (load.is_plain() || store.is_plain()) {
                // That is for `show_races`, which knows more.
                continue;
            }
            let (clocks, owner) = (&self.clocks, load.thread);
            let leads_on = |id| {
                clocks.leads_to_next(id, owner, store.thread)
                    || source.is_some_and(|source| clocks.leads_to(id, owner, source))
            };
            if !leads_on(id) {
                if !is_promised {
                    self.trail.offer(steps.chose, Choice::Wait);
                }
                continue;
            }
            let promise = Choice::Promise(store.value);
            if load.is_acquire() && !load.may_fail || !self.trail.would_take(steps.asked, promise) {
                continue;
            }
            if !std::mem::replace(&mut is_added, true) {
                for event in read.into_iter().chain([store]) {
                    self.graph.push(event.clone(), 0);
                }
            }
            if self.graph.has_store_left(id, store.value)
                && self.relations.can_be_late(&self.graph, id, &leads_on)
            {
                self.trail.offer(steps.asked, promise);
            }
        }
        if is_added {
            self.graph.truncate(len);
            self.relations.retract(len);
        }
    }

    /// Shows the store that has just been added to the loads that it races with. A load and a
    /// store of which one is plain can meet in no other way.
    pub(super) fn show_races(&mut self, store: usize) {
        let (events, pairs) = (self.graph.events(), self.relations.unordered().iter().rev());
        for pair in pairs.take_while(|pair| pair.later() == store) {
            let load = pair.first.min(pair.second);
            if !events[load].is_read() {
                continue;
            }
            let (steps, promise) = (self.steps[load], Choice::Promise(events[store].value));
            match self.clocks.leads_to(load, events[load].thread, store) {
                true => self.trail.offer(steps.asked, promise),
                false => self.trail.offer(steps.chose, Choice::Wait),
            }
        }
    }
}

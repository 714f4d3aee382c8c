//! Telling earlier loads of the stores that they came too early to choose.

use super::Explorer;
use super::trail::Choice;
use crate::lkmm::event::{Event, Source};
use crate::lkmm::load_buffering;

/// A promise for a load, which is offered only if its thread's earlier ones there are kept.
/// Otherwise a retry loop could be promised one value after another without end.
pub(super) struct Postponed {
    load: usize,
    value: u64,
    /// How many steps had been taken when the store was shown.
    pub(super) shown: usize,
}

impl Explorer {
    /// Shows a store that is about to be added. That of an update comes with its `read`, and is
    /// shown even if the update cannot be added as things stand.
    ///
    /// If the load or the store is plain, that is left to [`Self::show_races`], unless the store
    /// `is_refused`.
    pub(super) fn show(&mut self, read: Option<&Event>, store: &Event, is_refused: bool) {
        let (len, source) = (self.graph.events().len(), read.and_then(Event::source));
        for index in 0..self.graph.locations()[store.location].accesses.len() {
            let id = self.graph.locations()[store.location].accesses[index] as usize;
            let load = &self.graph.events()[id];
            if !load.is_read() || load.thread == store.thread {
                continue;
            }
            let (steps, is_promised) = (self.steps[id], load.reads(Source::Promised));
            if !is_promised && (load.is_plain() || store.is_plain()) != is_refused {
                continue;
            }
            let clocks = &self.clocks;
            let leads_on = |id, owner| {
                clocks.leads_to_next(id, owner, store.thread)
                    || source.is_some_and(|source| clocks.leads_to(id, owner, source))
            };
            if !leads_on(id, load.thread) {
                if !is_promised {
                    self.trail.offer(steps.chose, Choice::Wait);
                }
                continue;
            }
            let promise = Choice::Promise(store.value);
            if load.is_acquire() && !load.may_fail || !self.trail.would_take(steps.asked, promise) {
                continue;
            }
            if self.graph.events().len() == len {
                for event in read.into_iter().chain([store]) {
                    self.graph.push(event.clone(), 0);
                }
            }
            let (events, races) = (self.graph.events(), self.relations.unordered());
            let leads_on = |read: usize| {
                let is_plain = events[read]
                    .source()
                    .is_some_and(|write| events[write].is_plain());
                let is_racy = || read == len || races.iter().any(|pair| pair.second == read);
                (read == len || leads_on(read, events[read].thread)) && (!is_plain || is_racy())
            };
            if load_buffering::can_be_late(&self.graph, id, self.settings.skips_barriers, leads_on)
            {
                self.promise(id, store.value);
            }
        }
        self.graph.truncate(len);
    }

    /// Shows the store that has just been added to the loads that it races with. A load and a
    /// store of which one is plain can meet in no other way.
    pub(super) fn show_races(&mut self, store: usize) {
        for index in (0..self.relations.unordered().len()).rev() {
            let (pair, events) = (self.relations.unordered()[index], self.graph.events());
            let load = pair.first.min(pair.second);
            if pair.later() != store {
                break;
            } else if !events[load].is_read() {
                continue;
            }
            match self.clocks.leads_to(load, events[load].thread, store) {
                true => self.promise(load, events[store].value),
                false => self.trail.offer(self.steps[load].chose, Choice::Wait),
            }
        }
    }

    fn promise(&mut self, load: usize, value: u64) {
        let shown = self.trail.next();
        match self.follows_open_promise(load) {
            true => self.postponed.push(Postponed { load, value, shown }),
            false => self
                .trail
                .offer(self.steps[load].asked, Choice::Promise(value)),
        }
    }

    /// Offers the promises that have come due by the end of an execution.
    pub(super) fn offer_postponed(&mut self) {
        let mut postponed = std::mem::take(&mut self.postponed);
        postponed.retain(|&Postponed { load, value, .. }| {
            let must_wait = self.follows_open_promise(load);
            if !must_wait {
                self.trail
                    .offer(self.steps[load].asked, Choice::Promise(value));
            }
            must_wait
        });
        self.postponed = postponed;
    }

    /// Whether an earlier load of the same thread and location has an open promise.
    fn follows_open_promise(&self, load: usize) -> bool {
        let events = self.graph.events();
        let place = |id: usize| (events[id].thread, events[id].location);
        let mut earlier = self
            .promised
            .iter()
            .map(|&id| id as usize)
            .filter(|&id| id < load);
        earlier.any(|id| place(id) == place(load) && events[id].reads(Source::Promised))
    }
}

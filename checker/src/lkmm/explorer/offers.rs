//! Telling earlier loads of the stores that they came too early to choose.

use super::Explorer;
use super::evidence::Sighting;
use super::trail::Choice;
use crate::lkmm::event::{Event, Source};
use crate::lkmm::load_buffering;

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
            if is_promised && load.value == store.value {
                self.evidence.met.push(self.sighting(id, store.value));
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

    /// A fully ordered `cmpxchg()` orders nothing if it fails, which may let another thread make a
    /// store that it otherwise never would. So once that thread's `read`, the last event, has read
    /// a write that only the barrier held back, this promises the update a value that fails it.
    pub(super) fn show_read(&mut self, read: usize) {
        let Some(write) = self.graph.external_source(&self.graph.events()[read]) else {
            return;
        };
        for id in 0..write {
            let events = self.graph.events();
            let (load, value) = (&events[id], events[id + 1].value);
            if load.may_fail
                && load.is_full()
                && load.is_read()
                && load.thread == events[write].thread
                && !load.reads(Source::Promised)
                && !events[write].is_plain()
                && self
                    .trail
                    .would_take(self.steps[id].asked, Choice::Promise(value))
                && load_buffering::can_be_late(&self.graph, id, true, |other| other == read)
            {
                self.promise(id, value);
            }
        }
    }

    fn sighting(&self, load: usize, value: u64) -> Sighting {
        let steps = self.trail.next();
        Sighting { load, value, steps }
    }

    fn promise(&mut self, load: usize, value: u64) {
        match self.must_postpone(load, value) {
            true => self.evidence.postponed.push(self.sighting(load, value)),
            false => self
                .trail
                .offer(self.steps[load].asked, Choice::Promise(value)),
        }
    }

    pub(super) fn note_kept(&mut self, load: usize, value: u64) {
        self.evidence.kept.insert(self.key(load, value));
    }

    /// Offers the promises that have come due by the end of an execution.
    pub(super) fn offer_postponed(&mut self) {
        let mut postponed = std::mem::take(&mut self.evidence.postponed);
        postponed.retain(|&Sighting { load, value, .. }| {
            let must_wait = self.must_postpone(load, value);
            if !must_wait {
                self.trail
                    .offer(self.steps[load].asked, Choice::Promise(value));
            }
            must_wait
        });
        self.evidence.postponed = postponed;
    }

    /// Whether the promise of `value` to `load` rests on an earlier one that is in doubt.
    ///
    /// An earlier promise may in turn need this one. If its store does, this one does not need it,
    /// and has been kept before. If only the axioms do, it has at least been met by a store.
    fn must_postpone(&self, load: usize, value: u64) -> bool {
        let events = self.graph.events();
        let place = |id: usize| (events[id].thread, events[id].location);
        let was_kept = || self.evidence.kept.contains(&self.key(load, value));
        let is_met = |id| self.evidence.met.iter().any(|sighting| sighting.load == id);
        let mut earlier = self
            .promised
            .iter()
            .map(|&id| id as usize)
            .filter(|&id| id < load);
        earlier.any(|id| {
            events[id].reads(Source::Promised)
                && (place(id) == place(load) || !is_met(id) && !was_kept())
        })
    }

    /// Names a promise in a way that holds from one execution to the next.
    fn key(&self, load: usize, value: u64) -> (usize, u64, u64) {
        let load = &self.graph.events()[load];
        (
            load.thread,
            self.graph.locations()[load.location].address,
            value,
        )
    }
}

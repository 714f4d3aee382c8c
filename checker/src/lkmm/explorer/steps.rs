//! Adding one event: the choices that it has, and taking one of them.

use super::trail::Choice;
use super::{Done, Explorer, State, Steps};
use crate::lkmm::consistency::{self, Check, Verdict};
use crate::lkmm::event::{Access, Deps, Event, EventId, Fence, Kind, Op, Order, Role, Source};
use crate::lkmm::graph::Graph;
use crate::lkmm::rcu::OpenSections;
use crate::lkmm::relation::MAX_EVENTS;

impl Explorer {
    /// `None` if the thread must stop. It asks again if it is run again.
    pub(crate) fn fence(&mut self, thread: usize, fence: Fence, deps: Deps<'_>) -> Option<EventId> {
        let event = Event {
            kind: Kind::Fence(fence),
            ..self.event(
                thread,
                0,
                &Access {
                    deps,
                    ..Access::new(0, Op::Load, Order::Relaxed)
                },
            )?
        };
        self.has_grace_period |= event.is_grace_period();
        let choice = self.choose(thread, |this, choices| {
            if this.judge(&event, None, 0, true) == Verdict::Allowed {
                choices.push(Choice::Accept);
            }
        })?;
        self.expect(choice == Choice::Accept)?;
        Some(self.add(event, 0))
    }

    /// `None` if the thread must stop. It asks again if it is run again.
    pub(crate) fn access(&mut self, thread: usize, access: &Access<'_>) -> Option<Done> {
        let location = self.graph.locate(access.address, access.initial);
        let event = self.event(thread, location, access)?;
        match access.op {
            Op::Store(value) => {
                let event = Event { value, ..event };
                if self.trail.scheduled().is_none() {
                    self.show(None, &event, false);
                }
                let event = self.store(event, None)?;
                Some(Done { event, value })
            }
            _ => self.load(event, access),
        }
    }

    /// The access as a write.
    fn event(&mut self, thread: usize, location: usize, access: &Access<'_>) -> Option<Event> {
        let room = self.graph.events().len() + 2;
        self.is_too_long |= room > MAX_EVENTS;
        if room > self.capacity && !self.is_too_long {
            self.widen(room);
        }
        (!self.is_too_long && !self.trail.has_diverged).then(|| Event {
            thread,
            kind: Kind::Write,
            location,
            value: 0,
            order: match (access.role, access.op) {
                (Role::Lock, Op::Load) => Order::Relaxed,
                (Role::Lock, Op::Store(_)) => Order::Release,
                (Role::Lock, _) => Order::Acquire,
                _ => access.order,
            },
            role: access.role,
            is_update: matches!(access.op, Op::Update(_) | Op::Await(_)),
            is_paired: false,
            may_fail: access.may_fail,
            deps: self.graph.keep(access.deps),
        })
    }

    fn load(&mut self, write: Event, access: &Access<'_>) -> Option<Done> {
        let (thread, location, chose) = (write.thread, write.location, self.trail.next());
        let (since, asked) = match std::mem::replace(&mut self.states[thread], State::Ready) {
            State::Waiting { since, asked, .. } => (Some(since), asked),
            _ => (None, chose),
        };
        let halves = |source, value| {
            let result = access.op.result(value);
            let half = |kind, value| Event {
                kind,
                value,
                is_paired: result.is_some(),
                ..write.clone()
            };
            (
                half(Kind::Read(source), value),
                result.map(|new| half(Kind::Write, new)),
            )
        };
        let at = |graph: &Graph, position| {
            let location = &graph.locations()[location];
            halves(
                location.source_at(position),
                graph.value_at(location, position),
            )
        };
        let blocks = matches!(access.op, Op::Await(_));

        let choice = self.choose(thread, |this, choices| {
            let newest = this.graph.locations()[location].writes.len();
            let (mut oldest, promised) = (
                this.graph.reached(thread, location),
                this.graph.last_promise(thread, location),
            );
            if promised.is_some() {
                // The promised store needs a place, which this load cannot go back from.
                let mut places = oldest..=newest;
                let place = places.find(|&place| !this.graph.is_taken(location, place));
                oldest = place.unwrap_or(newest) + 1;
            }
            for position in (oldest..=newest).rev() {
                let (read, write) = at(&this.graph, position);
                let source = read.source();
                if since.is_some_and(|since| source.is_none_or(|source| source < since)) {
                    continue;
                }
                match &write {
                    Some(write) => this.show(Some(&read), write, false),
                    None if blocks => continue,
                    None => {}
                }
                if write.is_some() && this.graph.is_taken(location, position) {
                    continue;
                }
                match this.judge(&read, write.as_ref(), position, position == newest) {
                    Verdict::Allowed => choices.push(Choice::Position(position)),
                    Verdict::Forbidden if position == newest => {
                        write.inspect(|write| this.show(Some(&read), write, true));
                    }
                    Verdict::Forbidden => {}
                    Verdict::Overtaken => break,
                }
            }
            // Reading the newest store holds no other thread back, so what follows from that shows
            // whether waiting is of use. Any other choice might hide the store that it waits for.
            if choices.first() != Some(&Choice::Position(newest)) {
                choices.push(Choice::Wait);
            }
            if since.is_none() && !blocks {
                // What follows an acquire cannot lead to the store that it reads, so it can wait.
                let may_be_late = write.may_fail || !at(&this.graph, newest).0.is_acquire();
                let promised = promised.filter(|_| may_be_late);
                let guesses = access.guesses.iter().copied();
                let guesses = guesses.filter(|&guess| Some(guess) != promised);
                choices.extend(promised.into_iter().chain(guesses).map(Choice::Promise));
            }
        })?;

        let ((read, write), position) = match choice {
            Choice::Position(position) => {
                self.expect(position <= self.graph.locations()[location].writes.len())?;
                (at(&self.graph, position), Some(position))
            }
            Choice::Promise(value) => (halves(Source::Promised, value), None),
            _ => {
                self.expect(choice == Choice::Wait)?;
                let since = self.graph.events().len();
                self.states[thread] = State::Waiting {
                    location,
                    since,
                    asked,
                };
                return None;
            }
        };
        if blocks && write.is_none() {
            self.states[thread] = State::Stuck;
            return None;
        }
        if let (Some(write), None, None) = (&write, position, self.trail.scheduled()) {
            self.show(Some(&read), write, false);
        }
        let value = read.value;
        let event = self.add(read, 0);
        self.steps[event as usize] = Steps { asked, chose };
        self.promised.extend(position.is_none().then_some(event));
        if self.settings.skips_barriers && self.trail.scheduled().is_none() {
            self.show_read(event as usize);
        }
        if let Some(write) = write
            && self.store(write, position).is_none()
        {
            self.forget_from(event as usize);
            return None;
        }
        Some(Done { event, value })
    }

    /// Adds a write just after `position`, or else at each place in turn.
    fn store(&mut self, write: Event, position: Option<usize>) -> Option<EventId> {
        let (thread, location) = (write.thread, write.location);
        let newest = self.graph.locations()[location].writes.len();
        let places = |this: &mut Self, choices: &mut Vec<Choice>| {
            for position in (this.graph.reached(thread, location)..=newest).rev() {
                if this.graph.is_taken(location, position) {
                    continue;
                }
                match this.judge(&write, None, position, position == newest) {
                    Verdict::Allowed => choices.push(Choice::Position(position)),
                    Verdict::Forbidden if position == newest => this.show(None, &write, true),
                    Verdict::Forbidden => {}
                    Verdict::Overtaken => break,
                }
            }
        };
        let choice = match position {
            Some(position) => Choice::Position(position),
            None => self.choose(thread, places)?,
        };
        let position = match choice {
            Choice::Position(position) if position <= newest => position,
            _ => return self.expect(false).and(None),
        };
        let id = self.add(write, position);
        if !self.promised.is_empty() {
            self.keep_promises(id)?;
        }
        Some(id)
    }

    /// Lets a new store keep, or not keep, each promise of its value.
    fn keep_promises(&mut self, id: EventId) -> Option<()> {
        let events = self.graph.events();
        let Event {
            thread,
            location,
            value,
            ..
        } = events[id as usize];
        // A store that follows from no promise could have been waited for.
        let leads_here = |&load: &EventId| {
            (self.clocks).leads_to(load as usize, events[load as usize].thread, id as usize)
        };
        if !self.promised.iter().any(leads_here) {
            return Some(());
        }
        for index in 0..self.promised.len() {
            let load = self.promised[index];
            let read = &self.graph.events()[load as usize];
            let fits = (read.location, read.value) == (location, value) && read.thread != thread;
            if !fits || !read.reads(Source::Promised) {
                continue;
            }
            let choice = self.choose(thread, |this, choices| {
                this.graph.set_source(load, Source::Write(id));
                if this.graph.is_coherent(location)
                    && consistency::races(&this.graph, this.settings.open_sections).is_some()
                {
                    choices.push(Choice::Accept);
                    this.note_kept(load as usize, value);
                }
                this.graph.set_source(load, Source::Promised);
                choices.push(Choice::Decline);
            })?;
            if choice == Choice::Accept {
                self.graph.set_source(load, Source::Write(id));
                if self.related == id as usize + 1 {
                    self.rebuild();
                }
            }
        }
        Some(())
    }

    fn add(&mut self, event: Event, position: usize) -> EventId {
        let (id, depth) = (
            self.graph.events().len() as EventId,
            &mut self.sections[event.thread],
        );
        match event.kind {
            Kind::Fence(Fence::RcuLock) => *depth += 1,
            Kind::Fence(Fence::RcuUnlock) => *depth = depth.saturating_sub(1),
            _ => *depth += u32::from(event.is_srcu_lock()),
        }
        self.clocks.push(id, &event);
        self.steps.push(Steps::default());
        self.graph.push(event, position);
        if self.related <= id as usize {
            let verdict = self.relations.push(&self.graph, Check::Nothing);
            self.trail.has_diverged |= verdict != Verdict::Allowed;
            self.related = id as usize + 1;
            if self.graph.events()[id as usize].is_write() {
                self.show_races(id as usize);
            }
        }
        id
    }

    /// Forgets the read of an update whose write has no place.
    fn forget_from(&mut self, len: usize) {
        self.graph.truncate(len);
        self.clocks.truncate(len);
        self.steps.truncate(len);
        self.promised.retain(|&load| (load as usize) < len);
        self.rebuild();
    }

    /// The next step's choice. `None` if there is none, and then the thread is stuck.
    fn choose(
        &mut self,
        thread: usize,
        list: impl FnOnce(&mut Self, &mut Vec<Choice>),
    ) -> Option<Choice> {
        let events = self.graph.events().len();
        let choice = self.trail.repeat(thread, events).unwrap_or_else(|| {
            let mut choices = std::mem::take(&mut self.choices);
            choices.clear();
            list(self, &mut choices);
            let choice = self.trail.branch(thread, events, &choices);
            self.choices = choices;
            choice
        });
        if choice == Choice::Stuck {
            self.states[thread] = State::Stuck;
        }
        (choice != Choice::Stuck).then_some(choice)
    }

    /// `None` unless a repeated step `fits` what the thread asks for now.
    fn expect(&mut self, fits: bool) -> Option<()> {
        self.trail.has_diverged |= !fits;
        fits.then_some(())
    }

    /// Whether the graph would be consistent with one more access or fence.
    fn judge(
        &mut self,
        first: &Event,
        write: Option<&Event>,
        position: usize,
        is_newest: bool,
    ) -> Verdict {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat();
        }
        // Nothing comes after the newest event in coherence order, so only RCU can forbid it.
        let OpenSections { rcu, srcu } = self.settings.open_sections;
        let is_in_section = self.sections[first.thread] > 0 && (rcu || srcu);
        let ends_section = first.kind == Kind::Fence(Fence::RcuUnlock) || first.is_srcu_unlock();
        let check = match self.has_grace_period {
            true if !is_newest || is_in_section || ends_section => Check::All,
            _ if is_newest => return Verdict::Allowed,
            _ => Check::WithoutRcu,
        };
        let (len, mut verdict) = (self.graph.events().len(), Verdict::Allowed);
        for event in [first].into_iter().chain(write) {
            if verdict == Verdict::Allowed {
                self.graph.push(event.clone(), position);
                verdict = self.relations.push(&self.graph, check);
            }
        }
        self.graph.truncate(len);
        self.relations.truncate(len);
        verdict
    }
}

//! The search for every execution that LKMM allows.
//!
//! The program is run again for each execution, and its events are added in program order.
//!
//! | event | tries |
//! |---|---|
//! | a store | each place in coherence order |
//! | a load | each store so far; waiting for a later one; and a promised value, which a store that comes *after* the load must then have |
//!
//! The graph is consistent after each step. A load waits, or takes a promise, only once some
//! execution has shown a store that it could read that way. Each graph with no cycle of program
//! order and reads is reached once. The others are remembered, and reported once.

use rustc_hash::FxHashSet;

use super::axioms::Timing;
use super::event::{Access, Deps, Event, EventId, Fence, Kind, Op, Order, Role, Source};
use super::graph::Graph;
use super::load_buffering::{self, Candidate};
use super::plain::{self, Race};
use super::program_order::Barriers;
use super::rcu::OpenSections;
use super::relation::{MAX_EVENTS, with_width};
use super::trail::{Choice, Trail};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) threads: usize,
    pub(crate) open_sections: OpenSections,
    /// Also seek the load buffering that needs a thread to skip a barrier, by a branch or a failed
    /// `cmpxchg()`, because of the very value that it reads early.
    pub(crate) skips_barriers: bool,
    /// The most steps of one execution that may take other than their first choice.
    pub(crate) bound: Option<u8>,
}

/// An access that has been made.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Done {
    /// Its first event.
    pub(crate) event: EventId,
    /// What it read; or what a store wrote.
    pub(crate) value: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// Each thread has retired, and LKMM allows the graph.
    Complete(Vec<Race>),
    /// The same, for a graph that has been reported before.
    Repeated,
    /// Some thread waits for a store that never came. The graph is allowed as far as it goes.
    Waiting,
    /// It is no execution: a promise is not kept, or a thread has no way on.
    Impossible,
    /// It has more than [`MAX_EVENTS`] events.
    TooLong,
    /// The program did not repeat itself.
    Nondeterministic,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    /// It runs only if no other can.
    GivingWay,
    /// Its load declined the events before number `since`, having first been asked at step `asked`.
    Waiting {
        location: usize,
        since: usize,
        asked: usize,
    },
    Stuck,
    Retired,
}

/// The steps at which a load was first asked, and at which it chose.
#[derive(Clone, Copy, Default)]
struct Steps {
    asked: usize,
    chose: usize,
}

#[derive(Default)]
pub(crate) struct Explorer {
    settings: Settings,
    trail: Trail,
    cyclic_graphs: FxHashSet<u128>,

    // The rest starts afresh for each execution.
    graph: Graph,
    states: Vec<State>,
    /// For each thread and then for each event, and in that for each thread: one more than the
    /// number of its last event that leads here by program order and reads.
    clocks: Vec<EventId>,
    steps: Vec<Steps>,
    promised: Vec<EventId>,
    candidates: Vec<Candidate>,
    has_grace_period: bool,
    is_too_long: bool,
    choices: Vec<Choice>,
}

impl Explorer {
    pub(crate) fn new(settings: Settings) -> Self {
        let mut explorer = Self {
            settings,
            ..Self::default()
        };
        explorer.graph.threads = settings.threads;
        explorer
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Starts an execution.
    pub(crate) fn begin(&mut self) {
        let threads = self.settings.threads;
        self.trail.rewind();
        self.graph.clear();
        self.states.clear();
        self.states.resize(threads, State::Ready);
        self.clocks.clear();
        self.clocks.resize(threads * threads, 0);
        self.steps.clear();
        self.promised.clear();
        self.candidates.clear();
        (self.has_grace_period, self.is_too_long) = (false, false);
    }

    /// The thread to run until it retires, gives way or is refused. `None` once none can run.
    pub(crate) fn next_thread(&mut self) -> Option<usize> {
        if self.trail.has_diverged || self.is_too_long {
            return None;
        }
        let can_run = |state: &State| match *state {
            State::Ready => true,
            State::Waiting {
                location, since, ..
            } => {
                let mut writes = self.graph.locations()[location].writes.iter();
                writes.any(|&write| write as usize >= since)
            }
            State::GivingWay | State::Stuck | State::Retired => false,
        };
        let first = || self.states.iter().position(can_run);
        let last = || {
            self.states
                .iter()
                .position(|&state| state == State::GivingWay)
        };
        let thread = self.trail.scheduled().or_else(first).or_else(last)?;
        match self.states[thread] {
            State::GivingWay => self.states[thread] = State::Ready,
            State::Stuck | State::Retired => {
                self.trail.has_diverged = true;
                return None;
            }
            State::Ready | State::Waiting { .. } => {}
        }
        Some(thread)
    }

    /// The thread will add no more events.
    pub(crate) fn retire(&mut self, thread: usize) {
        self.states[thread] = State::Retired;
    }

    /// The thread stops, until the others have gone as far as they can. That changes the order in
    /// which threads run, and not the executions that are found.
    pub(crate) fn give_way(&mut self, thread: usize) {
        self.states[thread] = State::GivingWay;
    }

    /// Whether some load has a value that no store has backed yet. What follows may never happen.
    pub(crate) fn is_speculating(&self) -> bool {
        let is_open = |&load: &EventId| self.is_promised(load);
        self.promised.iter().any(is_open)
    }

    fn is_promised(&self, load: EventId) -> bool {
        self.graph.events()[load as usize].kind == Kind::Read(Source::Promised)
    }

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
            let ends_section = matches!(fence, Fence::RcuUnlock | Fence::SrcuUnlock(_));
            let is_harmless = !ends_section && !event.is_grace_period();
            if is_harmless || this.allows(true, |graph| _ = graph.push(event.clone(), 0)) {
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
                    self.show_store(self.graph.events().len(), &event, None);
                }
                let event = self.store(event, None)?;
                Some(Done { event, value })
            }
            _ => self.load(event, access),
        }
    }

    /// The access as a write.
    fn event(&mut self, thread: usize, location: usize, access: &Access<'_>) -> Option<Event> {
        self.is_too_long |= self.graph.events().len() + 2 > MAX_EVENTS;
        (!self.is_too_long).then(|| Event {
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
            for position in (this.graph.reached(thread, location)..=newest).rev() {
                let (read, write) = at(&this.graph, position);
                let source = read.source();
                if since.is_some_and(|since| source.is_none_or(|source| source < since)) {
                    continue;
                }
                match &write {
                    Some(write) => this.show_store(this.graph.events().len(), write, source),
                    None if blocks => continue,
                    None => {}
                }
                let is_free = write.is_none() || !this.graph.is_taken(location, position);
                let add = |graph: &mut Graph| {
                    graph.push(read, 0);
                    write.map(|write| graph.push(write, position));
                };
                if is_free && this.allows(position == newest, add) {
                    choices.push(Choice::Position(position));
                }
            }
            // Reading the newest store holds no other thread back, so what follows from that shows
            // whether waiting is of use. Any other choice might hide the store that it waits for.
            if choices.first() != Some(&Choice::Position(newest)) {
                choices.push(Choice::Wait);
            }
            if since.is_none() && !blocks {
                choices.extend(access.guesses.iter().map(|&guess| Choice::Promise(guess)));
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
        let value = read.value;
        let event = self.add(read, 0);
        self.steps[event as usize] = Steps { asked, chose };
        self.promised.extend(position.is_none().then_some(event));
        if let Some(write) = write {
            if position.is_none() && self.trail.scheduled().is_none() {
                self.show_store(event as usize, &write, None);
            }
            if self.store(write, position).is_none() {
                self.graph.truncate(event as usize);
                self.forget_from(event as usize);
                return None;
            }
        }
        Some(Done { event, value })
    }

    /// Adds a write just after `position`, or else at each place in turn.
    fn store(&mut self, write: Event, position: Option<usize>) -> Option<EventId> {
        let (thread, location, value) = (write.thread, write.location, write.value);
        let newest = self.graph.locations()[location].writes.len();
        let places = |this: &mut Self, choices: &mut Vec<Choice>| {
            for position in (this.graph.reached(thread, location)..=newest).rev() {
                let add = |graph: &mut Graph| _ = graph.push(write.clone(), position);
                if !this.graph.is_taken(location, position) && this.allows(position == newest, add)
                {
                    choices.push(Choice::Position(position));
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

        // A store that follows from no promise could have been waited for.
        let follows = |&load: &EventId| self.precedes(load as usize, id as usize);
        let promises = if self.promised.iter().any(follows) {
            self.promised.len()
        } else {
            0
        };
        for index in 0..promises {
            let load = self.promised[index];
            let read = &self.graph.events()[load as usize];
            let fits = (read.location, read.value) == (location, value) && read.thread != thread;
            if !fits || !self.is_promised(load) {
                continue;
            }
            let choice = self.choose(thread, |this, choices| {
                this.graph.set_source(load, Source::Write(id));
                if this.graph.is_coherent(location) && this.allows(false, |_| {}) {
                    choices.push(Choice::Accept);
                }
                this.graph.set_source(load, Source::Promised);
                choices.push(Choice::Decline);
            })?;
            if choice == Choice::Accept {
                self.graph.set_source(load, Source::Write(id));
            }
        }
        Some(id)
    }

    /// Shows a store that is about to be added, or that an update of `source` would add, to the
    /// loads that came too early to choose it. `event` is the number of the access's first event.
    fn show_store(&mut self, event: usize, store: &Event, source: Option<usize>) {
        let (events, threads) = (self.graph.events(), self.settings.threads);
        for &load in &self.graph.locations()[store.location].accesses {
            let (id, read) = (load as usize, &events[load as usize]);
            if !read.is_read() || read.thread == store.thread || self.is_promised(load) {
                continue;
            }
            let is_cause = self.clocks[store.thread * threads + read.thread] > load
                || source.is_some_and(|source| self.precedes(id, source));
            if !is_cause {
                self.trail.offer(self.steps[id].chose, Choice::Wait);
            } else if !(read.is_acquire() && !read.may_fail) {
                self.candidates.push(Candidate {
                    event,
                    source,
                    value: store.value,
                    load,
                    thread: store.thread,
                });
            }
        }
    }

    /// Whether program order and reads lead from `earlier` to `later`, promises aside.
    fn precedes(&self, earlier: usize, later: usize) -> bool {
        let (threads, thread) = (self.settings.threads, self.graph.events()[earlier].thread);
        self.clocks[(threads + later) * threads + thread] as usize > earlier
    }

    fn add(&mut self, event: Event, position: usize) -> EventId {
        let (threads, thread, source) = (self.settings.threads, event.thread, event.source());
        let (id, own) = (self.graph.push(event, position), thread * threads);
        if let Some(source) = source {
            for other in 0..threads {
                let theirs = self.clocks[(threads + source) * threads + other];
                self.clocks[own + other] = self.clocks[own + other].max(theirs);
            }
        }
        self.clocks[own + thread] = id + 1;
        self.clocks.extend_from_within(own..own + threads);
        self.steps.push(Steps::default());
        id
    }

    /// Forgets the read of an update whose write has no place.
    fn forget_from(&mut self, len: usize) {
        let threads = self.settings.threads;
        self.clocks.truncate((threads + len) * threads);
        self.steps.truncate(len);
        self.promised.retain(|&load| (load as usize) < len);
    }

    /// The next step's choice. `None` if there is none, and then the thread is stuck.
    fn choose(
        &mut self,
        thread: usize,
        list: impl FnOnce(&mut Self, &mut Vec<Choice>),
    ) -> Option<Choice> {
        let choice = self.trail.repeat(thread).unwrap_or_else(|| {
            let mut choices = std::mem::take(&mut self.choices);
            choices.clear();
            list(self, &mut choices);
            let choice = self.trail.branch(thread, &choices);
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

    /// Whether the graph would be consistent after `add`. Nothing comes after an event that
    /// `is_newest` in coherence order, so only RCU can forbid one.
    fn allows(&mut self, is_newest: bool, add: impl FnOnce(&mut Graph)) -> bool {
        if is_newest && !self.has_grace_period {
            return true;
        }
        let len = self.graph.events().len();
        add(&mut self.graph);
        let is_consistent = self.races().is_some();
        self.graph.truncate(len);
        is_consistent
    }

    /// The races so far. `None` if the graph is not consistent.
    pub(crate) fn races(&self) -> Option<Vec<Race>> {
        with_width!(self.graph.events().len(), W => {
            let timing = Timing::<W>::new(&self.graph, self.settings.open_sections)?;
            plain::races(&self.graph, &timing, plain::conflicts(&self.graph))
        })
    }

    /// Ends an execution in which no thread can run.
    pub(crate) fn conclude(&mut self) -> Ending {
        if self.is_too_long {
            return Ending::TooLong;
        }
        if self.trail.has_diverged {
            return Ending::Nondeterministic;
        }
        let len = self.graph.events().len();
        let is_impossible = self.is_speculating() || self.states.contains(&State::Stuck);
        let is_complete = self.states.iter().all(|&state| state == State::Retired);
        let races = match is_complete && !plain::conflicts(&self.graph).is_empty() {
            true => self.races().expect("each step keeps the graph consistent"),
            false => Vec::new(),
        };
        self.offer_promises(!races.is_empty());
        if is_impossible {
            return Ending::Impossible;
        }
        if !is_complete {
            return Ending::Waiting;
        }
        let is_cyclic =
            || with_width!(len, W => load_buffering::causes::<W>(&self.graph).is_none());
        match self.promised.is_empty()
            || is_cyclic() && self.cyclic_graphs.insert(self.graph.fingerprint())
        {
            true => Ending::Complete(races),
            false => Ending::Repeated,
        }
    }

    fn offer_promises(&mut self, has_race: bool) {
        let (events, mut candidates) = (self.graph.events(), std::mem::take(&mut self.candidates));
        if has_race {
            // The stores of the repeated steps were shown to a graph that may have had no race.
            for (event, store) in events
                .iter()
                .enumerate()
                .filter(|(_, event)| event.is_write())
            {
                let accesses = self.graph.locations()[store.location].accesses.iter();
                candidates.extend(accesses.filter_map(|&load| {
                    let read = &events[load as usize];
                    let (value, thread) = (store.value, store.thread);
                    (read.is_read() && read.thread != thread && self.precedes(load as usize, event))
                        .then_some(Candidate {
                            event,
                            source: None,
                            value,
                            load,
                            thread,
                        })
                }));
            }
        }
        // A thread that waited or got stuck did not add the event that it showed.
        candidates.retain(|candidate| {
            let location = events[candidate.load as usize].location;
            events.get(candidate.event).is_some_and(|event| {
                (event.thread, event.location) == (candidate.thread, location)
                    && !matches!(event.kind, Kind::Fence(_))
            })
        });
        if !candidates.is_empty() {
            let barriers = match self.settings.skips_barriers {
                true => Barriers::Unconditional,
                false => Barriers::All,
            };
            let precedes = |earlier, later| self.precedes(earlier, later);
            with_width!(events.len(), W => load_buffering::retain_possible::<W>(
                &self.graph, &mut candidates, barriers, has_race, precedes,
            ));
        }
        for Candidate { load, value, .. } in candidates.drain(..) {
            self.trail
                .offer(self.steps[load as usize].asked, Choice::Promise(value));
        }
        self.candidates = candidates;
    }

    /// Moves on to the next execution. False if there is none.
    pub(crate) fn advance(&mut self) -> bool {
        self.trail.advance(self.settings.bound)
    }
}

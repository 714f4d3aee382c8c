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
//! execution has shown a store that it could read that way.
//!
//! # Why none is missed
//!
//! - Without a cycle of program order and reads, a graph has an order in which each load comes
//!   after its store. A load that reads the newest store holds no thread back, so the execution in
//!   which it does so shows the store that it should wait for. Such a graph is reached just once.
//! - In a cycle, some load must be promised its value. The store does not depend on that load, so
//!   it is shown when the load reads an older value. An update that does so takes a place among the
//!   stores, and may displace the updates that lead to its value. But then the first of those is
//!   shown, and under that promise the rest are. Such a graph is remembered, and reported once.
//!
//! # What is missed
//!
//! - A value that comes out of thin air, unless it is among the access's guesses. No execution
//!   shows it. LKMM allows that where a plain access or the end of an `if` breaks the dependency.
//! - A cycle through a load and a store of which one is plain, if a barrier orders them in each
//!   execution without the cycle.
//! - Without [`Settings::skips_barriers`], any cycle that must skip a barrier.

mod clocks;
mod evidence;
mod frontier;
mod offers;
mod steps;
mod trail;

use rustc_hash::FxHashSet;

use self::clocks::Clocks;
use self::evidence::Evidence;
pub(crate) use self::frontier::{Frontier, Task};
use self::trail::{Choice, Trail};
use super::consistency::{self, Consistency};
use super::event::{EventId, Source};
use super::graph::Graph;
use super::load_buffering;
use super::plain::Race;
use super::rcu::OpenSections;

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
    /// It has more than [`MAX_EVENTS`](super::MAX_EVENTS) events.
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

pub(crate) struct Explorer {
    settings: Settings,
    trail: Trail,
    evidence: Evidence,
    cyclic_graphs: FxHashSet<u128>,
    relations: Box<dyn Consistency>,
    /// How many events the relations hold, and how many they can.
    related: usize,
    capacity: usize,
    /// Called as each choice is judged, since in a large graph a single step may take seconds.
    pub(crate) heartbeat: Option<Box<dyn Fn()>>,

    // The rest starts afresh for each execution.
    graph: Graph,
    states: Vec<State>,
    /// How many read-side sections each thread may be in. One of SRCU's counts for good.
    sections: Vec<u32>,
    clocks: Clocks,
    /// For each event.
    steps: Vec<Steps>,
    promised: Vec<EventId>,
    has_grace_period: bool,
    is_too_long: bool,
    choices: Vec<Choice>,
}

impl Default for Explorer {
    fn default() -> Self {
        Self::new(Settings::default())
    }
}

impl Explorer {
    pub(crate) fn new(settings: Settings) -> Self {
        let mut graph = Graph::default();
        graph.threads = settings.threads;
        let relations = consistency::new(0, settings.threads, settings.open_sections);
        Self {
            settings,
            trail: Trail::default(),
            evidence: Evidence::default(),
            cyclic_graphs: FxHashSet::default(),
            related: 0,
            capacity: relations.capacity(),
            heartbeat: None,
            relations,
            graph,
            states: Vec::new(),
            sections: Vec::new(),
            clocks: Clocks::default(),
            steps: Vec::new(),
            promised: Vec::new(),
            has_grace_period: false,
            is_too_long: false,
            choices: Vec::new(),
        }
    }

    /// Makes room in the relations for this many events.
    #[cold]
    fn widen(&mut self, room: usize) {
        self.relations = consistency::new(room, self.settings.threads, self.settings.open_sections);
        self.capacity = self.relations.capacity();
        self.rebuild();
    }

    fn rebuild(&mut self) {
        // Each choice was consistent when it was listed.
        self.trail.has_diverged |= self.relations.rebuild(&self.graph).is_none();
        self.related = self.relations.len();
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Starts an execution.
    pub(crate) fn begin(&mut self) {
        let threads = self.settings.threads;
        let (unchanged, declines) = self.trail.rewind();
        self.relations.truncate(unchanged - usize::from(declines));
        self.related = self.relations.len();
        self.graph.clear();
        self.states.clear();
        self.states.resize(threads, State::Ready);
        self.sections.clear();
        self.sections.resize(threads, 0);
        self.clocks.clear(threads);
        self.steps.clear();
        self.promised.clear();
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

    /// A thread that was retired before its first event begins after all. That event must read a
    /// store of the thread that starts it.
    pub(crate) fn start(&mut self, thread: usize) {
        self.states[thread] = State::Ready;
    }

    /// The thread stops, until the others have gone as far as they can. That changes the order in
    /// which threads run, and not the executions that are found.
    pub(crate) fn give_way(&mut self, thread: usize) {
        self.states[thread] = State::GivingWay;
    }

    /// Whether some load has a value that no store has backed yet. What follows may never happen.
    pub(crate) fn is_speculating(&self) -> bool {
        let is_open = |&load: &EventId| self.graph.events()[load as usize].reads(Source::Promised);
        self.promised.iter().any(is_open)
    }

    /// Changes the value of a plain write whose thread has added only plain accesses since. A load
    /// of another thread that has read it races with it.
    ///
    /// That does not hold once some load has taken a promise. Then this changes nothing and returns
    /// false, and the new value needs a write of its own.
    #[must_use]
    pub(crate) fn overwrite(&mut self, write: EventId, value: u64) -> bool {
        if self.promised.is_empty() {
            self.graph.set_value(write, value);
        }
        self.promised.is_empty()
    }

    /// The races so far. `None` if the graph is not consistent.
    pub(crate) fn races(&self) -> Option<Vec<Race>> {
        self.relations.races(&self.graph)
    }

    /// The same, if these accesses were plain.
    pub(crate) fn races_if_plain(&self, accesses: &[usize]) -> Option<Vec<Race>> {
        let graph = self.graph.with_plain(accesses);
        consistency::races(&graph, self.settings.open_sections)
    }

    /// Ends an execution in which no thread can run.
    pub(crate) fn conclude(&mut self) -> Ending {
        if self.is_too_long {
            return Ending::TooLong;
        }
        if self.trail.has_diverged {
            return Ending::Nondeterministic;
        }
        self.offer_postponed();
        if self.is_speculating() || self.states.contains(&State::Stuck) {
            return Ending::Impossible;
        }
        if self.states.iter().any(|&state| state != State::Retired) {
            return Ending::Waiting;
        }
        let is_new = self.promised.is_empty()
            || load_buffering::has_cycle(&self.graph)
                && self.cyclic_graphs.insert(self.graph.fingerprint());
        match is_new {
            true => Ending::Complete(self.races().expect("each step keeps the graph consistent")),
            false => Ending::Repeated,
        }
    }

    /// What is left of the search, after [`Self::advance`].
    pub(crate) fn pause(&self) -> Task {
        let (steps, fixed) = self.trail.parts();
        Task {
            steps: steps.to_vec(),
            fixed,
            evidence: self.evidence.clone(),
        }
    }

    pub(crate) fn resume(settings: Settings, task: Task) -> Self {
        Self {
            trail: Trail::new(task.steps, task.fixed),
            evidence: task.evidence,
            ..Self::new(settings)
        }
    }

    /// Moves on to the next execution. False if there is none.
    pub(crate) fn advance(&mut self) -> bool {
        let has_more = self.trail.advance(self.settings.bound);
        self.evidence.backtrack(self.trail.len());
        has_more
    }
}

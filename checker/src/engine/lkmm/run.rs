//! What the engine knows of the current execution, and how it adds events to it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::private::Private;
use crate::data::{Access, FailureKind, Site};
use crate::lkmm::{self, Done, EventId, Explorer};
use crate::state::annotations::Annotations;
use crate::state::flow::Deps;
use crate::state::labels::Labels;
use crate::state::{Execution, fiber, with};

/// Past this many events, progress is reported during an execution too.
const LARGE_GRAPH: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    /// A marked access or a fence, whose row of the trace follows its event.
    Marked,
    /// The same, for an access that nothing need depend on. See [`super::private`].
    Private,
    /// A plain access, whose row comes first.
    Plain,
    Allocate,
    Free,
    /// One with no row of its own.
    Implied,
}

/// Where an event came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub(super) cause: Cause,
    pub(super) site: Site,
    pub(super) handler: Option<usize>,
    pub(super) annotations: Annotations,
    /// The length of the trace when the event was added.
    pub(super) traced: usize,
}

/// Memory that has events.
#[derive(Clone, Copy)]
pub(super) struct Known {
    pub(super) size: usize,
    /// Its address in the graph, which changes when it is written with no event.
    pub(super) key: u64,
    /// Whether the graph has its value. If not, real memory has.
    pub(super) is_in_graph: bool,
}

/// A plain access that can stand for the next ones to its location.
#[derive(Clone, Copy)]
pub(super) struct Repeatable {
    pub(super) event: EventId,
    pub(super) deps: Deps,
}

#[derive(Default)]
pub(super) struct Progress {
    /// It waits in this update.
    pub(super) awaits: Option<Access>,
    /// It will not run again, though it has not finished.
    pub(super) is_stopped: bool,
    /// Its plain accesses since its last event of another kind, by location.
    pub(super) repeatable: FxHashMap<usize, Repeatable>,
    /// What it has stored while it only learns, which adds no events.
    pub(super) probed: FxHashMap<usize, u64>,
    pub(super) private: Private,
}

#[derive(Default)]
pub(super) struct Run {
    pub(super) explorer: Explorer,
    pub(super) origins: Vec<Origin>,
    pub(super) known: FxHashMap<usize, Known>,
    pub(super) threads: Vec<Progress>,
    pub(super) frees: Vec<EventId>,
    /// The lock of each open SRCU section, by its index.
    pub(super) srcu_sections: Vec<(u64, EventId)>,
    pub(super) has_grace_period: bool,
    /// The first failure, while it is in doubt.
    pub(super) suspected: Option<(FailureKind, String)>,
}

thread_local! {
    static RUN: RefCell<Run> = RefCell::default();
}

#[inline]
pub(super) fn on<R>(act: impl FnOnce(&mut Run, &mut Execution) -> R) -> R {
    RUN.with_borrow_mut(|run| with(|x| act(run, x)))
}

/// Whether the execution goes on only for what the survey learns: the thread probes a loop, or the
/// survey has grown. It then runs on alone, with no events, until it must wait. So one run shows the
/// survey a whole array.
#[inline]
pub(super) fn only_learns(x: &Execution) -> bool {
    x.survey.grew || x.threads[x.current].is_probing()
}

/// Makes a request until the explorer grants it. Other threads run in between.
#[inline]
pub(super) fn insist<R>(mut request: impl FnMut(&mut Run, &mut Execution) -> Option<R>) -> R {
    loop {
        match on(|run, x| (!x.survey.grew).then(|| request(run, x)).flatten()) {
            Some(granted) => return granted,
            None => fiber::suspend(),
        }
    }
}

fn loads(labels: &Labels, deps: Deps) -> lkmm::Deps<'_> {
    lkmm::Deps {
        address: labels.events(deps.address),
        data: labels.events(deps.data),
        control: labels.events(deps.control),
    }
}

impl Run {
    pub(super) fn begin(&mut self, threads: usize) {
        self.explorer.begin();
        self.origins.clear();
        self.known.clear();
        self.threads.resize_with(threads, Progress::default);
        for thread in &mut self.threads {
            (thread.awaits, thread.is_stopped) = (None, false);
            thread.repeatable.clear();
            thread.probed.clear();
            thread.private.clear();
        }
        self.frees.clear();
        self.srcu_sections.clear();
        (self.has_grace_period, self.suspected) = (false, None);
    }

    /// Whether what has happened so far might turn out to be part of no execution.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.has_grace_period || self.explorer.is_speculating()
    }

    /// The thread waits or ends. If it is a reader, a grace period might never end. LKMM has no
    /// such execution, so it cannot show the deadlock.
    pub(super) fn note_wait(&self, x: &mut Execution, thread: usize) {
        let events = self.explorer.graph().events();
        let is_own = |&(_, lock): &(u64, EventId)| events[lock as usize].thread == thread;
        let is_reader = x.threads[thread].rcu_depth > 0 || self.srcu_sections.iter().any(is_own);
        x.coverage.needs_real_time |= is_reader && x.survey.has_grace_period;
    }

    /// Adds an access of the current thread. `None` if the thread must stop, and ask again.
    #[inline]
    pub(super) fn access(
        &mut self,
        x: &mut Execution,
        access: lkmm::Access<'_>,
        deps: Deps,
        (cause, site): (Cause, Site),
    ) -> Option<Done> {
        let deps = loads(&x.labels, deps);
        let done = (self.explorer).access(x.current, &lkmm::Access { deps, ..access })?;
        self.note(x, cause, site);
        Some(done)
    }

    /// The same for a fence. `locks` has the event of the section that an SRCU unlock ends.
    pub(super) fn fence(
        &mut self,
        x: &mut Execution,
        fence: lkmm::Fence,
        locks: &[EventId],
        (cause, site): (Cause, Site),
    ) -> Option<EventId> {
        let deps = lkmm::Deps {
            address: &[],
            data: locks,
            control: x.labels.events(x.threads[x.current].deps.control),
        };
        let event = self.explorer.fence(x.current, fence, deps)?;
        self.threads[x.current].private.has_read_barrier |=
            matches!(fence, lkmm::Fence::Rmb | lkmm::Fence::AcquireAfterCtrl);
        self.note(x, cause, site);
        Some(event)
    }

    #[inline]
    fn note(&mut self, x: &mut Execution, cause: Cause, site: Site) {
        let origin = Origin {
            cause,
            site,
            handler: x.thread().activity.handler,
            annotations: x.thread().activity.annotations,
            traced: x.trace.len(),
        };
        (self.origins).resize(self.explorer.graph().events().len(), origin);
        if self.origins.len() > LARGE_GRAPH && self.explorer.heartbeat.is_none() {
            let (progress, model) = (Rc::clone(&x.progress), x.program.name.clone());
            self.explorer.heartbeat = Some(Box::new(move || progress.tick(&model)));
        }
        let Progress {
            repeatable,
            private,
            ..
        } = &mut self.threads[x.current];
        if cause != Cause::Private {
            private.interrupt();
        }
        if matches!(cause, Cause::Marked | Cause::Private | Cause::Implied)
            && !repeatable.is_empty()
        {
            repeatable.clear();
        }
    }
}

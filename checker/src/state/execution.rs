//! One run of a model, put together from its parts.

use std::ops::Range;
use std::ptr;
use std::rc::Rc;

use super::arena::Arena;
use super::casts::Casts;
use super::engine::{Alone, EngineOps};
use super::events::{Events, IRQ_WORK};
use super::hidden::Hidden;
use super::labels::{Field, Labels};
use super::progress::Progress;
use super::sampling::Sampling;
use super::story::Story;
use super::survey::{Sharing, Survey, Touch};
use super::thread::Thread;
use crate::data::extra::Extras;
use crate::data::history::Call;
use crate::data::plan::Points;
use crate::data::program::{Context, EventKind, Program};
use crate::data::weaken::Barriers;
use crate::data::{FailureKind, Place, Site, Step};

/// What the executions so far have come across. The driver reads it.
#[derive(Default)]
pub(crate) struct Coverage {
    pub(crate) barriers: Barriers,
    pub(crate) outcomes: Vec<&'static str>,
    /// Whether any has come to its final check.
    pub(crate) has_finished: bool,
    /// The most steps in one execution.
    pub(crate) longest: usize,
    /// Whether any C has run.
    pub(crate) ran_c: bool,
    /// The set of threads that have done something that the checker sees.
    pub(crate) seen: u64,
    /// The first sign that the code uses memory whose lifetime the checker does not know.
    pub(crate) untracked: Option<String>,
    /// The first race that a sample has shown on what the checker does not see.
    pub(crate) unseen: Option<String>,
    pub(crate) sampling: Sampling,
    /// Some call promises progress, or some reader could hold up a grace period for ever. Only
    /// an engine that runs in real time can judge those.
    pub(crate) needs_real_time: bool,
}

impl Coverage {
    /// Forgets what each engine must come across for itself.
    pub(crate) fn begin_pass(&mut self) {
        self.outcomes.clear();
        self.has_finished = false;
    }
}

/// Owned by `kernel::calls`.
#[derive(Default)]
pub(crate) struct History {
    pub(crate) calls: Vec<Call>,
    /// The set of those that have returned.
    pub(crate) returned: u64,
}

pub(crate) struct Execution {
    pub(crate) program: Rc<Program>,
    pub(crate) cpus: usize,
    globals: Range<usize>,

    // What is learnt over many executions.
    pub(crate) survey: Survey,
    pub(crate) coverage: Coverage,
    pub(crate) progress: Rc<Progress>,
    pub(crate) extras: Extras,

    // The rest starts afresh each time, but for the events' plan.
    /// With none, the set-up or the final check is running.
    pub(crate) racing: Option<&'static dyn EngineOps>,
    pub(crate) events: Events,
    pub(crate) arena: Arena,
    pub(crate) hidden: Hidden,
    pub(crate) labels: Labels,
    pub(crate) casts: Casts,
    /// The model's threads, and then the one that runs the set-up and the final check.
    pub(crate) threads: Vec<Thread>,
    pub(crate) current: usize,
    pub(crate) history: History,
    pub(crate) trace: Vec<Step>,
    pub(crate) fault: Option<(FailureKind, String)>,
    pub(crate) story: Option<Story>,
    /// What the set-up returned.
    pub(crate) state: *mut (),
}

impl Execution {
    pub(crate) fn new(program: Rc<Program>, extras: Extras) -> Self {
        let main = program.threads.len() + extras.threads.len();
        Self {
            cpus: program.cpus(),
            globals: program
                .globals
                .as_ref()
                .map_or(0..0, |globals| globals.addresses()),
            hidden: Hidden::new(&program, main + 1),
            program,
            extras,
            survey: Survey::default(),
            coverage: Coverage::default(),
            progress: Rc::default(),
            racing: None,
            events: Events::default(),
            arena: Arena::new(main + 1),
            labels: Labels::default(),
            casts: Casts::default(),
            threads: (0..=main).map(|_| Thread::default()).collect(),
            current: main,
            history: History::default(),
            trace: Vec::new(),
            fault: None,
            story: None,
            state: ptr::null_mut(),
        }
    }

    pub(crate) fn reset(&mut self) {
        (self.racing, self.current) = (None, self.main());
        (self.fault, self.story, self.state) = (None, None, ptr::null_mut());
        for (index, thread) in self.threads.iter_mut().enumerate() {
            thread.reset(self.program.threads.get(index).map(|thread| thread.cpu));
        }
        self.trace.clear();
        self.labels.clear();
        self.casts.clear();
        if !self.program.waivers.is_empty() {
            // A waiver may name a field.
            self.casts.keep();
        }
        self.history.calls.clear();
        self.history.returned = 0;
        self.events.reset(self.event_count());
        self.arena.reset();
        self.hidden.reset(&mut self.arena);
        if let Some(globals) = &self.program.globals {
            globals.restore();
        }
    }

    /// The thread that runs the set-up and the final check, and so the number of the others.
    #[inline]
    pub(crate) fn main(&self) -> usize {
        self.threads.len() - 1
    }

    #[inline]
    pub(crate) fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    /// The model's threads, but for the current one.
    pub(crate) fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let me = self.current;
        (0..self.main()).filter(move |&thread| thread != me)
    }

    /// Whether the threads are running, rather than the set-up or the final check.
    #[inline]
    pub(crate) fn is_racing(&self) -> bool {
        self.racing.is_some()
    }

    #[inline]
    pub(crate) fn engine(&self) -> &'static dyn EngineOps {
        self.racing.unwrap_or(&Alone)
    }

    /// Whether plain accesses to `address` are checked.
    #[inline]
    pub(crate) fn tracks(&self, address: usize) -> bool {
        self.arena.contains(address) || self.globals.contains(&address)
    }

    /// The current thread, or its handler, uses one of the checker's primitives.
    #[inline]
    pub(crate) fn note_seen(&mut self) {
        self.coverage.seen |= 1 << self.current;
    }

    /// Shows the survey an access of 1 to 8 bytes within one word.
    #[inline]
    pub(crate) fn survey(
        &mut self,
        address: usize,
        len: usize,
        write: bool,
        atomic: bool,
    ) -> Sharing {
        if !self.tracks(address) {
            return Sharing::UNKNOWN;
        }
        let (thread, in_frame) = (self.current, self.arena.is_in_frames(address));
        let interrupts = in_frame
            && (self.arena.frame_area(thread).start..self.thread().activity.interrupted_frames)
                .contains(&address);
        self.survey.note(Touch {
            address,
            len,
            thread,
            write,
            atomic,
            in_frame,
            interrupts,
        })
    }

    /// Shows the survey a marked access.
    #[inline]
    pub(crate) fn sharing(&mut self, place: Place, write: bool) -> Sharing {
        self.survey(place.address(), place.size(), write, true)
    }

    /// The current primitive's result depends on the read that the engine numbered `event`.
    #[inline]
    pub(crate) fn note_read(&mut self, event: Option<u32>) {
        if let Some(event) = event {
            let (read, thread) = (self.labels.of_event(event), &mut self.threads[self.current]);
            thread.loaded = self.labels.union(thread.loaded, read);
        }
    }

    /// The same for `bits` of a plain read of `width` bits.
    #[inline]
    pub(crate) fn note_part_read(&mut self, event: u32, bits: Range<usize>, width: usize) {
        let (label, thread) = (self.labels.of_event(event), &mut self.threads[self.current]);
        thread.loaded = match bits.len() == width {
            true => self.labels.union(thread.loaded, label),
            false => (self.labels).insert(thread.loaded, width, Field { bits, label }),
        };
    }

    /// Offers a point to the current thread's events that `wanted` picks. Returns one that strikes.
    #[inline]
    pub(crate) fn offer(
        &mut self,
        counts: bool,
        wanted: impl Fn(&EventKind) -> bool,
    ) -> Option<usize> {
        let me = self.racing.map(|_| self.current)?;
        self.events.offer(&self.program.events, counts, |event| {
            event.thread == me && wanted(&event.kind)
        })
    }

    /// Whether a newly found write has added points, and so changed what each plan means. An engine
    /// then ends its search, since the next execution might not repeat this one's steps.
    pub(crate) fn plans_are_outdated(&self) -> bool {
        let counts_writes = self.events.plan.points == Points::Distinct;
        self.survey.found_writes && counts_writes && self.event_count() > 0
    }

    /// An interrupt that could strike `thread` now, and has not struck yet.
    pub(crate) fn pending(&self, thread: usize) -> Option<usize> {
        let Thread {
            masks, irq_work, ..
        } = &self.threads[thread];
        let is_raised = !irq_work.is_empty() && masks.admits(Context::Irq);
        (self.events.pending(&self.program.events, thread, *masks))
            .or(is_raised.then_some(IRQ_WORK))
    }

    #[inline]
    pub(crate) fn record(&mut self, step: Step) {
        /// A loop that is too long to read is not worth its memory. A port's steps are all kept.
        const MOST_ROWS: usize = 200_000;
        let has_room = self.trace.len() < MOST_ROWS || self.events.plan.points == Points::Compared;
        if self.is_racing() && has_room {
            let handler = self.thread().activity.handler;
            self.trace.push(Step {
                thread: self.current,
                handler,
                ..step
            });
        }
    }

    /// Whether a port must make the same access.
    #[inline]
    pub(crate) fn compares(&self, site: Site) -> bool {
        !matches!(site, Site::Line(file, _) if self.program.excepted.iter().any(|end| file.ends_with(end)))
    }

    pub(crate) fn reach(&mut self, outcome: &'static str) {
        // The set-up takes paths too, but not under contention, which is what a model requires.
        if !self.state.is_null() && !self.coverage.outcomes.contains(&outcome) {
            self.coverage.outcomes.push(outcome);
        }
    }
}

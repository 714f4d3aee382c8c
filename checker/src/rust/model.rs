//! How a model is declared.

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use crate::data::history::{self, Spec};
use crate::data::program::{Body, Context, Event, EventKind, Program, Thread};
use crate::data::{Engine, Failure, Report};
use crate::driver;
use crate::kernel::heap;

/// State of type `S`, up to 32 threads, up to 8 events that strike them, and a final check.
///
/// An event belongs to the thread declared last before it. See the [crate] for an example.
#[must_use = "a model does nothing until it is checked"]
pub struct Model<S> {
    pub(crate) program: Program,
    state: PhantomData<fn(S) -> S>,
}

impl<S: 'static> Model<S> {
    /// A model whose state `setup` builds afresh, on CPU 0, for each execution.
    ///
    /// The state is dropped after the final check, and what the platform allocated must be freed
    /// by then.
    pub fn new(name: impl Into<String>, setup: impl Fn() -> S + 'static) -> Self {
        let setup = move || {
            let state = setup();
            let place = heap::allocate_state(std::alloc::Layout::new::<S>()).cast::<S>();
            // SAFETY: the place is fresh, and fits `S`.
            unsafe { place.write(state) };
            place.cast()
        };
        let program = Program {
            name: name.into(),
            cpus: None,
            setup: Box::new(setup),
            threads: Vec::new(),
            events: Vec::new(),
            finally: Vec::new(),
            // SAFETY: `lifecycle::end` passes the `S` that `setup` wrote, once, after the last body.
            drop: |state| unsafe { state.cast::<S>().drop_in_place() },
            judge: None,
            required: Vec::new(),
            required_paths: Vec::new(),
            bound: None,
            only: None,
            spawns: false,
            execution_limit: 100_000_000,
            turn_limit: 4_000_000,
            depth_limit: 4000,
            jobs: 1,
            excepted: Vec::new(),
            drift_excuse: None,
            globals: None,
            waivers: Vec::new(),
            replay: std::env::var("KSLOTS_CHECK_REPLAY").ok(),
            mistake: None,
        };
        Self {
            program,
            state: PhantomData,
        }
    }

    fn erase(body: impl Fn(&S) + 'static) -> Body {
        // SAFETY: an execution passes what `setup` returned, and drops it after the last body.
        Box::new(move |state| body(unsafe { &*state.cast::<S>() }))
    }

    /// Renames the model, for one that a shared helper began.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.program.name = name.into();
        self
    }

    /// Sets the CPU count that the code sees. The default is one more than the highest CPU used.
    pub fn cpus(mut self, cpus: usize) -> Self {
        self.program.cpus = Some(cpus);
        self
    }

    /// Adds a thread that starts on `cpu`. Threads on one CPU interleave as freely as any others,
    /// except that only one at a time can have preemption or interrupts off.
    pub fn thread(mut self, cpu: usize, body: impl Fn(&S) + 'static) -> Self {
        let name = format!("thread {}", self.program.threads.len());
        self.program.threads.push(Thread {
            name,
            cpu,
            body: Self::erase(body),
        });
        self
    }

    pub(crate) fn event(mut self, name: &str, kind: EventKind) -> Self {
        match self.program.threads.len().checked_sub(1) {
            Some(thread) => self.program.events.push(Event {
                name: name.into(),
                thread,
                kind,
            }),
            None => self.program.mistake = Some(format!("the {name} has no thread to strike")),
        }
        self
    }

    /// Runs `handler` once, to its end, at each step in turn at which softirqs are enabled.
    pub fn softirq(self, handler: impl Fn(&S) + 'static) -> Self {
        self.event(
            "softirq",
            EventKind::Interrupt(Context::Softirq, Self::erase(handler)),
        )
    }

    /// Runs `handler` once, to its end, at each step in turn at which IRQs are enabled.
    pub fn irq(self, handler: impl Fn(&S) + 'static) -> Self {
        self.event(
            "IRQ",
            EventKind::Interrupt(Context::Irq, Self::erase(handler)),
        )
    }

    /// Runs `handler` once, to its end, at each step in turn outside another NMI.
    pub fn nmi(self, handler: impl Fn(&S) + 'static) -> Self {
        self.event(
            "NMI",
            EventKind::Interrupt(Context::Nmi, Self::erase(handler)),
        )
    }

    /// Runs `handler` once, to its end, at each step in turn, those of other handlers included.
    pub fn signal(self, handler: impl Fn(&S) + 'static) -> Self {
        self.event(
            "signal",
            EventKind::Interrupt(Context::Signal, Self::erase(handler)),
        )
    }

    /// Moves the thread to `cpu` after each of its reads of the CPU number in turn, and after none.
    /// With preemption off, the move waits.
    pub fn migration(self, cpu: usize) -> Self {
        self.event("migration", EventKind::Migration(cpu))
    }

    /// Refuses each of the thread's allocations in turn, and none.
    pub fn allocation_failure(self) -> Self {
        self.event("allocation failure", EventKind::AllocationFailure)
    }

    /// Adds a check that runs once all threads have ended, and sees all that they wrote.
    pub fn finally(mut self, check: impl Fn(&S) + 'static) -> Self {
        self.program.finally.push(Self::erase(check));
        self
    }

    /// Requires each history of [`call`](crate::call)s to be linearizable, from the state `spec`.
    pub fn linearizable(mut self, spec: impl Spec) -> Self {
        self.program.judge = Some(Box::new(move |calls| {
            history::is_linearizable(&spec, calls)
        }));
        self
    }

    /// Requires each engine to have [`reached`](crate::reached) this outcome in some execution.
    pub fn require(mut self, outcome: &'static str) -> Self {
        self.program.required.push(outcome);
        self
    }

    /// Requires each engine to have taken this path, which the Rust names with
    /// `Observer::reached`. A port names none, and is held to them by the drift check.
    pub fn require_path(mut self, path: &'static str) -> Self {
        self.program.required_paths.push(path);
        self
    }

    /// Limits loom to this many preemptions in one execution, and the C11 and LKMM engines to this
    /// many departures: a load that does not read the newest store so far, or a store that does not come after it. The
    /// model is then not exhaustive, and its report says so. The sequential engine is never bounded.
    pub fn bound(mut self, bound: u8) -> Self {
        self.program.bound = Some(bound);
        self
    }

    /// Like [`bound`](Self::bound), unless the environment sets `KSLOTS_CHECK_DEEP`.
    pub fn quick_bound(self, bound: u8) -> Self {
        if std::env::var_os("KSLOTS_CHECK_DEEP").is_some() {
            self
        } else {
            self.bound(bound)
        }
    }

    /// Runs one engine only. The model is then not exhaustive. Loom and C11 refuse a model that
    /// runs C, and LKMM one that runs none.
    pub fn only(mut self, engine: Engine) -> Self {
        self.program.only = Some(engine);
        self
    }

    /// Fails the model once an engine has run this many executions. The default is 100 million.
    pub fn execution_limit(mut self, executions: u64) -> Self {
        self.program.execution_limit = executions;
        self
    }

    /// Gives up on a thread whose loops have turned this often in one execution. In Rust, each
    /// atomic access counts as a turn. The default is 4 million.
    pub fn turn_limit(mut self, turns: u64) -> Self {
        self.program.turn_limit = turns;
        self
    }

    /// Gives up on a thread with this many nested calls of C. The default is 4,000, and the most
    /// is 20,000.
    pub fn depth_limit(mut self, calls: u32) -> Self {
        self.program.depth_limit = calls;
        self
    }

    /// Lets a long search of a [C file's model](crate::c::Source::model) run in this many processes.
    ///
    /// # Safety
    ///
    /// While the model is checked, this process has one thread and no other children.
    pub unsafe fn jobs(mut self, jobs: usize) -> Self {
        self.program.jobs = if self.program.globals.is_some() {
            jobs
        } else {
            1
        };
        self
    }

    /// Leaves out of the drift check the accesses made in files whose path ends so.
    pub fn drift_except(mut self, file: &'static str) -> Self {
        self.program.excepted.push(file);
        self
    }

    /// Skips the drift check, for this reason, which the report shows.
    pub fn without_drift(mut self, reason: &'static str) -> Self {
        self.program.drift_excuse = Some(reason);
        self
    }

    /// Runs only the executions that lead to an earlier failure, from its
    /// [`replay`](Failure::replay) token. `KSLOTS_CHECK_REPLAY` does the same.
    pub fn replay(mut self, token: impl Into<String>) -> Self {
        self.program.replay = Some(token.into());
        self
    }

    /// Runs the model to its end.
    ///
    /// # Errors
    ///
    /// The first failure found, with a short schedule that leads to it. The state that failed is
    /// neither dropped nor freed, since it may be broken or still referred to.
    pub fn check(self) -> Result<Report, Failure> {
        driver::check(Rc::new(self.program))?.publish()
    }

    /// Checks this model and `port`, the same scenario on another implementation, and then that
    /// the port has not drifted: in every sequential schedule it makes the same shared accesses,
    /// each ordered at least as strongly.
    ///
    /// # Errors
    ///
    /// As for [`check`](Self::check).
    pub fn check_with_port<T: 'static>(self, port: Model<T>) -> Result<Report, Failure> {
        driver::check_pair(self.program, port.program)?.publish()
    }
}

impl<S> fmt::Debug for Model<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("name", &self.program.name)
            .finish_non_exhaustive()
    }
}

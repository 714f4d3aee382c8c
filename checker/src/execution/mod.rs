//! One run of a model: its memory, its threads, and the trace of what they did.
//!
//! Everything that the code under test can do is a free function in a module here. Each takes
//! short borrows of the current execution through [`with`], and holds none while it switches
//! threads, runs a handler or fails.

mod arena;
pub(crate) mod calls;
pub(crate) mod context;
pub(crate) mod delay;
pub(crate) mod heap;
pub(crate) mod memory;
pub(crate) mod queues;
pub(crate) mod sequences;
mod survey;
pub(crate) mod sync;
mod thread;
pub(crate) mod waiting;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::rc::Rc;
use std::sync::Once;

use rustc_hash::FxHashMap;

pub(crate) use self::arena::Arena;
pub(crate) use self::calls::Promise;
pub(crate) use self::context::Context;
use self::context::Strike;
pub(crate) use self::heap::allocate_state;
use self::memory::Location;
use self::survey::Survey;
use self::sync::Hidden;
pub(crate) use self::thread::{Digest, Thread};
use crate::FailureKind;
use crate::engine::fiber;
use crate::history::Call;
use crate::model::Program;
use crate::plan::Plan;
use crate::step::{Action, Site, Step};
use crate::weaken::Barriers;

pub(crate) const MAX_THREADS: usize = 4;
/// The thread that runs the set-up and the final check.
pub(crate) const MAIN: usize = MAX_THREADS;

/// Who decides what an access sees, and which thread goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The set-up or the final check: nothing else runs.
    Alone,
    Sequential,
    /// Sequential, along the schedule of another implementation.
    Following,
    Loom,
    /// Loom has nothing to learn from the rest of this execution, which only runs to its end.
    Draining,
}

pub(crate) struct Execution {
    pub(crate) program: Rc<Program>,
    pub(crate) cpus: usize,
    pub(crate) plan: Plan,
    /// The stores that are held back in this pass.
    pub(crate) delayed: Option<delay::Key>,

    // What is learnt over many executions.
    pub(crate) survey: Survey,
    pub(crate) barriers: Barriers,
    /// The stores that a later write of their thread could overtake.
    pub(crate) overtaken: BTreeSet<delay::Key>,
    pub(crate) outcomes: Vec<&'static str>,
    /// The events that have struck as planned.
    pub(crate) struck: u32,
    pub(crate) longest: usize,

    // The rest starts afresh each time.
    pub(crate) mode: Mode,
    pub(crate) arena: Arena,
    pub(crate) current: usize,
    pub(crate) threads: [Thread; MAX_THREADS + 1],
    pub(crate) trace: Vec<Step>,
    pub(crate) calls: Vec<Call>,
    pub(crate) strikes: Vec<Strike>,
    pub(crate) fault: Option<(FailureKind, String)>,
    pub(crate) locations: FxHashMap<usize, Location>,
    /// Stands for the contents of shared memory: which write was the last, everywhere.
    pub(crate) contents: Digest,
    returned: u64,
    hidden: Hidden,
    state: *mut (),
}

thread_local! {
    static CURRENT: Cell<*const RefCell<Execution>> = const { Cell::new(ptr::null()) };
}

/// Makes `execution` the current one while `run` runs.
pub(crate) fn enter<R>(execution: &RefCell<Execution>, run: impl FnOnce() -> R) -> R {
    struct Restore(*const RefCell<Execution>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }

    static HOOK: Once = Once::new();
    HOOK.call_once(capture_panics);
    let _restore = Restore(CURRENT.replace(execution));
    run()
}

fn current<'a>() -> Option<&'a RefCell<Execution>> {
    // SAFETY: `enter` keeps its execution borrowed for as long as the pointer is set, and callers
    // here use the reference at once.
    unsafe { CURRENT.get().as_ref() }
}

/// A panic in a model becomes its failure, and is printed as part of that alone.
fn capture_panics() {
    let outer = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        match current().map(RefCell::try_borrow_mut) {
            Some(Ok(mut execution)) => {
                let message = info.payload_as_str().unwrap_or("a panic");
                let place = info
                    .location()
                    .map(|at| format!("{}:{}: ", at.file(), at.line()));
                execution.thread().panic = Some(format!("{}{message}", place.unwrap_or_default()));
            }
            _ => outer(info),
        }
    }));
}

#[inline]
pub(crate) fn with<R>(act: impl FnOnce(&mut Execution) -> R) -> R {
    act(&mut current()
        .expect("the checker's platform was used outside a model")
        .borrow_mut())
}

/// Whether steps count. While a thread unwinds, its destructors act on memory unobserved.
#[inline]
pub(crate) fn is_on() -> bool {
    !std::thread::panicking()
}

#[inline]
pub(crate) fn when_on<R>(act: impl FnOnce(&mut Execution) -> R) -> Option<R> {
    is_on().then(|| with(act))
}

/// Ends the execution as a failure.
pub(crate) fn fail(kind: FailureKind, message: String) -> ! {
    with(|x| {
        x.fault.get_or_insert((kind, message));
    });
    if is_on() {
        fiber::suspend();
    }
    // Only a fiber that was unwinding already gets here: a failed one is never resumed.
    panic::resume_unwind(Box::new(()))
}

/// Runs code of the model. False if the execution has failed.
pub(crate) fn guarded(run: impl FnOnce()) -> bool {
    let panicked = panic::catch_unwind(AssertUnwindSafe(run)).is_err();
    with(|x| {
        if panicked && x.fault.is_none() {
            let message = x.thread().panic.take().unwrap_or_else(|| "a panic".into());
            x.fault = Some((FailureKind::Assertion, message));
        }
        x.fault.is_none()
    })
}

pub(crate) fn note(what: &'static str, site: Site) {
    when_on(|x| x.record(Step::new(Action::Note(what), site)));
}

/// Resets the execution and runs the set-up. Threads will then run in `mode`.
pub(crate) fn begin(mode: Mode) {
    let program = with(|x| {
        x.reset();
        Rc::clone(&x.program)
    });
    let state = (program.setup)();
    with(|x| (x.state, x.mode) = (state, mode));
}

/// Runs the current thread, with all its events.
pub(crate) fn run_thread() {
    let (program, state, me) = with(|x| (Rc::clone(&x.program), x.state, x.current));
    (program.threads[me].body)(state);
    context::finish();
    sync::run_deferred();
    delay::release();
    with(|x| x.thread().finished = true);
}

/// Runs the final checks, and drops the state.
pub(crate) fn end() {
    let (program, state, mode) = with(|x| {
        x.longest = x
            .longest
            .max(x.threads[..MAIN].iter().map(|t| t.steps as usize).sum());
        x.current = MAIN;
        (
            Rc::clone(&x.program),
            x.state,
            std::mem::replace(&mut x.mode, Mode::Alone),
        )
    });
    sync::run_deferred();
    for check in &program.finally {
        check(state);
    }
    if mode == Mode::Sequential {
        calls::judge();
    }
    // SAFETY: the state came from this program's set-up, and no body will see it again.
    unsafe { (program.drop)(state) };
    sync::run_deferred();
    heap::free(state.addr(), Site::Unknown);
    heap::check_for_leaks();
}

impl Execution {
    pub(crate) fn new(program: Rc<Program>) -> Self {
        Self {
            cpus: program.cpus(),
            hidden: Hidden::new(&program),
            program,
            plan: Plan::default(),
            delayed: None,
            overtaken: BTreeSet::new(),
            survey: Survey::default(),
            barriers: Barriers::default(),
            outcomes: Vec::new(),
            struck: 0,
            longest: 0,
            mode: Mode::Alone,
            arena: Arena::new(),
            current: MAIN,
            threads: Default::default(),
            trace: Vec::new(),
            calls: Vec::new(),
            strikes: Vec::new(),
            fault: None,
            locations: FxHashMap::default(),
            contents: Digest::default(),
            returned: 0,
            state: ptr::null_mut(),
        }
    }

    fn reset(&mut self) {
        (self.mode, self.current, self.fault) = (Mode::Alone, MAIN, None);
        (self.contents, self.returned, self.state) = (Digest::default(), 0, ptr::null_mut());
        for (index, thread) in self.threads.iter_mut().enumerate() {
            thread.reset(self.program.threads.get(index).map(|thread| thread.cpu));
        }
        self.trace.clear();
        self.calls.clear();
        self.locations.clear();
        self.strikes.clear();
        self.strikes
            .resize(self.program.events.len(), Strike::default());
        self.arena.reset();
        self.hidden.reset(&mut self.arena);
        if let Some(globals) = &self.program.globals {
            globals.restore();
        }
    }

    #[inline]
    pub(crate) fn thread(&mut self) -> &mut Thread {
        &mut self.threads[self.current]
    }

    /// Whether the threads are running, rather than the set-up or the final check.
    #[inline]
    pub(crate) fn is_racing(&self) -> bool {
        self.mode != Mode::Alone
    }

    /// Stands for the whole state. Under a bound, what can follow depends also on who ran `last`.
    pub(crate) fn state(&self, last: Option<usize>) -> Digest {
        let mut state = self.contents;
        for thread in &self.threads[..self.program.threads.len()] {
            state.join(thread.seen);
        }
        if let Some(last) = last {
            state.add(last as u128);
        }
        state
    }

    /// Whether plain accesses to `address` are checked.
    #[inline]
    pub(crate) fn tracks(&self, address: usize) -> bool {
        self.arena.contains(address)
            || self
                .program
                .globals
                .as_ref()
                .is_some_and(|globals| globals.contains(address))
    }

    #[inline]
    pub(crate) fn record(&mut self, step: Step) {
        if self.is_racing() {
            let handler = self.thread().handler;
            self.trace.push(Step {
                thread: self.current,
                handler,
                ..step
            });
        }
    }

    /// Whether a port must make the same access.
    #[inline]
    fn compares(&self, site: Site) -> bool {
        !matches!(site, Site::Line(file, _) if self.program.excepted.iter().any(|end| file.ends_with(end)))
    }

    pub(crate) fn reach(&mut self, outcome: &'static str) {
        // The set-up takes paths too, but not under contention, which is what a model requires.
        if !self.state.is_null() && !self.outcomes.contains(&outcome) {
            self.outcomes.push(outcome);
        }
    }

    /// The running thread or handler, as a failure names it.
    pub(crate) fn who(&self) -> String {
        self.name(self.current, self.threads[self.current].handler)
    }

    pub(crate) fn name(&self, thread: usize, handler: Option<usize>) -> String {
        let Some(thread) = self.program.threads.get(thread) else {
            return if self.state.is_null() {
                "the set-up"
            } else {
                "the final check"
            }
            .into();
        };
        match handler {
            Some(event) => format!("{} in {}", self.program.events[event].name, thread.name),
            None => thread.name.clone(),
        }
    }
}

//! Schedules and stale reads under loom, with its gaps closed from outside.
//!
//! **No missed schedules.** To find what a store races with, loom looks at the atomic's last access
//! alone, so the storing thread's own load hides every other thread's. Here every step also touches
//! one *baton* atomic, so each step conflicts with the one before, and loom tries every thread at
//! every point. The baton is never written, so it orders nothing.
//!
//! **No repeated states.** What loom knows after some steps follows from which store each read saw,
//! and from the order of the stores to each location and of the full fences. When those have been
//! met before, the execution *drains*: loom explores none of the rest, which only runs to its end.
//!
//! **Waiting.** A thread that stalls is parked until no other can run. If it could go on by then,
//! the execution drains, because loom also tries its last read after the write that it was waiting
//! for. So wake-ups add no ordering to anything that is explored.

mod access;

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicU32;
use rustc_hash::FxHashMap;

use self::access::Binding;
pub(crate) use self::access::{access, fence, plain};
use super::fiber::{self, Fiber};
use super::{Count, Ending, Met};
use crate::FailureKind;
use crate::execution::memory::STEP_LIMIT;
use crate::execution::{self, MAIN, MAX_THREADS, Mode, fail, guarded, with};

/// The name of no store, with which a compare-and-swap always fails.
const NEVER: u32 = u32::MAX;
/// The baton's index in the pool.
const BATON: usize = 0;

#[derive(Default)]
struct Weak {
    /// Creating an atomic counts as writing it, so all are created before any thread is.
    pool: Vec<AtomicU32>,
    pool_size: usize,
    taken: usize,
    bindings: FxHashMap<usize, Binding>,
    last_fence: u32,
    /// Reading its own advances a thread's clock, which loom's unsynchronized accesses do not.
    clocks: Vec<loom::cell::UnsafeCell<()>>,
    parked: [Option<loom::thread::Thread>; MAX_THREADS],
    /// The threads that have touched the baton since the execution began to drain.
    drained: [bool; MAX_THREADS],

    /// The thread that took the last step.
    last: usize,
    preemptions: u8,
    bound: Option<u8>,
    met: Met,
    /// The digest after each step of this execution, and past its steps so far, of the last one.
    path: Vec<execution::Digest>,
    depth: usize,
    count: Count,
}

thread_local! {
    static WEAK: RefCell<Weak> = RefCell::default();
}

/// Runs a loom operation, before which other threads may run.
fn on<R>(atomic: usize, operation: impl FnOnce(&mut AtomicU32) -> R) -> R {
    // SAFETY: a loom atomic is a plain index into loom's own tables, so a copy names the same one.
    let mut handle =
        WEAK.with_borrow(|w| ManuallyDrop::new(unsafe { (&raw const w.pool[atomic]).read() }));
    switching(|| operation(&mut handle))
}

/// Lets other threads run. If the execution fails meanwhile, this one is abandoned.
fn switching<R>(switch: impl FnOnce() -> R) -> R {
    let me = with(|x| x.current);
    let result = fiber::switching(switch);
    if with(|x| x.fault.is_some()) {
        fiber::suspend();
    }
    with(|x| x.current = me);
    result
}

/// Runs loom operations as part of the last one. Loom moves any race that they show back to it.
fn without_choice<R>(operations: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = operations();
    loom::explore();
    result
}

fn touch_baton() {
    on(BATON, |baton| {
        _ = baton.compare_exchange(NEVER, NEVER, Relaxed, Relaxed)
    });
}

fn drain() {
    loom::skip_branch();
    with(|x| x.mode = Mode::Draining);
}

/// A step of a draining execution. Loom learns that a thread could have run at the last point that
/// it explored only by seeing it race, so each thread touches the baton once more.
pub(crate) fn draining_step() {
    let me = with(|x| x.current);
    if !WEAK.with_borrow_mut(|w| std::mem::replace(&mut w.drained[me], true)) {
        touch_baton();
    }
}

/// `Some` unless the execution is draining.
fn exploring() -> Option<()> {
    with(|x| x.mode == Mode::Loom).then_some(())
}

/// Ends a step that read the store `read`, and drains if all that can follow has been explored.
fn end_step(read: u32) {
    let is_new = WEAK.with_borrow_mut(|w| {
        with(|x| {
            x.thread().seen.add(read.into());
            let last = std::mem::replace(&mut w.last, x.current);
            let preempted =
                last != x.current && !x.threads[last].finished && x.threads[last].stall.is_none();
            w.preemptions = w.preemptions.saturating_add(preempted.into());

            // Loom reaches a new branch by taking the last execution's steps again.
            let state = x.state(w.bound.map(|_| x.current));
            w.depth += 1;
            if w.path.get(w.depth - 1) == Some(&state) {
                return true;
            }
            w.path.truncate(w.depth - 1);
            let is_new = match w.bound {
                Some(bound) => w.preemptions <= bound && w.met.insert(state, w.preemptions),
                None => w.met.insert(state, 0),
            };
            w.path.extend(is_new.then_some(state));
            is_new
        })
    });
    if !is_new {
        drain();
    }
}

/// If every other thread is parked or finished, picks one to go on. True if that is the caller.
fn hand_over(me: usize) -> bool {
    let parked = WEAK.with_borrow(|w| w.parked.each_ref().map(Option::is_some));
    if with(|x| (0..MAIN).any(|t| t != me && !parked[t] && !x.threads[t].finished)) {
        return false;
    }
    let next = with(|x| {
        (0..MAIN)
            .find(|&thread| x.threads[thread].can_run())
            .or_else(|| x.unstick())
    });
    let Some(next) = next else {
        fail(FailureKind::Deadlock, String::new())
    };
    drain();
    if let Some(thread) = WEAK.with_borrow_mut(|w| w.parked[next].take()) {
        thread.unpark();
    }
    next == me
}

pub(crate) fn stall() {
    let me = with(|x| x.current);
    if !hand_over(me) {
        let handle = loom::thread::current();
        WEAK.with_borrow_mut(|w| w.parked[me] = Some(handle));
        switching(loom::thread::park);
    }
}

/// Unwinds out of loom, between two executions.
struct Stop;

/// Runs code of the model. False if the execution has failed.
fn run(code: impl FnOnce() + 'static) -> bool {
    let failed = with(|x| x.fault.is_some()) || !Fiber::new(code).resume();
    if failed {
        loom::skip_branch();
        let parked = WEAK.with_borrow_mut(|w| std::mem::take(&mut w.parked));
        parked
            .iter()
            .flatten()
            .for_each(loom::thread::Thread::unpark);
    }
    !failed
}

fn run_thread(me: usize) {
    run(move || {
        with(|x| x.current = me);
        execution::run_thread();
        // The last to finish does the final check: joining would multiply the executions.
        if with(|x| x.threads.iter().all(|thread| thread.finished)) {
            execution::end();
        } else {
            hand_over(me);
        }
    });
}

fn must_restart() -> bool {
    with(|x| x.survey.grew) || WEAK.with_borrow(|w| w.taken > w.pool.len())
}

fn run_execution() {
    /// In words. Only loom's own frames are on it.
    const STACK: usize = 0x1000;
    if with(|x| x.fault.is_some()) || must_restart() || !WEAK.with_borrow_mut(|w| w.count.admit()) {
        panic::resume_unwind(Box::new(Stop));
    }
    if !run(|| execution::begin(Mode::Loom)) {
        return;
    }
    let threads = with(|x| x.program.threads.len());
    WEAK.with_borrow_mut(|w| {
        w.pool.clear();
        w.pool.resize_with(w.pool_size, AtomicU32::default);
        w.clocks.clear();
        w.clocks.resize_with(threads, Default::default);
        w.bindings.clear();
        (w.taken, w.last_fence, w.parked, w.drained) =
            (BATON + 1, 0, Default::default(), Default::default());
        (w.last, w.preemptions, w.depth) = (MAIN, 0, 0);
    });
    for thread in 1..threads {
        let spawned = loom::thread::Builder::new()
            .stack_size(STACK)
            .spawn(move || run_thread(thread));
        spawned.expect("loom's spawn cannot fail");
    }
    run_thread(0);
}

/// Explores executions with at most `bound` preemptions.
pub(crate) fn explore(bound: Option<u8>, count: &mut Count) -> Ending {
    // Every field is set, because the defaults come from the environment, and loom treats
    // reaching a limit of time or permutations as a pass.
    let mut builder = loom::model::Builder::new();
    builder.max_threads = MAX_THREADS + 1;
    builder.max_branches = 32 * MAX_THREADS * STEP_LIMIT as usize;
    (
        builder.max_duration,
        builder.max_permutations,
        builder.checkpoint_file,
    ) = (None, None, None);
    builder.preemption_bound = None;
    (
        builder.expect_explicit_explore,
        builder.location,
        builder.log,
    ) = (false, false, false);

    WEAK.with_borrow_mut(|w| {
        w.pool_size = if w.taken > w.pool.len() {
            w.taken + 4
        } else {
            w.taken.max(8)
        };
        (w.taken, w.count, w.bound, w.met) = (0, *count, bound, Met::default());
        w.path.clear();
    });
    let stopped = panic::catch_unwind(AssertUnwindSafe(|| builder.check(run_execution))).err();
    (*count, _) = WEAK.with_borrow_mut(|w| (w.count, std::mem::take(&mut w.met)));
    if stopped.is_some_and(|payload| !payload.is::<Stop>()) {
        guarded(|| panic::resume_unwind(Box::new(Stop)));
    }
    if with(|x| x.fault.is_some()) {
        Ending::Failed
    } else if must_restart() {
        Ending::Restart
    } else {
        Ending::Complete
    }
}

//! Loom's atomics and threads, and the steps that are taken on them.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicU32;
use rustc_hash::FxHashMap;

use crate::data::Digest;
use crate::engine::search::{Count, Fingerprint, Met};
use crate::state::{fiber, with};

/// Loom's own limit, less the thread that it starts with.
pub(crate) const MAX_THREADS: usize = 4;

/// A contended location.
#[derive(Default)]
pub(super) struct Binding {
    /// An index in the pool.
    pub(super) atomic: usize,
    /// The size of the atomic accesses to it, once there has been one.
    pub(super) size: usize,
    /// The name and value of each store, in the order in which they ran. The first is named 0.
    pub(super) stores: Vec<(u32, u64)>,
}

/// The name of no store, with which a compare-and-swap always fails.
pub(super) const NEVER: u32 = u32::MAX;
/// The baton's index in the pool.
pub(super) const BATON: usize = 0;

#[derive(Default)]
pub(super) struct Weak {
    /// Creating an atomic counts as writing it, so all are created before any thread is.
    pub(super) pool: Vec<AtomicU32>,
    pub(super) pool_size: usize,
    pub(super) taken: usize,
    pub(super) bindings: FxHashMap<usize, Binding>,
    pub(super) last_fence: u32,
    /// Reading its own advances a thread's clock, which loom's unsynchronized accesses do not.
    pub(super) clocks: Vec<loom::cell::UnsafeCell<()>>,
    pub(super) parked: [Option<loom::thread::Thread>; MAX_THREADS],
    /// Loom has nothing to learn from the rest of this execution, which only runs to its end.
    pub(super) draining: bool,
    /// The threads that have touched the baton since the execution began to drain.
    pub(super) drained: [bool; MAX_THREADS],

    pub(super) fingerprint: Fingerprint,
    /// The thread that took the last step.
    pub(super) last: usize,
    pub(super) preemptions: u8,
    pub(super) bound: Option<u8>,
    pub(super) met: Met,
    /// The digest after each step of this execution, and past its steps so far, of the last one.
    pub(super) path: Vec<Digest>,
    pub(super) depth: usize,
    pub(super) count: Count,
}

thread_local! {
    pub(super) static WEAK: RefCell<Weak> = RefCell::default();
}

/// Runs a loom operation, before which other threads may run.
pub(super) fn on<R>(atomic: usize, operation: impl FnOnce(&mut AtomicU32) -> R) -> R {
    // SAFETY: a loom atomic is a plain index into loom's own tables, so a copy names the same one.
    let mut handle =
        WEAK.with_borrow(|w| ManuallyDrop::new(unsafe { (&raw const w.pool[atomic]).read() }));
    switching(|| operation(&mut handle))
}

/// Lets other threads run. If the execution fails meanwhile, this one is abandoned.
pub(super) fn switching<R>(switch: impl FnOnce() -> R) -> R {
    let me = with(|x| x.current);
    let result = fiber::switching(switch);
    if with(|x| x.fault.is_some()) {
        fiber::suspend();
    }
    with(|x| x.current = me);
    result
}

/// Runs loom operations as part of the last one. Loom moves any race that they show back to it.
pub(super) fn without_choice<R>(operations: impl FnOnce() -> R) -> R {
    loom::stop_exploring();
    let result = operations();
    loom::explore();
    result
}

pub(super) fn touch_baton() {
    on(BATON, |baton| {
        _ = baton.compare_exchange(NEVER, NEVER, Relaxed, Relaxed)
    });
}

pub(super) fn drain() {
    loom::skip_branch();
    WEAK.with_borrow_mut(|w| w.draining = true);
}

/// A step of a draining execution. Loom learns that a thread could have run at the last point that
/// it explored only by seeing it race, so each thread touches the baton once more.
pub(super) fn draining_step() {
    let me = with(|x| x.current);
    if !WEAK.with_borrow_mut(|w| std::mem::replace(&mut w.drained[me], true)) {
        touch_baton();
    }
}

/// `Some` unless the execution is draining.
pub(super) fn exploring() -> Option<()> {
    WEAK.with_borrow(|w| !w.draining).then_some(())
}

/// Ends a step that read the store `read`, and drains if all that can follow has been explored.
pub(super) fn end_step(read: u32) {
    let is_new = WEAK.with_borrow_mut(|w| {
        with(|x| {
            w.fingerprint.seen[x.current].add(read.into());
            let last = std::mem::replace(&mut w.last, x.current);
            let preempted =
                last != x.current && !x.threads[last].finished && x.threads[last].stall.is_none();
            w.preemptions = w.preemptions.saturating_add(preempted.into());

            // Loom reaches a new branch by taking the last execution's steps again.
            let state = w.fingerprint.state(w.bound.map(|_| x.current));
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

pub(super) fn must_restart() -> bool {
    with(|x| x.survey.grew) || WEAK.with_borrow(|w| w.taken > w.pool.len())
}

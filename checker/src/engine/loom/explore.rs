//! Running a model's executions under loom.

use std::panic::{self, AssertUnwindSafe};

use loom::sync::atomic::AtomicU32;

use super::ops::Loom;
use super::parking::hand_over;
use super::steps::{BATON, MAX_THREADS, WEAK, must_restart};
use crate::engine::search::{Count, Ending, Met, refuse_c};
use crate::kernel::lifecycle;
use crate::state::fiber::Fiber;
use crate::state::{guarded, with};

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
        lifecycle::run_thread();
        // The last to finish does the final check: joining would multiply the executions.
        if with(|x| x.threads.iter().all(|thread| thread.finished)) {
            lifecycle::end();
        } else {
            hand_over(me);
        }
    });
}

fn run_execution() {
    /// In words. Only loom's own frames are on it.
    const STACK: usize = 0x1000;
    refuse_c();
    if with(|x| x.fault.is_some()) || must_restart() || !WEAK.with_borrow_mut(|w| w.count.admit()) {
        panic::resume_unwind(Box::new(Stop));
    }
    if !run(|| lifecycle::begin(&Loom)) {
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
        (w.last, w.preemptions, w.depth) = (threads, 0, 0);
        w.draining = false;
        w.fingerprint.reset(threads);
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
    builder.max_branches = 32 * MAX_THREADS * super::ops::STEP_LIMIT as usize;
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
    let check = AssertUnwindSafe(|| builder.check(run_execution));
    let stopped = panic::catch_unwind(check).err();
    (*count, _) = WEAK.with_borrow_mut(|w| (w.count, std::mem::take(&mut w.met)));
    if stopped.is_some_and(|payload| !payload.is::<Stop>()) {
        guarded(|| panic::resume_unwind(Box::new(Stop)));
    }
    refuse_c();
    if with(|x| x.fault.is_some()) {
        Ending::Failed
    } else if must_restart() {
        Ending::Restart
    } else {
        Ending::Complete
    }
}

//! Sequential execution along the schedule of another implementation, for the drift check.

use std::cell::Cell;

use super::threads::Threads;
use crate::state::{EngineOps, fiber, with};

thread_local! {
    /// The set of threads whose next step is one that the drift check compares.
    static AT_COMPARED: Cell<u64> = const { Cell::new(0) };
}

struct Following;

impl EngineOps for Following {
    /// A follower stops before every step, since it must match a schedule that it did not make.
    fn before_step(&self, compared: bool) {
        if let Some(me) = with(|x| (!x.thread().is_probing()).then_some(x.current)) {
            AT_COMPARED.set(AT_COMPARED.get() & !(1 << me) | u64::from(compared) << me);
            fiber::suspend();
        }
    }

    fn stall(&self) -> bool {
        fiber::suspend();
        true
    }
}

fn at_compared(thread: usize) -> bool {
    AT_COMPARED.get() & 1 << thread != 0
}

/// Runs one execution, whose compared steps are by the threads of `schedule` for as long as they
/// have such steps. `None` if it fails.
pub(crate) fn follow(schedule: impl Iterator<Item = usize>) -> Option<()> {
    AT_COMPARED.set(0);
    let mut threads = Threads::start(&Following)?;
    for thread in schedule {
        if !take_compared_step(&mut threads, thread)? {
            break;
        }
    }
    threads
        .finish(|ready| ready.trailing_zeros() as usize)
        .then_some(())
}

/// Steps that are not compared run as late as they can. False if `thread` has no such step to
/// take, and `None` if the execution fails.
fn take_compared_step(threads: &mut Threads, thread: usize) -> Option<bool> {
    loop {
        let next = with(|x| match x.threads[thread].can_run() {
            true => Some((thread, at_compared(thread))),
            // It waits, so another thread must first take a step that is not compared.
            false => (0..x.main())
                .find(|&t| x.threads[t].can_run() && !at_compared(t))
                .map(|t| (t, false)),
        });
        let Some((next, compared)) = next else {
            return Some(false);
        };
        threads.resume(next).then_some(())?;
        if compared && with(|x| x.threads[thread].stall.is_none() || !at_compared(thread)) {
            return Some(true);
        }
    }
}

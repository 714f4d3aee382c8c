//! The course of an execution: the set-up, each thread, and the final check.

use std::rc::Rc;

use super::{calls, context, deferred, heap, spawning};
use crate::data::{FailureKind, Site};
use crate::state::{EngineOps, engine, fail, is_on, with};

/// Resets the execution and runs the set-up. Threads will then run under `engine`.
pub(crate) fn begin(engine: &'static dyn EngineOps) {
    let program = with(|x| {
        x.reset();
        Rc::clone(&x.program)
    });
    let state = (program.setup)();
    with(|x| (x.state, x.racing) = (state, Some(engine)));
}

/// Runs the current thread, with all its events.
pub(crate) fn run_thread() {
    let (program, state, me) = with(|x| (Rc::clone(&x.program), x.state, x.current));
    with(|x| x.thread().stack_top = std::ptr::from_ref(&me).addr());
    let finish = || {
        context::finish();
        deferred::run_deferred();
    };
    match program.threads.get(me) {
        Some(thread) => {
            (thread.body)(state);
            finish();
        }
        None => spawning::run(finish),
    }
    with(|x| x.thread().finished = true);
}

/// Runs the final checks, and drops the state.
pub(crate) fn end() {
    let judged = engine().orders_calls();
    let (program, state) = with(|x| {
        let steps = x.threads[..x.main()].iter().map(|t| t.steps as usize).sum();
        x.coverage.longest = x.coverage.longest.max(steps);
        x.coverage.has_finished = true;
        (x.current, x.racing) = (x.main(), None);
        (Rc::clone(&x.program), x.state)
    });
    deferred::run_deferred();
    for check in &program.finally {
        check(state);
    }
    if judged {
        calls::judge();
    }
    // SAFETY: the state came from this program's set-up, and no body will see it again.
    unsafe { (program.drop)(state) };
    deferred::run_deferred();
    heap::free(state.addr(), Site::Unknown);
    heap::check_for_leaks();
}

/// An assertion of C has failed. This returns if the engine will judge it later.
pub(crate) fn assertion_failed(text: &str, site: Site) {
    if is_on() {
        let message = format!("{text} in {}, at {site}", with(|x| x.who()));
        if !engine().defers_assertion(&message) {
            fail(FailureKind::Assertion, message);
        }
    }
}

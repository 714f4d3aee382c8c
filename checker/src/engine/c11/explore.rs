//! Running a model's executions, one for each trail of choices.

use super::ops::C11;
use super::run::{Mode, nondeterminism, on};
use super::trail::Trail;
use crate::engine::search::{Count, Ending, refuse_c};
use crate::engine::threads::Threads;
use crate::state::with;

/// Explores executions in which at most `bound` accesses take other than their first choice.
pub(crate) fn explore(bound: Option<u8>, count: &mut Count) -> Ending {
    on(|run, _| run.trail = Trail::default());
    loop {
        let has_passed = count.admit() && run_threads().is_some();
        if refuse_c() || !has_passed {
            return Ending::Failed;
        }
        if with(|x| x.survey.grew) {
            return Ending::Restart;
        }
        if on(|run, x| x.plans_are_outdated() || !run.trail.advance(bound)) {
            return Ending::Complete;
        }
    }
}

/// `None` if the execution fails.
fn run_threads() -> Option<()> {
    let mut threads = Threads::new(&C11)?;
    on(|run, x| run.begin(x));
    while let Some(thread) = on(|run, x| run.next_thread(x)) {
        threads.resume(thread).then_some(())?;
        on(|run, x| {
            x.fault = run.goes_on(x).then(|| run.audit(x).err()).flatten();
            x.fault.is_none().then_some(())
        })?;
    }
    on(|run, x| {
        run.mode = Mode::Draining;
        x.fault = (run.trail.repeats() && !x.survey.grew).then(nondeterminism);
        x.fault.is_none().then_some(())
    })?;
    let first = |ready: u64| ready.trailing_zeros() as usize;
    threads.finish(first).then_some(())
}

//! Running a model's executions, one for each trail of choices.

use super::ops::C11;
use super::run::{Mode, nondeterminism, on};
use super::sample::Sample;
use super::trail::Trail;
use crate::data::FailureKind;
use crate::data::plan::Points;
use crate::engine::search::{Count, Ending, refuse_c};
use crate::engine::threads::Threads;
use crate::state::{native, with};

/// Explores executions in which at most `bound` accesses take other than their first choice.
pub(crate) fn explore(bound: Option<u8>, count: &mut Count) -> Ending {
    on(|run, _| run.trail = Trail::default());
    loop {
        let has_passed =
            count.admit() && native::watching(false, run_threads).is_some() && sample();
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

/// Runs the last execution again, if it is one to sample. False if it fails this time.
fn sample() -> bool {
    let is_picked = on(|run, x| {
        let is_wanted = x.coverage.unseen.is_none() && x.coverage.barriers.weakening.is_none();
        let is_whole = !x.survey.grew && !x.coverage.ran_c && !x.plans_are_outdated();
        let is_replay = x.events.plan.points == Points::All;
        let is_picked = is_wanted
            && is_whole
            && !is_replay
            && x.coverage.sampling.picks(&x.trace, x.program.spawns);
        if is_picked {
            (run.trail.next, run.sample) = (0, Some(Sample::default()));
        }
        is_picked
    });
    !is_picked
        || native::watching(true, || {
            let has_passed = run_threads().is_some();
            let steps = native::on(|watch| watch.steps).unwrap_or_default();
            on(|run, x| {
                x.coverage.sampling.spend(steps);
                run.sample.take().expect("it was set above").end(x);
                if let Some((kind, message)) = &mut x.fault {
                    *kind = FailureKind::Build;
                    *message = format!("{RERUN}: {message}");
                }
            });
            has_passed
        })
}

const RERUN: &str = "an execution that had passed failed when it was run again with its memory \
                     watched. A model must be deterministic, and what it gives to a system call must \
                     be allocated in kslots_check::unwatched";

/// `None` if the execution fails.
fn run_threads() -> Option<()> {
    let mut threads = Threads::new(&C11)?;
    on(|run, x| {
        run.begin(x);
        run.watch(x);
    });
    while let Some(thread) = on(|run, x| run.next_thread(x)) {
        threads.resume(thread).then_some(())?;
        on(|run, x| {
            x.fault = run.goes_on(x).then(|| run.audit(x).err()).flatten();
            x.fault.is_none().then_some(())
        })?;
    }
    native::on(|watch| watch.stop());
    on(|run, x| {
        run.mode = Mode::Draining;
        x.fault = (run.trail.repeats() && !x.survey.grew).then(nondeterminism);
        x.fault.is_none().then_some(())
    })?;
    let first = |ready: u64| ready.trailing_zeros() as usize;
    threads.finish(first).then_some(())
}

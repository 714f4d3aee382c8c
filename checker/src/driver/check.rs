//! Checking one implementation, with each engine in turn.

use std::cell::RefCell;
use std::rc::Rc;

use super::explore::{admit, prepare, run_engine};
use super::placings::all_plans;
use super::replay::{replay_text, shrink};
use crate::data::extra::Extras;
use crate::data::plan::Points;
use crate::data::program::Program;
use crate::data::{Engine, Failure, FailureKind, Report, Run};
use crate::engine::loom;
use crate::state::{self, Execution};

const NO_ALLOCATOR: &str =
    "without its `allocator` feature, kslots-check cannot see what threads share on std's heap";

pub(crate) fn check(program: Rc<Program>) -> Result<Report, Failure> {
    Ok(Report::new(&program, vec![run(&program)?]))
}

pub(crate) fn run(program: &Rc<Program>) -> Result<Run, Failure> {
    let execution = prepare(program, Extras::default())?;
    if let Some(text) = &program.replay {
        return Err(replay_text(program, text));
    }
    let progress = Rc::clone(&execution.borrow().progress);
    match program.globals {
        Some(_) => run_engines(program, &execution),
        None => progress.minding(&program.name, || run_engines(program, &execution)),
    }
}

fn run_engines(program: &Program, execution: &RefCell<Execution>) -> Result<Run, Failure> {
    let mut run = Run::default();
    let mut pass = |engine| explore(execution, engine, &mut run);
    // A weaker ordering changes nothing under sequential consistency.
    let is_weakened = execution.borrow().coverage.barriers.weakening.is_some();
    let runs_c = || program.globals.is_some() || execution.borrow().coverage.ran_c;
    match program.only {
        Some(Engine::Sequential) if is_weakened => {}
        Some(engine) => pass(engine)?,
        // These allow each sequentially consistent execution, and find it among far fewer.
        None if program.spawns || runs_c() && program.bound.is_none() => {
            pass(if runs_c() { Engine::Lkmm } else { Engine::C11 })?;
            let needs_real_time = execution.borrow().coverage.needs_real_time;
            if (needs_real_time || program.judge.is_some()) && !is_weakened {
                pass(Engine::Sequential)?;
            }
        }
        None => {
            if !is_weakened {
                pass(Engine::Sequential)?;
            }
            let fits_loom = {
                let execution = execution.borrow();
                execution.main() <= loom::MAX_THREADS && execution.spawned().is_empty()
            };
            // These stop at once if they are the first to come upon C.
            let engines = [Some(Engine::C11), fits_loom.then_some(Engine::Loom)];
            let mut engines = engines.into_iter().flatten().filter(|_| !runs_c());
            let as_rust = engines.try_for_each(&mut pass);
            if runs_c() {
                pass(Engine::Lkmm)
            } else {
                as_rust
            }?;
        }
    }
    refuse_unseen(&execution.borrow())?;
    let coverage = &execution.borrow().coverage;
    let is_blind = cfg!(not(feature = "allocator")) && !runs_c();
    Ok(Run {
        untracked: (coverage.untracked.clone()).or(is_blind.then(|| NO_ALLOCATOR.into())),
        samples: coverage.sampling.samples,
        longest: coverage.longest,
        barriers: coverage.barriers.passed(),
        ..run
    })
}

/// What a thread of Rust does between two calls to the checker is one step, and is not explored.
fn refuse_unseen(x: &Execution) -> Result<(), Failure> {
    let is_concurrent = x.program.spawns || x.main() + x.program.events.len() > 1;
    let is_seen = |thread: &usize| x.coverage.seen & 1 << thread != 0;
    let has_run = x.coverage.has_finished && !x.coverage.ran_c;
    let refuse = |message| Err(Failure::new(&x.program.name, FailureKind::Build, message));
    match (0..x.main()).find(|thread| !is_seen(thread)) {
        Some(thread) if is_concurrent && has_run => {
            let message = format!(
                "{} does nothing that the checker sees. In place of std's atomics, cells and locks, \
                 use those of kslots_check; and build a kslots structure on the Checked platform.",
                x.name(thread, None)
            );
            refuse(message)
        }
        _ => x.coverage.unseen.clone().map_or(Ok(()), refuse),
    }
}

fn explore(execution: &RefCell<Execution>, engine: Engine, run: &mut Run) -> Result<(), Failure> {
    let program = Rc::clone(&execution.borrow().program);
    admit(&program, engine)?;
    let bound = program.bound.filter(|_| engine != Engine::Sequential);
    let fail = |kind, message| Err(Failure::new(&program.name, kind, message));
    execution.borrow_mut().coverage.begin_pass();
    let search = |count: &mut _| run_engine(engine, bound, count);
    let tally = state::enter(execution, || all_plans(Points::Distinct, search))
        .ok_or_else(|| shrink(&execution.borrow(), engine, bound))?;
    run.plans = run.plans.max(tally.plans);
    *run.executions_mut(engine) = tally.executions;

    let coverage = &execution.borrow().coverage;
    if let Some(bound) = bound.filter(|_| !coverage.has_finished) {
        let message = format!("no execution ends within the bound of {bound}");
        return fail(FailureKind::Limit, message);
    }
    let mut required = program.required.iter().chain(&program.required_paths);
    // A bound is chosen for loom's preemptions, and the same number of departures may reach less.
    let is_excused = engine == Engine::C11 && bound.is_some() && program.only.is_none();
    match required.find(|outcome| !coverage.outcomes.contains(outcome)) {
        Some(missing) if coverage.barriers.weakening.is_none() && !is_excused => fail(
            FailureKind::NotReached,
            format!("no execution of the {engine} engine reached {missing:?}"),
        ),
        _ => Ok(()),
    }
}

//! Checking one implementation, with each engine in turn.

use std::cell::RefCell;
use std::rc::Rc;

use super::explore::{admit, all_passes, prepare};
use super::replay::{replay_text, shrink};
use crate::data::extra::Extras;
use crate::data::program::Program;
use crate::data::{Engine, Failure, FailureKind, Report, Run};
use crate::engine::loom::Delays;
use crate::state::{self, Execution};

pub(crate) fn check(program: Rc<Program>) -> Result<Report, Failure> {
    Ok(Report::new(&program, vec![run(&program)?]))
}

pub(crate) fn run(program: &Rc<Program>) -> Result<Run, Failure> {
    let execution = prepare(program, Extras::default())?;
    if let Some(text) = &program.replay {
        return Err(replay_text(program, text));
    }
    let mut run = Run::default();
    let mut pass = |engine| explore(&execution, engine, &mut run);
    // A weaker ordering changes nothing under sequential consistency.
    let is_weakened = execution.borrow().coverage.barriers.weakening.is_some();
    let runs_c = || program.globals.is_some() || execution.borrow().coverage.ran_c;
    match program.only {
        Some(Engine::Sequential) if is_weakened => {}
        Some(engine) => pass(engine)?,
        // LKMM allows each sequentially consistent execution, and finds it among far fewer.
        None if runs_c() && program.bound.is_none() => {
            pass(Engine::Lkmm)?;
            let needs_real_time = execution.borrow().coverage.needs_real_time;
            if (needs_real_time || program.judge.is_some()) && !is_weakened {
                pass(Engine::Sequential)?;
            }
        }
        None => {
            if !is_weakened {
                pass(Engine::Sequential)?;
            }
            // Loom stops at once if it is the first to come upon C.
            let under_loom = if runs_c() { Ok(()) } else { pass(Engine::Loom) };
            if runs_c() {
                pass(Engine::Lkmm)
            } else {
                under_loom
            }?;
        }
    }
    let coverage = &execution.borrow().coverage;
    Ok(Run {
        longest: coverage.longest,
        barriers: coverage.barriers.passed(),
        ..run
    })
}

fn explore(execution: &RefCell<Execution>, engine: Engine, run: &mut Run) -> Result<(), Failure> {
    let program = Rc::clone(&execution.borrow().program);
    admit(&program, engine)?;
    let bound = program.bound.filter(|_| engine != Engine::Sequential);
    let fail = |kind, message| Err(Failure::new(&program.name, kind, message));
    execution.borrow_mut().coverage.begin_pass();
    let mut delays = Delays::default();
    let tally = state::enter(execution, || all_passes(engine, bound, &mut delays))
        .ok_or_else(|| shrink(&execution.borrow(), engine, bound, delays.delayed))?;
    run.plans = run.plans.max(tally.plans);
    *run.executions_mut(engine) = tally.executions;

    let coverage = &execution.borrow().coverage;
    if let Some(bound) = bound.filter(|_| !coverage.has_finished) {
        let message = format!("no execution ends within the bound of {bound}");
        return fail(FailureKind::Limit, message);
    }
    let mut required = program.required.iter().chain(&program.required_paths);
    match required.find(|outcome| !coverage.outcomes.contains(outcome)) {
        Some(missing) if coverage.barriers.weakening.is_none() => fail(
            FailureKind::NotReached,
            format!("no execution of the {engine} engine reached {missing:?}"),
        ),
        _ => Ok(()),
    }
}

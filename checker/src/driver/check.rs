//! Checking one implementation, with each engine in turn.

use std::rc::Rc;

use super::explore::{Tally, admit, all_passes, prepare};
use super::replay::{replay_text, shrink};
use crate::data::program::Program;
use crate::data::{Engine, Failure, FailureKind, Report, Run};
use crate::engine::loom::Delays;
use crate::state;

pub(crate) fn check(program: Rc<Program>) -> Result<Report, Failure> {
    Ok(Report::new(&program, vec![run(&program)?]))
}

pub(crate) fn run(program: &Rc<Program>) -> Result<Run, Failure> {
    let execution = prepare(program)?;
    if let Some(text) = &program.replay {
        return Err(replay_text(program, text));
    }
    // A weaker ordering changes nothing under sequential consistency.
    let weakened = execution.borrow().coverage.barriers.weakening.is_some();
    let mut tallies = [Tally::default(); 2];
    for (tally, engine) in tallies.iter_mut().zip([Engine::Sequential, Engine::Loom]) {
        if program.only.is_some_and(|only| only != engine)
            || weakened && engine == Engine::Sequential
        {
            continue;
        }
        admit(program, engine)?;
        let bound = program.bound.filter(|_| engine == Engine::Loom);
        execution.borrow_mut().coverage.outcomes.clear();
        let mut delays = Delays::default();
        let explore = || all_passes(engine, bound, &mut delays);
        *tally = state::enter(&execution, explore)
            .ok_or_else(|| shrink(&execution.borrow(), engine, bound, delays.delayed))?;

        let outcomes = &execution.borrow().coverage.outcomes;
        let mut required = program.required.iter().chain(&program.required_paths);
        if let Some(missing) = required.find(|outcome| !weakened && !outcomes.contains(outcome)) {
            let message = format!("no execution of the {engine:?} engine reached {missing:?}");
            return Err(Failure::new(
                &program.name,
                FailureKind::NotReached,
                message,
            ));
        }
    }
    let execution = execution.borrow();
    Ok(Run {
        plans: tallies[0].plans.max(tallies[1].plans),
        sequential: tallies[0].executions,
        loom: tallies[1].executions,
        longest: execution.coverage.longest,
        barriers: execution.coverage.barriers.passed(),
    })
}

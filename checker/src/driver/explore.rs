//! Running one engine on a model.

use std::cell::RefCell;
use std::rc::Rc;

use crate::data::extra::Extras;
use crate::data::program::{FIXED, MAX_THREADS, Program};
use crate::data::weaken::Weakening;
use crate::data::{Engine, Failure, FailureKind};
use crate::engine::search::{Count, Ending};
use crate::engine::{c11, lkmm, loom, sequential};
use crate::state::{Execution, native};

pub(super) fn run_engine(engine: Engine, bound: Option<u8>, count: &mut Count) -> Ending {
    match engine {
        Engine::Sequential => sequential::explore(bound, count, &mut || true),
        Engine::Loom => loom::explore(bound, count),
        Engine::C11 => c11::explore(bound, count),
        Engine::Lkmm => lkmm::explore(bound, count),
    }
}

pub(crate) fn prepare(
    program: &Rc<Program>,
    extras: Extras,
) -> Result<RefCell<Execution>, Failure> {
    let misuse = |message| Failure::new(&program.name, FailureKind::Misuse, message);
    if let Some(thread) = program.threads.get(MAX_THREADS) {
        let message = format!(
            "{} passes the limit of {MAX_THREADS} threads. {FIXED}",
            thread.name
        );
        return Err(Failure::new(&program.name, FailureKind::Limit, message));
    }
    program.validate().map_err(misuse)?;
    if program.globals.is_none() {
        native::install();
    }
    let mut execution = Execution::new(Rc::clone(program), extras);
    execution.coverage.barriers.weakening = Weakening::from_env().map_err(misuse)?;
    Ok(RefCell::new(execution))
}

/// Refuses a model that is too large for `engine`.
pub(super) fn admit(program: &Program, engine: Engine) -> Result<(), Failure> {
    let (threads, most) = (program.threads.len(), loom::MAX_THREADS);
    if engine == Engine::Loom && threads > most {
        let message =
            format!("loom takes 1 to {most} threads, not {threads}; the other engines take more");
        return Err(Failure::new(&program.name, FailureKind::Misuse, message));
    }
    Ok(())
}

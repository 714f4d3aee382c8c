//! Running one engine on a model.

use std::cell::RefCell;
use std::rc::Rc;

use super::placings::{Tally, all_plans};
use crate::data::extra::Extras;
use crate::data::plan::Points;
use crate::data::program::Program;
use crate::data::weaken::Weakening;
use crate::data::{Engine, Failure, FailureKind};
use crate::engine::loom::{self, Delays};
use crate::engine::search::{Count, Ending};
use crate::engine::{lkmm, sequential};
use crate::state::Execution;

pub(super) fn run_engine(
    engine: Engine,
    bound: Option<u8>,
    delays: &mut Delays,
    count: &mut Count,
) -> Ending {
    match engine {
        Engine::Sequential => sequential::explore(bound, count, &mut || true),
        Engine::Loom => loom::explore(bound, delays, count),
        Engine::Lkmm => lkmm::explore(bound, count),
    }
}

/// Every plan; and under loom again for each store that could land late. `None` on a failure.
pub(super) fn all_passes(engine: Engine, bound: Option<u8>, delays: &mut Delays) -> Option<Tally> {
    let pass = |delays: &mut Delays| {
        all_plans(Points::Distinct, |count| {
            run_engine(engine, bound, delays, count)
        })
    };
    let mut tally = pass(delays)?;
    for key in std::mem::take(&mut delays.overtaken) {
        delays.delayed = Some(key);
        tally.executions += pass(delays)?.executions;
    }
    Some(tally)
}

pub(crate) fn prepare(
    program: &Rc<Program>,
    extras: Extras,
) -> Result<RefCell<Execution>, Failure> {
    let misuse = |message| Failure::new(&program.name, FailureKind::Misuse, message);
    program.validate().map_err(misuse)?;
    let mut execution = Execution::new(Rc::clone(program), extras);
    execution.coverage.barriers.weakening = Weakening::from_env().map_err(misuse)?;
    Ok(RefCell::new(execution))
}

/// Refuses a model that is too large for `engine`.
pub(super) fn admit(program: &Program, engine: Engine) -> Result<(), Failure> {
    let (threads, most) = (program.threads.len(), loom::MAX_THREADS);
    if engine == Engine::Loom && threads > most {
        let message = format!(
            "loom takes 1 to {most} threads, not {threads}; the other engines take more, with only(Engine::Sequential) or only(Engine::Lkmm)"
        );
        return Err(Failure::new(&program.name, FailureKind::Misuse, message));
    }
    Ok(())
}

//! Replay tokens, and a short schedule for a failure.

use std::rc::Rc;
use std::str::FromStr;
use std::{fmt, mem};

use super::explore::{admit, prepare, run_engine};
use super::placings::settle;
use crate::data::extra::Extras;
use crate::data::plan::{Plan, Points};
use crate::data::program::{MAX_THREADS, Program};
use crate::data::{Engine, Failure, FailureKind};
use crate::engine::search::{Count, Ending};
use crate::state::{self, Execution, with};

/// An exploration small enough to name: one engine, one plan, and few preemptions.
struct Token {
    engine: Engine,
    bound: Option<u8>,
    strikes: Vec<u32>,
    extras: Extras,
}

impl Token {
    fn fits(&self, program: &Program) -> bool {
        let Extras { threads, events } = &self.extras;
        program.threads.len() + threads.len() <= MAX_THREADS
            && self.strikes.len() == program.events.len() + events.len()
            && self.strikes.len() <= u32::BITS as usize
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.engine {
            Engine::Sequential => "v1-sc-",
            Engine::Loom => "v1-loom-",
            Engine::C11 => "v1-c11-",
            Engine::Lkmm => "v1-lkmm-",
        })?;
        match self.bound {
            Some(bound) => write!(f, "{bound}")?,
            None => f.write_str("any")?,
        }
        for strike in &self.strikes {
            write!(f, "-{strike}")?;
        }
        for extra in self.extras.iter() {
            write!(f, ".{extra}")?;
        }
        Ok(())
    }
}

impl FromStr for Token {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let mut extras = text.trim().split('.');
        let text = extras.next().ok_or(())?;
        let mut parts = text.strip_prefix("v1-").ok_or(())?.split('-');
        let engine = match parts.next() {
            Some("sc") => Engine::Sequential,
            Some("loom") => Engine::Loom,
            Some("c11") => Engine::C11,
            Some("lkmm") => Engine::Lkmm,
            _ => return Err(()),
        };
        let bound = match parts.next().ok_or(())? {
            "any" => None,
            number => Some(number.parse().or(Err(()))?),
        };
        Ok(Self {
            extras: extras.map(str::parse).collect::<Result<_, _>>()?,
            engine,
            bound,
            strikes: parts
                .map(str::parse)
                .collect::<Result<_, _>>()
                .or(Err(()))?,
        })
    }
}

/// Runs a token from a clean start, so that it ends the same way each time.
fn replay(program: &Rc<Program>, token: &Token) -> Result<(), Failure> {
    admit(program, token.engine)?;
    let execution = prepare(program, token.extras.clone())?;
    execution.borrow_mut().events.plan = Plan {
        points: Points::All,
        strikes: token.strikes.clone(),
    };
    execution.borrow_mut().casts.keep();
    let explore = |count: &mut Count| {
        let ending = run_engine(token.engine, token.bound, count);
        // A plain read has a row only once the survey knows of a write there. Rust that has failed
        // may still hold its memory, so only C runs again.
        let lacks_rows = with(|x| mem::take(&mut x.survey.found_writes))
            && (token.engine == Engine::Lkmm || program.globals.is_some());
        match ending {
            Ending::Failed if lacks_rows => Ending::Restart,
            _ => ending,
        }
    };
    match state::enter(&execution, || settle(&mut Count::default(), explore)) {
        Some(_) => Ok(()),
        None => Err(execution.borrow().failure().with_replay(token.to_string())),
    }
}

/// The failure again, with as few preemptions as will show it.
pub(super) fn shrink(failed: &Execution, engine: Engine, bound: Option<u8>) -> Failure {
    const MOST_TRIED: u8 = 3;
    let found = failed.failure();
    if matches!(
        found.kind(),
        FailureKind::Limit | FailureKind::Build | FailureKind::Internal
    ) {
        return found;
    }
    let strikes: Vec<u32> = failed
        .events
        .strikes
        .iter()
        .map(|strike| strike.passed)
        .collect();
    let fewer = (0..=MOST_TRIED)
        .map(Some)
        .take_while(|&tried| bound.is_none() || tried < bound);
    let mut tokens = fewer.chain([bound]).map(|bound| Token {
        engine,
        bound,
        strikes: strikes.clone(),
        extras: failed.extras.clone(),
    });
    tokens
        .find_map(|token| replay(&failed.program, &token).err())
        .unwrap_or(found)
}

pub(super) fn replay_text(program: &Rc<Program>, text: &str) -> Failure {
    let message = match text.parse::<Token>() {
        Ok(token) if token.fits(program) => match replay(program, &token) {
            Ok(()) => {
                format!("replaying {text} shows no failure, which says nothing of other schedules")
            }
            Err(failure) => return failure,
        },
        _ => format!("{text:?} is not a replay token of this model"),
    };
    Failure::new(&program.name, FailureKind::Misuse, message)
}

//! Checking one model: each engine over every plan, and then a short schedule for a failure.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;
use std::str::FromStr;

use crate::engine::{Count, Ending, sequential, weak};
use crate::execution::{self, Execution, delay, with};
use crate::model::Program;
use crate::plan::{Plan, Plans, Points};
use crate::report::Run;
use crate::weaken::Weakening;
use crate::{Engine, Failure, FailureKind, Report};

/// What one engine got through.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) plans: u64,
    pub(crate) executions: u64,
}

/// Explores the current plan until the survey holds. `None` on a failure; otherwise the executions.
fn settle(spent: &mut Count, mut explore: impl FnMut(&mut Count) -> Ending) -> Option<u64> {
    loop {
        with(|x| (x.survey.grew, x.struck) = (false, 0));
        let before = spent.0;
        match explore(spent) {
            Ending::Complete => return Some(spent.0 - before),
            Ending::Failed => return None,
            Ending::Restart => {}
        }
    }
}

/// Runs `explore` on every plan. `None` on a failure.
pub(crate) fn all_plans(
    points: Points,
    mut explore: impl FnMut(&mut Count) -> Ending,
) -> Option<Tally> {
    let events = with(|x| x.program.events.len());
    let mut spent = Count::default();
    loop {
        let (mut plans, mut tally) = (Plans::new(events, points), Tally::default());
        with(|x| x.survey.found_writes = false);
        // A newly found write adds points, and so changes what each plan means.
        let outdated =
            || points == Points::Distinct && events > 0 && with(|x| x.survey.found_writes);
        while !outdated() {
            with(|x| x.plan = plans.current().clone());
            tally.executions += settle(&mut spent, &mut explore)?;
            tally.plans += 1;
            if !outdated() && !plans.advance(with(|x| x.struck)) {
                return Some(tally);
            }
        }
    }
}

fn run_engine(engine: Engine, bound: Option<u8>, count: &mut Count) -> Ending {
    match engine {
        Engine::Sequential => sequential::explore(bound, count, &mut || true),
        Engine::Loom => weak::explore(bound, count),
    }
}

/// Every plan; and under loom again for each store that could land late. `None` on a failure.
fn all_passes(engine: Engine, bound: Option<u8>) -> Option<Tally> {
    let pass = || all_plans(Points::Distinct, |count| run_engine(engine, bound, count));
    let mut tally = pass()?;
    for key in with(|x| std::mem::take(&mut x.overtaken)) {
        with(|x| x.delayed = Some(key));
        tally.executions += pass()?.executions;
    }
    Some(tally)
}

/// An exploration small enough to name: one engine, one plan, and few preemptions.
struct Token {
    engine: Engine,
    bound: Option<u8>,
    strikes: Vec<u32>,
    delayed: Option<delay::Key>,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.engine == Engine::Loom {
            "v1-loom-"
        } else {
            "v1-sc-"
        })?;
        match self.bound {
            Some(bound) => write!(f, "{bound}")?,
            None => f.write_str("any")?,
        }
        for strike in &self.strikes {
            write!(f, "-{strike}")?;
        }
        self.delayed.map_or(Ok(()), |key| write!(f, "+{key:x}"))
    }
}

impl FromStr for Token {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (text, delayed) = match text.trim().split_once('+') {
            Some((text, key)) => (text, Some(delay::Key::from_str_radix(key, 16).or(Err(()))?)),
            None => (text.trim(), None),
        };
        let mut parts = text.strip_prefix("v1-").ok_or(())?.split('-');
        let engine = match parts.next() {
            Some("sc") => Engine::Sequential,
            Some("loom") => Engine::Loom,
            _ => return Err(()),
        };
        let bound = match parts.next().ok_or(())? {
            "any" => None,
            number => Some(number.parse().or(Err(()))?),
        };
        Ok(Self {
            delayed,
            engine,
            bound,
            strikes: parts
                .map(str::parse)
                .collect::<Result<_, _>>()
                .or(Err(()))?,
        })
    }
}

pub(crate) fn prepare(program: &Rc<Program>) -> Result<RefCell<Execution>, Failure> {
    let misuse = |message| Failure::new(&program.name, FailureKind::Misuse, message);
    program.validate().map_err(misuse)?;
    let mut execution = Execution::new(Rc::clone(program));
    execution.barriers.weakening = Weakening::from_env().map_err(misuse)?;
    Ok(RefCell::new(execution))
}

/// Runs a token from a clean start, so that it ends the same way each time.
fn replay(program: &Rc<Program>, token: &Token) -> Result<(), Failure> {
    let execution = prepare(program)?;
    execution.borrow_mut().plan = Plan {
        points: Points::All,
        strikes: token.strikes.clone(),
    };
    execution.borrow_mut().delayed = token.delayed;
    let explore = |count: &mut Count| run_engine(token.engine, token.bound, count);
    match execution::enter(&execution, || settle(&mut Count::default(), explore)) {
        Some(_) => Ok(()),
        None => Err(Failure::of(&execution.borrow()).with_replay(token.to_string())),
    }
}

/// The failure again, with as few preemptions as will show it.
fn shrink(failed: &Execution, engine: Engine, bound: Option<u8>) -> Failure {
    const MOST_TRIED: u8 = 3;
    let found = Failure::of(failed);
    if matches!(found.kind(), FailureKind::Limit | FailureKind::Build) {
        return found;
    }
    let strikes: Vec<u32> = failed.strikes.iter().map(|strike| strike.passed).collect();
    let fewer = (0..=MOST_TRIED)
        .map(Some)
        .take_while(|&tried| bound.is_none() || tried < bound);
    let mut tokens = fewer.chain([bound]).map(|bound| Token {
        engine,
        bound,
        strikes: strikes.clone(),
        delayed: failed.delayed,
    });
    tokens
        .find_map(|token| replay(&failed.program, &token).err())
        .unwrap_or(found)
}

fn replay_text(program: &Rc<Program>, text: &str) -> Failure {
    let message = match text.parse::<Token>() {
        Ok(token) if token.strikes.len() == program.events.len() => match replay(program, &token) {
            Ok(()) => {
                format!("replaying {text} shows no failure, which says nothing of other schedules")
            }
            Err(failure) => return failure,
        },
        _ => format!("{text:?} is not a replay token of this model"),
    };
    Failure::new(&program.name, FailureKind::Misuse, message)
}

pub(crate) fn check(program: Rc<Program>) -> Result<Report, Failure> {
    Ok(Report::new(&program, vec![run(&program)?]))
}

pub(crate) fn run(program: &Rc<Program>) -> Result<Run, Failure> {
    let execution = prepare(program)?;
    if let Some(text) = &program.replay {
        return Err(replay_text(program, text));
    }
    // A weaker ordering changes nothing under sequential consistency.
    let weakened = execution.borrow().barriers.weakening.is_some();
    let mut tallies = [Tally::default(); 2];
    for (tally, engine) in tallies.iter_mut().zip([Engine::Sequential, Engine::Loom]) {
        if program.only.is_some_and(|only| only != engine)
            || weakened && engine == Engine::Sequential
        {
            continue;
        }
        let bound = program.bound.filter(|_| engine == Engine::Loom);
        execution.borrow_mut().outcomes.clear();
        let explore = || all_passes(engine, bound);
        *tally = execution::enter(&execution, explore)
            .ok_or_else(|| shrink(&execution.borrow(), engine, bound))?;

        let outcomes = &execution.borrow().outcomes;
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
        longest: execution.longest,
        barriers: execution.barriers.passed(),
    })
}

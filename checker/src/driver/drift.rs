//! The drift check: a port follows each schedule of the original, access for access.

use std::cell::RefCell;
use std::rc::Rc;

use super::check::run;
use super::explore::prepare;
use super::placings::all_plans;
use crate::data::extra::Extras;
use crate::data::plan::Points;
use crate::data::program::Program;
use crate::data::weaken::Weakening;
use crate::data::{Action, Failure, FailureKind, Order, Report, Step};
use crate::engine::{following, sequential};
use crate::state::{self, Execution, with};

pub(crate) fn check_pair(original: Program, mut port: Program) -> Result<Report, Failure> {
    port.required_paths.clear();
    port.excepted.extend(&original.excepted);
    port.name.push_str(" (port)");
    let (original, port) = (Rc::new(original), Rc::new(port));
    if let Ok(Some(weakening)) = Weakening::from_env() {
        // Drift would notice any weakening, and so prove nothing about the barrier.
        return Ok(Report::new(
            &original,
            vec![run(if weakening.is_in_c() {
                &port
            } else {
                &original
            })?],
        ));
    }
    if original.replay.is_some() {
        // The token does not say which of the two failed, and it shows nothing on the other.
        let failures = [run(&original), run(&port)]
            .into_iter()
            .filter_map(Result::err);
        return Err(failures
            .min_by_key(|failure| failure.replay().is_none())
            .expect("a replay never passes"));
    }
    let mut report = Report::new(&original, vec![run(&original)?, run(&port)?]);
    if original.drift_excuse.is_none() {
        report.drift = check(&original, &port)?;
    }
    Ok(report)
}

/// Returns the number of schedules compared.
fn check(original: &Rc<Program>, port: &Rc<Program>) -> Result<u64, Failure> {
    if (original.threads.len(), original.events.len()) != (port.threads.len(), port.events.len()) {
        return Err(Failure::new(
            &port.name,
            FailureKind::Misuse,
            "it has other threads or events".into(),
        ));
    }
    let (leader, follower) = (
        prepare(original, Extras::default())?,
        prepare(port, Extras::default())?,
    );
    let mut failure = None;
    let mut followed = || {
        let leader = leader.borrow();
        if !leader.survey.grew {
            failure = follow(&leader, &follower).err();
        }
        failure.is_none()
    };
    let explore = || {
        all_plans(Points::Compared, |count| {
            sequential::explore(None, count, &mut followed)
        })
    };
    match state::enter(&leader, explore) {
        Some(tally) => Ok(tally.executions),
        None => Err(failure.unwrap_or_else(|| leader.borrow().failure())),
    }
}

fn follow(leader: &Execution, follower: &RefCell<Execution>) -> Result<(), Failure> {
    follower
        .borrow_mut()
        .events
        .plan
        .clone_from(&leader.events.plan);
    let attempt = || {
        with(|x| x.survey.grew = false);
        let steps = leader
            .trace
            .iter()
            .filter(|step| step.compared && !matches!(step.action, Action::Fence(_)));
        following::follow(steps.map(|step| step.thread))
    };
    // Learning about a loop takes the follower off the schedule.
    let passed = loop {
        let passed = state::enter(follower, attempt);
        if passed.is_none() || !follower.borrow().survey.grew {
            break passed;
        }
    };
    let mut follower = follower.borrow_mut();
    if passed.is_some() {
        follower.fault = difference(leader, &follower).map(|message| (FailureKind::Drift, message));
    }
    if follower.fault.is_some() {
        Err(follower.failure())
    } else {
        Ok(())
    }
}

/// An access, or with none the end of a thread, and what the fences before it promise.
struct Access<'a> {
    step: Option<&'a Step>,
    fenced: u8,
}

fn accesses(execution: &Execution) -> Vec<Access<'_>> {
    let mut fenced = vec![0; execution.main()];
    let mut all = Vec::new();
    for step in execution.trace.iter().filter(|step| step.compared) {
        match step.action {
            Action::Fence(_) => fenced[step.thread] |= promises(step),
            _ => all.push(Access {
                step: Some(step),
                fenced: std::mem::take(&mut fenced[step.thread]),
            }),
        }
    }
    all.extend(
        fenced
            .into_iter()
            .map(|fenced| Access { step: None, fenced }),
    );
    all
}

fn promises(step: &Step) -> u8 {
    step.order.map_or(0, Order::promises)
}

fn difference(leader: &Execution, follower: &Execution) -> Option<String> {
    // The layouts differ, so locations need only correspond one to one.
    let mut pairs = Vec::new();
    let mut correspond = |pair: (Option<usize>, Option<usize>)| {
        pairs.push(pair);
        pairs
            .iter()
            .all(|other| (other.0 == pair.0) == (other.1 == pair.1))
    };
    accesses(leader)
        .iter()
        .zip(accesses(follower))
        .find_map(|(ours, theirs)| {
            let what = match (ours.step, theirs.step) {
                (Some(a), Some(b))
                    if (a.thread, a.handler, a.action) != (b.thread, b.handler, b.action) =>
                {
                    "another access"
                }
                (Some(a), Some(b)) if !correspond((a.address, b.address)) => "another location",
                (Some(a), Some(b)) if promises(a) & !promises(b) != 0 => "a weaker ordering",
                (Some(_), None) => "an access missing",
                (None, Some(_)) => "an access too many",
                _ if ours.fenced & !theirs.fenced != 0 => "a fence missing or weaker",
                _ => return None,
            };
            let show = |execution: &Execution, step: Option<&Step>| {
                step.map_or("the end of a thread".into(), |step| {
                    execution.describe_step(step)
                })
            };
            let (ours, theirs) = (show(leader, ours.step), show(follower, theirs.step));
            Some(format!(
                "the port has {what}\n  original: {ours}\n  port:     {theirs}"
            ))
        })
}

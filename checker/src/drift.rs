//! The drift check: a port follows each schedule of the original, access for access.

use std::cell::RefCell;
use std::rc::Rc;

use crate::engine::sequential::{self, Threads};
use crate::execution::{self, Execution, MAIN, Mode, with};
use crate::explore::{all_plans, prepare, run};
use crate::model::Program;
use crate::plan::Points;
use crate::step::{Action, Order, Step};
use crate::weaken::Weakening;
use crate::{Failure, FailureKind, Report};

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
    let (leader, follower) = (prepare(original)?, prepare(port)?);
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
    match execution::enter(&leader, explore) {
        Some(tally) => Ok(tally.executions),
        None => Err(failure.unwrap_or_else(|| Failure::of(&leader.borrow()))),
    }
}

fn follow(leader: &Execution, follower: &RefCell<Execution>) -> Result<(), Failure> {
    follower.borrow_mut().plan.clone_from(&leader.plan);
    let attempt = || {
        with(|x| x.survey.grew = false);
        let mut threads = Threads::start(Mode::Following)?;
        for step in leader
            .trace
            .iter()
            .filter(|step| step.compared && step.action != Action::Fence)
        {
            if !take_compared_step(&mut threads, step.thread)? {
                break;
            }
        }
        threads
            .finish(|ready| ready.trailing_zeros() as usize)
            .then_some(())
    };
    // Learning about a loop takes the follower off the schedule.
    let passed = loop {
        let passed = execution::enter(follower, attempt);
        if passed.is_none() || !follower.borrow().survey.grew {
            break passed;
        }
    };
    let mut follower = follower.borrow_mut();
    if passed.is_some() {
        follower.fault = difference(leader, &follower).map(|message| (FailureKind::Drift, message));
    }
    if follower.fault.is_some() {
        Err(Failure::of(&follower))
    } else {
        Ok(())
    }
}

/// Steps that are not compared run as late as they can. False if `thread` has no such step to
/// take, and `None` if the execution fails.
fn take_compared_step(threads: &mut Threads, thread: usize) -> Option<bool> {
    loop {
        let next = with(|x| match x.threads[thread].can_run() {
            true => Some((thread, x.threads[thread].at_compared)),
            // It waits, so another thread must first take a step that is not compared.
            false => (0..MAIN)
                .find(|&t| x.threads[t].can_run() && !x.threads[t].at_compared)
                .map(|t| (t, false)),
        });
        let Some((next, compared)) = next else {
            return Some(false);
        };
        threads.resume(next).then_some(())?;
        if compared && with(|x| x.threads[thread].stall.is_none() || !x.threads[thread].at_compared)
        {
            return Some(true);
        }
    }
}

/// An access, or with none the end of a thread, and what the fences before it promise.
struct Access<'a> {
    step: Option<&'a Step>,
    fenced: u8,
}

fn accesses(execution: &Execution) -> Vec<Access<'_>> {
    let mut fenced = [0; MAIN];
    let mut all = Vec::new();
    for step in execution.trace.iter().filter(|step| step.compared) {
        match step.action {
            Action::Fence => fenced[step.thread] |= promises(step),
            _ => all.push(Access {
                step: Some(step),
                fenced: std::mem::take(&mut fenced[step.thread]),
            }),
        }
    }
    all.extend(fenced.map(|fenced| Access { step: None, fenced }));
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

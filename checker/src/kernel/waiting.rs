//! Waiting for another thread.
//!
//! All waiting comes down to a *stall*: the thread has read some values, and would only read them
//! again. It can go on once one of them has changed.

use super::{access, context, limits};
use crate::data::{Access, Action, Effect, FailureKind, Seen, Site, Step};
use crate::state::thread::{Probe, Reason, Stall, has_changed};
use crate::state::{Execution, engine, fail, is_on, with};

/// A loop repeats itself at least this often, with no other thread running, before it is taken never
/// to give up.
const PROBE_TURNS: u32 = 200;

/// No thread can run. Returns one that an interrupt has yet to strike, or else sets the fault.
pub(crate) fn unstick(x: &mut Execution) -> Option<usize> {
    let next = (0..x.main())
        .find(|&thread| x.threads[thread].stall.is_some() && x.pending(thread).is_some());
    match next {
        Some(thread) => x.threads[thread].overdue = true,
        None => x.fault = Some((FailureKind::Deadlock, x.deadlock())),
    }
    next
}

/// Makes a conditional update as soon as it can succeed. The caller has offered a point.
pub(super) fn await_update(update: Access, reason: Reason) -> Effect {
    let stall = |seen| stall(&[seen], reason, update.site);
    access::await_update(update, reason, stall)
}

pub(super) fn stall(watched: &[Seen], reason: Reason, site: Site) {
    stall_on(Stall {
        watched: watched.to_vec(),
        reason,
        site,
    });
}

pub(super) fn stall_on(stall: Stall) {
    let Stall { reason, site, .. } = stall;
    if reason != Reason::Cpu {
        context::point(true, false);
    }
    let has_promised = reason != Reason::Cpu && with(|x| x.thread().activity.promise.is_some());
    if has_promised && engine().runs_in_real_time() && !stall.is_over() {
        let (who, what) = (with(|x| x.who()), stall.describe());
        let message = format!("{who} {what}, so it never finishes if the others are frozen here");
        fail(FailureKind::Progress, message);
    }
    if reason != Reason::Cpu {
        with(|x| x.record(Step::new(Action::Note("waits"), site)));
    }
    if access::block(stall) {
        context::strike_overdue();
    }
}

/// One turn of a loop that waits. A turn that repeats the last one and changes nothing is a stall,
/// unless the loop counts its turns and gives up.
pub(crate) fn relax(site: Site) {
    if !is_on() {
        // A destructor is waiting for a thread that will never run again.
        let why = with(|x| {
            x.thread()
                .panic
                .clone()
                .or(x.fault.clone().map(|(_, message)| message))
        });
        eprintln!(
            "a destructor waits at {site} while the model unwinds from: {}",
            why.unwrap_or_default()
        );
        std::process::abort();
    }
    limits::count_step(site);
    engine().relax();
    let repeated = with(|x| {
        let activity = &mut x.thread().activity;
        let (before, turn) = activity
            .recent
            .split_at(activity.spun_at.replace(activity.recent.len())?);
        (!turn.is_empty() && before.ends_with(turn)).then(|| turn.to_vec())
    });
    if let Some(turn) = repeated
        && let may_stay_stale = engine().may_stay_stale()
        && with(|x| never_gives_up(x, site, &turn, may_stay_stale))
    {
        stall(&turn, Reason::Spin, site);
    }
}

/// The first time that a loop repeats itself, its thread spins on alone to find out. The
/// exploration then starts again, knowing the answer.
fn never_gives_up(x: &mut Execution, site: Site, turn: &[Seen], may_stay_stale: bool) -> bool {
    let racing = x.is_racing();
    let (spins, thread) = (&mut x.survey.spins, &mut x.threads[x.current]);
    if !racing {
        return false;
    }
    let Some(index) = spins.iter().position(|&(known, _)| known == site) else {
        if !may_stay_stale && has_changed(turn) {
            // It may end for that reason, which would teach nothing.
            return true;
        }
        spins.push((site, false));
        (x.survey.grew, x.survey.found_writes) = (true, true);
        thread.probe = Some(Probe {
            turns: 0,
            is_idle: false,
            steps: thread.steps,
            all_turns: thread.all_turns,
            work: thread.work,
        });
        return false;
    };
    if index + 1 == spins.len() && !spins[index].1 {
        x.survey.spins[index].1 = ends_probe(x, turn);
    }
    x.survey.spins[index].1
}

/// Counts a turn of the probe, if there is one. True if its loop is now taken never to give up.
///
/// The checker sees a C file's loops, so it knows a wait that counts nothing at once, and can afford
/// to give any other half of the thread's limits.
fn ends_probe(x: &mut Execution, turn: &[Seen]) -> bool {
    let may_go_on = x.program.globals.is_some() && !limits::are_half_used(x);
    let thread = x.thread();
    let Some(probe) = &mut thread.probe else {
        return false;
    };
    (probe.turns, thread.steps) = (probe.turns.saturating_add(1), probe.steps);
    if probe.turns < PROBE_TURNS && !probe.is_idle {
        return false;
    }
    if may_go_on && !probe.is_idle {
        // The earlier turns would only fill memory.
        thread.activity.recent.clear();
        thread.activity.recent.extend(turn);
        thread.activity.spun_at = Some(turn.len());
        thread.turns.effect();
        return false;
    }
    (thread.all_turns, thread.work) = (probe.all_turns, probe.work);
    thread.probe = None;
    true
}

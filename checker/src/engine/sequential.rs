//! Every sequentially consistent schedule, by depth-first search over states.
//!
//! Each thread is a fiber that stops before every contended access. The search tries each
//! thread that can run, in every state that it has not met before. It owes nothing to loom, and
//! it orders calls in real time, which loom cannot.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::search::{Count, Ending, Fingerprint, Met};
use super::threads::Threads;
use crate::data::{Access, Effect, FailureKind, Op, Piece, Site, Transfer};
use crate::state::{EngineOps, fiber, with};

/// What this engine knows of the current execution.
#[derive(Default)]
struct Tracking {
    fingerprint: Fingerprint,
    /// The name of the last write to each contended location; 0 for none.
    last_writes: FxHashMap<usize, u64>,
    /// The set of threads that have been scheduled, and have touched nothing shared since.
    fresh: u64,
}

thread_local! {
    static TRACKING: RefCell<Tracking> = RefCell::default();
}

/// Hands control to the scheduler.
fn let_others_run() {
    let me = with(|x| x.current);
    TRACKING.with_borrow_mut(|t| t.fingerprint.seen[me].add(u128::MAX));
    fiber::suspend();
    TRACKING.with_borrow_mut(|t| t.fresh |= 1 << me);
}

/// Folds a read or a write of contended memory into the fingerprint.
#[inline]
fn digest(location: usize, read: Option<u64>, write: bool) {
    let me = with(|x| x.current);
    TRACKING.with_borrow_mut(|t| {
        let last_write = t.last_writes.entry(location).or_default();
        // A plain read's value follows from the write that it reads.
        t.fingerprint.seen[me].add(read.unwrap_or(*last_write).into());
        if write {
            t.fingerprint.contents.toggle(*last_write);
            *last_write = t.fingerprint.name_write(me).into();
            t.fingerprint.contents.toggle(*last_write);
        }
    });
}

struct Sequential;

impl EngineOps for Sequential {
    fn before_access(&self, access: &Access) {
        if !access.contended {
            return;
        }
        let (me, probing) = with(|x| (x.current, x.thread().is_probing()));
        if !probing && TRACKING.with_borrow(|t| t.fresh & 1 << me == 0) {
            let_others_run();
        }
        TRACKING.with_borrow_mut(|t| t.fresh &= !(1 << me));
    }

    fn access(&self, access: &Access) -> Effect {
        let effect = access.place.apply(access.op);
        if access.contended {
            let read = if matches!(access.op, Op::Store(_)) {
                0
            } else {
                effect.read
            };
            digest(access.place.address(), Some(read), effect.wrote.is_some());
        }
        effect
    }

    fn plain(&self, piece: Piece, transfer: Transfer<'_>, _: Site) -> Option<u32> {
        digest(piece.location, None, transfer.writes());
        None
    }

    fn stall(&self) -> bool {
        let_others_run();
        true
    }

    fn orders_calls(&self) -> bool {
        true
    }

    /// Other threads may go first, even if nothing that the call touches is contended: the order of
    /// calls in real time is part of a history.
    fn before_call(&self) {
        if with(|x| x.program.judge.is_none()) {
            return;
        }
        let_others_run();
        with(|x| {
            for threads in x.threads.chunks(size_of::<u128>()) {
                let returns = threads
                    .iter()
                    .fold(0, |all, thread| all << 8 | u128::from(thread.returns));
                TRACKING.with_borrow_mut(|t| t.fingerprint.seen[x.current].add(returns));
            }
        });
    }
}

fn start(threads: usize) -> Option<Threads> {
    TRACKING.with_borrow_mut(|t| {
        t.fingerprint.reset(threads);
        t.last_writes.clear();
        t.fresh = 0;
    });
    Threads::start(&Sequential)
}

/// A state in which several threads could run.
struct Choice {
    chosen: usize,
    untried: u64,
}

/// Explores schedules with at most `bound` preemptions, and calls `passed` after each that passes.
pub(crate) fn explore(
    bound: Option<u8>,
    count: &mut Count,
    passed: &mut dyn FnMut() -> bool,
) -> Ending {
    let mut path: Vec<Choice> = Vec::new();
    let mut met = Met::default();
    let main = with(|x| x.main());
    loop {
        let (mut depth, mut last, mut preemptions, mut known) = (0, main, 0, false);
        let choose = |ready: u64| {
            let can_stay = ready & 1 << last != 0;
            let mut chosen = if can_stay {
                last
            } else {
                ready.trailing_zeros() as usize
            };
            let must_stay = can_stay && bound == Some(preemptions);
            if !(ready.is_power_of_two() || must_stay || known) {
                if let Some(choice) = path.get(depth) {
                    chosen = choice.chosen;
                } else if met.insert(
                    TRACKING.with_borrow(|t| t.fingerprint.state(bound.map(|_| last))),
                    bound.map_or(0, |_| preemptions),
                ) {
                    path.push(Choice {
                        chosen,
                        untried: ready & !(1 << chosen),
                    });
                } else {
                    // All that can follow has been explored. The rest only runs to its end.
                    known = true;
                }
                depth += 1;
            }
            preemptions = preemptions.saturating_add(u8::from(can_stay && chosen != last));
            last = chosen;
            chosen
        };
        let ok = count.admit() && start(main).is_some_and(|threads| threads.finish(choose));
        // A loop of C may have stalled without watching what has now turned out to be shared.
        let is_deadlock = with(|x| matches!(x.fault, Some((FailureKind::Deadlock, _))));
        if is_deadlock && with(|x| x.survey.grew && x.coverage.ran_c) {
            return Ending::Restart;
        }
        if !ok || !passed() {
            return Ending::Failed;
        }
        if with(|x| x.survey.grew) {
            return Ending::Restart;
        }
        while path.pop_if(|choice| choice.untried == 0).is_some() {}
        let Some(choice) = path
            .last_mut()
            .filter(|_| !with(|x| x.plans_are_outdated()))
        else {
            return Ending::Complete;
        };
        choice.chosen = choice.untried.trailing_zeros() as usize;
        choice.untried &= choice.untried - 1;
    }
}

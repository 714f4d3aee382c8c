//! Restartable sequences, and the barrier that restarts them.
//!
//! A sequence is a load and then a store, between which any thread may run. Each CPU's hidden word
//! names the thread whose sequence is under way there. The store is made only if the word still
//! does, so a sequence is abandoned by another on its CPU (a preemption), by the barrier, and by an
//! interrupt or a migration of its own thread. Other steps of that CPU's threads do not abandon it,
//! which allows more than a kernel does.

use super::memory::{self, Op, Place};
use super::sync::{self, Word};
use super::waiting::{self, Reason, Seen};
use super::{context, is_on, note, with};
use crate::step::{Order, Site};

const IDLE: u64 = 0;
/// The check and the store are one instruction, so all else on that CPU waits for both.
const COMMITTING: u64 = u64::MAX;

/// Abandons whatever sequence is under way on `cpu`, and puts `next` in its place.
fn preempt(cpu: usize, next: u64) {
    let word = Word::Sequence(cpu);
    let op = Op::Rmw {
        name: "preempt",
        apply: |found, next| if found == COMMITTING { found } else { next },
        operand: next,
    };
    while word.access(op, Order::AcqRel).read == COMMITTING {
        let seen = Seen {
            place: word.place(),
            value: COMMITTING,
            operand: next,
        };
        waiting::stall(&[seen], Reason::Cpu, Site::Unknown);
    }
}

/// `Sequences::replace_on`.
///
/// # Safety
///
/// As for `memory::atomic`.
pub(crate) unsafe fn replace_on(
    cpu: usize,
    place: Place,
    (old, new): (u64, u64),
    order: Order,
    site: Site,
) -> bool {
    if !is_on() {
        // SAFETY: `atomic` has the same conditions.
        return unsafe { memory::atomic(place, Op::Cas { old, new }, order, false, site) } == old;
    }
    let half = |half: Order| match order.promises() & half.promises() {
        0 => Order::Relaxed,
        _ => half,
    };
    let (me, events) = with(|x| (x.current as u64 + 1, x.events_struck()));
    let undisturbed = || with(|x| x.events_struck()) == events;
    if context::cpu(site) != cpu || !undisturbed() {
        return false;
    }
    preempt(cpu, me);
    // SAFETY: `atomic` has the same conditions.
    if unsafe { memory::atomic(place, Op::Load, half(Order::Acquire), false, site) } != old {
        return false;
    }
    // The last chances for an interrupt and for a migration.
    let compared = memory::before_compared(place, true, site);
    context::cpu(site);
    let (word, commit) = (
        Word::Sequence(cpu),
        Op::Cas {
            old: me,
            new: COMMITTING,
        },
    );
    if !undisturbed() || word.access(commit, Order::Relaxed).wrote.is_none() {
        note("sequence abandoned", site);
        crate::reached("sequence abandoned");
        return false;
    }
    // SAFETY: `perform` has the same conditions.
    unsafe {
        memory::perform(
            place,
            Op::Store(new),
            half(Order::Release),
            false,
            compared,
            site,
        )
    };
    word.access(Op::swap(IDLE), Order::Release);
    true
}

/// `Sequences::restart_barrier`. Weakened, it is a mere fence.
pub(crate) fn restart_barrier(cpu: usize, site: Site) {
    if !is_on() || !with(|x| x.is_racing()) {
        return;
    }
    context::point(true, false);
    sync::implied_fence();
    if with(|x| x.barriers.pass(site, Order::Heavy)) == Order::Heavy {
        preempt(cpu, IDLE);
        note("restarts sequences", site);
    }
}

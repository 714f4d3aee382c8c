//! Restartable sequences, and the barrier that restarts them.
//!
//! A sequence is a load and then a store, between which any thread may run. Each CPU's hidden word
//! names the thread whose sequence is under way there. The store is made only if the word still
//! does, so a sequence is abandoned by another on its CPU (a preemption), by the barrier, and by an
//! interrupt or a migration of its own thread. Other steps of that CPU's threads do not abandon it,
//! which allows more than a kernel does.

use super::{access, atomics, context, fences, waiting};
use crate::data::{Access, Fence, Op, Order, Place, Role, Seen, Site};
use crate::state::hidden::Word;
use crate::state::thread::Reason;
use crate::state::{is_on, note, when_on, with};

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
    while access::hidden(word, op, Order::AcqRel).read == COMMITTING {
        let seen = Seen {
            place: access::place_of(word),
            value: COMMITTING,
            operand: next,
        };
        waiting::stall(&[seen], Reason::Cpu, Site::Unknown);
    }
}

/// `Sequences::replace_on`.
pub(crate) fn replace_on(
    cpu: usize,
    place: Place,
    (old, new): (u64, u64),
    order: Order,
    site: Site,
) -> bool {
    if !is_on() {
        return atomics::atomic(place, Op::Cas { old, new }, order, false, site) == old;
    }
    let half = |half: Order| match order.promises() & half.promises() {
        0 => Order::Relaxed,
        _ => half,
    };
    let struck = || with(|x| x.events.count_struck(&x.program.events, x.current));
    let (me, events) = (with(|x| x.current as u64 + 1), struck());
    let undisturbed = || struck() == events;
    if context::cpu(site) != cpu || !undisturbed() {
        return false;
    }
    preempt(cpu, me);
    if atomics::atomic(place, Op::Load, half(Order::Acquire), false, site) != old {
        return false;
    }
    // The last chances for an interrupt and for a migration.
    let compared = atomics::before_compared(place, true, site);
    context::cpu(site);
    let (word, commit) = (
        Word::Sequence(cpu),
        Op::Cas {
            old: me,
            new: COMMITTING,
        },
    );
    if !undisturbed() || access::hidden(word, commit, Order::Relaxed).wrote.is_none() {
        note("sequence abandoned", site);
        when_on(|x| x.reach("sequence abandoned"));
        return false;
    }
    let store = Access::new(
        Role::Data,
        place,
        Op::Store(new),
        half(Order::Release),
        site,
    );
    atomics::perform(store, false, compared);
    access::hidden(word, Op::swap(IDLE), Order::Release);
    true
}

/// `Sequences::restart_barrier`. Weakened, it is a mere fence.
pub(crate) fn restart_barrier(cpu: usize, site: Site) {
    if !is_on() || !with(|x| x.is_racing()) {
        return;
    }
    context::point(true, false);
    fences::implied(site);
    if with(|x| x.coverage.barriers.pass_fence(site, Fence::Heavy)) == Some(Fence::Heavy) {
        preempt(cpu, IDLE);
        note("restarts sequences", site);
    }
}

//! The sections that masking opens: owning a CPU, and being an RCU reader.

use super::access;
use crate::data::{Op, Order, Role, Site};
use crate::state::hidden::Word;
use crate::state::thread::{Reason, Stall};
use crate::state::{engine, when_on, with};

fn shared_cpu() -> Option<Word> {
    when_on(|x| {
        let cpu = x.thread().cpu;
        (x.is_racing() && x.hidden.is_shared(cpu)).then_some(Word::Cpu(cpu))
    })?
}

/// The thread can no longer be preempted, which also makes it an RCU reader. `strike_overdue` runs
/// an interrupt whose planned point will never come.
pub(super) fn take_cpu(strike_overdue: fn() -> bool) {
    if let Some(word) = shared_cpu() {
        engine().before_step(false);
        let stall = |held| {
            if access::block(Stall {
                watched: vec![held],
                reason: Reason::Cpu,
                site: Site::Unknown,
            }) {
                strike_overdue();
            }
        };
        let take = access::to_word(word, access::claim(), Order::Acquire);
        access::await_update(take, Reason::Cpu, stall);
    }
    enter_reader(Site::Unknown);
}

pub(super) fn release_cpu() {
    leave_reader(Site::Unknown);
    if let Some(word) = shared_cpu() {
        engine().before_step(false);
        access::release(Role::Hidden, access::place_of(word), Site::Unknown);
    }
}

pub(super) fn enter_reader(site: Site) {
    let (me, depth) = with(|x| {
        x.thread().rcu_depth += 1;
        (x.current, x.thread().rcu_depth)
    });
    if depth == 1 {
        match engine().grace_periods() {
            Some(engine) => engine.rcu_read_lock(site),
            None => _ = access::hidden(Word::Reader(me), Op::add(1), Order::Acquire),
        }
    }
}

pub(super) fn leave_reader(site: Site) {
    let (me, depth) = with(|x| {
        x.thread().rcu_depth -= 1;
        (x.current, x.thread().rcu_depth)
    });
    if depth == 0 {
        match engine().grace_periods() {
            Some(engine) => engine.rcu_read_unlock(site),
            None => _ = access::hidden(Word::Reader(me), Op::add(1), Order::Release),
        }
    }
}

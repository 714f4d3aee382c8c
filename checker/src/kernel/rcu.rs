//! RCU.

use super::{access, context, fences, sections, waiting};
use crate::data::{FailureKind, Op, Order, Seen, Site};
use crate::state::hidden::Word;
use crate::state::thread::Reason;
use crate::state::{engine, fail, is_on, note, with};

pub(crate) fn rcu_read_lock(site: Site) {
    if is_on() {
        context::point(true, false);
        sections::enter_reader(site);
        note("RCU read lock", site);
    }
}

pub(crate) fn rcu_read_unlock(site: Site) {
    if is_on() {
        context::point(true, false);
        if with(|x| x.thread().rcu_depth == u32::from(x.thread().masks.holds_cpu())) {
            fail(
                FailureKind::Misuse,
                format!("the RCU read lock is not held at {site}"),
            );
        }
        note("RCU read unlock", site);
        sections::leave_reader(site);
    }
}

/// Each section either ends before this returns, or begins after this began.
pub(crate) fn synchronize_rcu(site: Site) {
    if !is_on() || !with(|x| x.is_racing()) {
        return;
    }
    context::point(true, false);
    note("grace period begins", site);
    match engine().grace_periods() {
        Some(engine) => engine.synchronize_rcu(site),
        None => wait_for_readers(site),
    }
    note("grace period ends", site);
}

fn wait_for_readers(site: Site) {
    fences::implied(site);
    for word in with(|x| x.others()).map(Word::Reader) {
        let read = |order| access::hidden(word, Op::add(0), order).read;
        let value = read(Order::AcqRel);
        while value % 2 == 1 && read(Order::Acquire) == value {
            let seen = Seen {
                place: access::place_of(word),
                value,
                operand: 0,
            };
            waiting::stall(&[seen], Reason::Readers, site);
        }
    }
    fences::implied(site);
}

//! The sections that masking opens: owning a CPU, and being an RCU reader.

use super::access;
use crate::data::program::Context;
use crate::data::{Op, Order, Role, Site};
use crate::state::hidden::Word;
use crate::state::thread::{Reason, Stall};
use crate::state::{engine, when_on, with};

/// The words that the thread locks to own its CPU. Where callbacks strike, they lock only the second,
/// so that a task can let them in and still keep other tasks out.
fn cpu_words() -> impl DoubleEndedIterator<Item = Word> {
    let words = when_on(|x| {
        let (cpu, is_callback) = (x.thread().cpu, x.thread().is_callback);
        let is_shared = x.is_racing() && x.hidden.is_shared(cpu);
        let has_callbacks = is_shared && x.hidden.has_callbacks(cpu);
        [
            (is_shared && !(has_callbacks && is_callback)).then_some(Word::Cpu(cpu)),
            has_callbacks.then_some(Word::Callbacks(cpu)),
        ]
    });
    words.unwrap_or_default().into_iter().flatten()
}

fn take(word: Word, strike_overdue: fn() -> bool) {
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

fn release(word: Word) {
    engine().before_step(false);
    access::release(Role::Hidden, access::place_of(word), Site::Unknown);
}

/// The thread can no longer be preempted, which also makes it an RCU reader. `strike_overdue` runs
/// an interrupt whose planned point will never come.
pub(super) fn take_cpu(strike_overdue: fn() -> bool) {
    cpu_words().for_each(|word| take(word, strike_overdue));
    enter_reader(Site::Unknown);
}

pub(super) fn release_cpu() {
    leave_reader(Site::Unknown);
    cpu_words().rev().for_each(release);
}

/// If the thread owns its CPU with softirqs on, a callback may run there now.
#[inline]
pub(super) fn admit_callbacks(strike_overdue: fn() -> bool) {
    let word = when_on(|x| {
        let thread = &x.threads[x.current];
        let admits = x.hidden.has_callbacks(thread.cpu)
            && thread.masks.holds_cpu()
            && thread.masks.admits(Context::Softirq);
        (admits && !thread.is_probing()).then_some(Word::Callbacks(thread.cpu))
    });
    if let Some(word) = word.flatten() {
        release(word);
        take(word, strike_overdue);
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

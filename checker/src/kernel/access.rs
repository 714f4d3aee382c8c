//! The two things that all primitives are made of: one indivisible access, and waiting for the
//! memory to change. Neither is a point for interrupts.

use std::mem;

use super::{calls, limits, liveness};
use crate::data::{Access, Effect, FailureKind, Op, Order, Place, Role, Seen, Site};
use crate::state::hidden::Word;
use crate::state::thread::{Reason, Stall};
use crate::state::{Blocking, EngineOps, engine, fail, is_on, when_on, with};

/// Does all that comes before an access, during which other threads may run.
#[inline]
fn prepare(access: &mut Access) -> &'static dyn EngineOps {
    calls::first_step();
    let engine = with(|x| {
        access.contended = x.is_racing() && x.sharing(access.place, access.may_write()).contended;
        x.engine()
    });
    if access.contended && access.role != Role::Hidden {
        limits::count_contended(access.site);
    }
    engine.before_access(access);
    liveness::check(access.place.address(), access.place.size(), access.site);
    engine
}

/// One indivisible access, before which other threads may run. It is no row of the trace.
pub(crate) fn make(mut access: Access) -> Effect {
    if !is_on() {
        return access.place.apply(access.op);
    }
    prepare(&mut access).access(&access)
}

/// A step that is part of a larger primitive.
pub(super) fn unseen(access: Access) -> Effect {
    if is_on() {
        engine().before_step(false);
    }
    make(access)
}

pub(super) fn place_of(word: Word) -> Place {
    with(|x| x.hidden.place(word))
}

pub(super) fn to_word(word: Word, op: Op, order: Order) -> Access {
    Access::new(Role::Hidden, place_of(word), op, order, Site::Unknown)
}

/// A step on one of the checker's own words.
pub(crate) fn hidden(word: Word, op: Op, order: Order) -> Effect {
    unseen(to_word(word, op, order))
}

/// The update that takes a lock: it names the holder.
pub(super) fn claim() -> Op {
    Op::Cas {
        old: 0,
        new: with(|x| x.current as u64 + 1),
    }
}

/// Runs `wait` with the thread marked as stalled. Returns too whether an interrupt is overdue.
fn stalled<R>(stall: Stall, wait: impl FnOnce() -> R) -> (R, bool) {
    with(|x| x.thread().stall = Some(stall));
    let result = wait();
    with(|x| {
        x.thread().stall = None;
        (result, mem::take(&mut x.thread().overdue))
    })
}

/// Lets other threads run until the stall is over. True if an interrupt is overdue instead.
pub(super) fn block(stall: Stall) -> bool {
    let wait = || {
        if !engine().stall() {
            fail(FailureKind::Deadlock, with(|x| x.deadlock()));
        }
    };
    stalled(stall, wait).1
}

/// The engine, if it blocks threads itself.
pub(super) fn blocking() -> Option<&'static dyn Blocking> {
    when_on(|x| x.engine())?.blocking()
}

/// Makes a conditional update as soon as it can succeed.
///
/// `stall`, which may run a handler, waits until what a failed attempt saw has changed.
pub(super) fn await_update(mut access: Access, reason: Reason, stall: impl Fn(Seen)) -> Effect {
    if let Some(engine) = blocking() {
        prepare(&mut access);
        let why = Stall {
            watched: Vec::new(),
            reason,
            site: access.site,
        };
        return stalled(why, || engine.await_update(&access)).0;
    }
    access.awaits = true;
    loop {
        let effect = make(access);
        if effect.wrote.is_some() || !is_on() {
            return effect;
        }
        stall(Seen {
            place: access.place,
            value: effect.read,
            operand: 0,
        });
    }
}

/// Gives up a lock or a CPU. False if it was seen not to be held.
pub(super) fn release(role: Role, place: Place, site: Site) -> bool {
    let access = |op| make(Access::new(role, place, op, Order::Release, site));
    let op = blocking().map_or(Op::swap(0), |_| Op::Store(0));
    access(op).read != 0
}

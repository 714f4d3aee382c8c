//! Marked accesses by the code under test.

use super::{access, calls, context, fences, limits};
use crate::data::{
    Access, Action, Effect, FailureKind, Fence, Op, Order, Place, Role, Seen, Site, Step,
};
use crate::state::{engine, fail, is_on, with};

/// The point before a step that a port must take too. Returns whether this one is compared.
pub(super) fn before_compared(place: Place, write: bool, site: Site) -> bool {
    if !is_on() {
        return false;
    }
    if !matches!(place.size(), 1 | 2 | 4 | 8) || !place.address().is_multiple_of(place.size()) {
        let size = place.size();
        let message =
            format!("an atomic access of {size} bytes at {site} is not to an aligned integer");
        fail(FailureKind::BadAccess, message);
    }
    let (compared, distinct) = with(|x| {
        x.note_seen();
        let distinct = x.is_racing() && x.sharing(place, write).distinct;
        (x.compares(site), distinct)
    });
    context::point(distinct, compared);
    if distinct {
        context::admit_callbacks();
    }
    engine().before_step(compared);
    limits::count_step(site);
    calls::count_against_promise(site);
    compared
}

/// An atomic access by the code under test. Returns the value that it read.
///
/// A `local` one is atomic towards interrupts, but other CPUs may come between its read and write.
pub(crate) fn atomic(place: Place, op: Op, order: Order, local: bool, site: Site) -> u64 {
    marked(Access::new(Role::Data, place, op, order, site), local)
}

pub(crate) fn marked(access: Access, local: bool) -> u64 {
    if !is_on() {
        // `with` refuses outside a model, where other system threads might use the place.
        return with(|_| access.place.apply(access.op).read);
    }
    let compared = before_compared(access.place, access.may_write(), access.site);
    perform(access, local, compared)
}

/// Sets the bits of `mask` unless one is set, and returns what it read. If one is, it writes
/// nothing and orders nothing.
pub(crate) fn set_if_clear(place: Place, mask: u64, order: Order, site: Site) -> u64 {
    if !is_on() {
        return atomic(place, Op::or(mask), order, false, site);
    }
    let (compared, mut old) = (before_compared(place, true, site), 0);
    loop {
        let new = old | mask;
        let access = Access::new(Role::Data, place, Op::Cas { old, new }, order, site);
        let found = perform(access, false, compared);
        if found == old || found & mask != 0 {
            return found;
        }
        old = found;
    }
}

/// An atomic access, once `before_compared` has given interrupts their chance.
#[inline]
pub(super) fn perform(access: Access, local: bool, compared: bool) -> u64 {
    let Access {
        place,
        op,
        order,
        site,
        ..
    } = access;
    let (order, substitute) = with(|x| {
        if x.is_racing() {
            x.coverage.barriers.pass_access(site, order)
        } else {
            (order, None)
        }
    });
    if substitute == Some(Fence::Wmb) {
        fences::make(Fence::Wmb, site);
    }
    let is_rmw = !matches!(op, Op::Load | Op::Store(_));
    fences::before_atomic(is_rmw);
    let make = |op| {
        access::make(Access {
            op,
            order,
            ..access
        })
    };
    let effect = if local {
        let load = make(Op::Load);
        let wrote = op.result(place, load.read);
        wrote.map(|value| make(Op::Store(value)));
        Effect { wrote, ..load }
    } else {
        make(op)
    };
    let action = match op {
        Op::Load => Action::Load,
        Op::Store(_) => Action::Store,
        Op::Cas { .. } if effect.wrote.is_some() => Action::Cas,
        Op::Cas { .. } => Action::FailedCas,
        Op::Rmw { name, .. } => Action::Rmw(name),
    };
    with(|x| {
        x.note_read(effect.event);
        x.thread().after_rmw = is_rmw;
        let changed =
            action == Action::Store || effect.wrote.is_some_and(|value| value != effect.read);
        x.thread().saw(
            Seen {
                place,
                value: effect.read,
                operand: op.operand(),
            },
            changed,
        );
        x.record(Step {
            order: Some(if action == Action::FailedCas {
                access.on_failure
            } else {
                order
            }),
            read: (action != Action::Store).then_some(effect.read),
            wrote: effect.wrote,
            stale: effect.stale,
            compared,
            ..Step::at(action, site, place.address())
        });
    });
    // A compare-and-swap that fails was no acquire, so nothing takes that one's place.
    if substitute == Some(Fence::Rmb) && action != Action::FailedCas {
        fences::make(Fence::Rmb, site);
    }
    effect.read
}

//! Spinlocks and mutexes: a word that is 0, or names its holder.

use super::{access, atomics, context, lockdep, waiting};
use crate::data::{Access, Action, FailureKind, Op, Order, Place, Role, Seen, Site, Step};
use crate::state::thread::Reason;
use crate::state::{fail, is_on, when_on, with};

fn attempt(place: Place, site: Site) -> Access {
    Access::new(Role::Lock, place, access::claim(), Order::Acquire, site)
}

fn record(action: Action, place: Place, found: u64, compared: bool, site: Site) {
    when_on(|x| {
        x.thread().after_rmw = action == Action::Lock;
        let (thread, has_failed) = (x.thread(), action == Action::FailedLock);
        let seen = Seen {
            place,
            value: found,
            operand: 0,
        };
        thread.activity.saw(seen, !has_failed);
        if has_failed {
            thread.turns.read(seen);
        } else {
            thread.turns.toggle_lock(place.address());
            thread.held.retain(|&lock| lock != place.address());
            (thread.held).extend((action == Action::Lock).then_some(place.address()));
        }
        x.record(Step {
            compared,
            ..Step::at(action, site, place.address())
        });
    });
    if action == Action::Lock {
        lockdep::holds(site);
    }
}

pub(crate) fn lock(place: Place, site: Site) {
    let compared = atomics::before_compared(place, true, site);
    waiting::await_update(attempt(place, site), Reason::Lock);
    record(Action::Lock, place, 0, compared, site);
}

pub(crate) fn try_lock(place: Place, site: Site) -> bool {
    let compared = atomics::before_compared(place, true, site);
    let effect = access::make(attempt(place, site));
    let taken = effect.wrote.is_some();
    with(|x| x.note_read(effect.event));
    record(
        if taken {
            Action::Lock
        } else {
            Action::FailedLock
        },
        place,
        effect.read,
        compared,
        site,
    );
    taken
}

pub(crate) fn unlock(place: Place, site: Site) {
    let compared = atomics::before_compared(place, true, site);
    let was_held = access::release(Role::Lock, place, site);
    record(Action::Unlock, place, 0, compared, site);
    if !was_held && is_on() {
        fail(
            FailureKind::Misuse,
            format!("{} unlocks at {site} what is not locked", with(|x| x.who())),
        );
    }
}

pub(crate) fn is_held(address: usize) -> bool {
    with(|x| x.thread().held.contains(&address))
}

/// The kernel's unlock, which only the holder may call. A mutex's goes on to look for `waiters`, so
/// the next holder may not free it at once.
pub(crate) fn unlock_own(place: Place, waiters: Option<Place>, site: Site) {
    let is_own = is_held(place.address());
    unlock(place, site);
    if !is_own {
        context::misuse("unlocks what another thread has locked", site);
    }
    if let Some(place) = waiters {
        access::make(Access::new(
            Role::Hidden,
            place,
            Op::Load,
            Order::Relaxed,
            site,
        ));
    }
}

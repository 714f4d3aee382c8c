//! Spinlocks and mutexes: a word that is 0, or names its holder.

use super::{access, atomics, waiting};
use crate::data::{Access, Action, FailureKind, Order, Place, Role, Seen, Site, Step};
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
        }
        x.record(Step {
            compared,
            ..Step::at(action, site, place.address())
        });
    });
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

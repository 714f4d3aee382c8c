//! Accesses and fences, as loom operations.
//!
//! Each contended location is bound to a loom atomic, which holds the *name* of a store. The values
//! are kept here, so any read-modify-write is one loom operation, whatever the location held when
//! it was first touched.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};

use loom::sync::atomic::AtomicU32;

use super::steps::{
    Binding, NEVER, WEAK, Weak, drain, draining_step, end_step, exploring, must_restart, on,
    touch_baton, without_choice,
};
use crate::data::{Access, Effect, FailureKind, Op, Order, Place, Site};
use crate::state::{fail, with};

/// Names a store or fence of the current thread, the same way in every execution.
fn fresh_name() -> u32 {
    let me = with(|x| x.current);
    WEAK.with_borrow_mut(|w| w.fingerprint.name_write(me))
}

fn note_order(earlier: u32, later: u32) {
    let pair = u64::from(earlier) << 32 | u64::from(later);
    WEAK.with_borrow_mut(|w| w.fingerprint.contents.toggle(pair));
}

fn bound<R>(address: usize, act: impl FnOnce(&mut Binding) -> R) -> R {
    WEAK.with_borrow_mut(|w| act(w.bindings.get_mut(&address).expect("a bound location")))
}

/// The location's atomic. `None` if the execution is draining.
fn bind(address: usize) -> Option<usize> {
    let atomic = WEAK.with_borrow_mut(|w| {
        let take = || {
            w.taken += 1;
            Binding {
                atomic: w.taken - 1,
                ..Binding::default()
            }
        };
        w.bindings.entry(address).or_insert_with(take).atomic
    });
    if must_restart() {
        drain();
    }
    exploring().map(|()| atomic)
}

/// Loom has no notion of atomics that overlap in part.
fn check_size(place: Place, site: Site) {
    let old = bound(place.address(), |binding| {
        std::mem::replace(&mut binding.size, place.size())
    });
    let overlaps = |w: &Weak| {
        let mut starts = (place.address() & !7..place.address() + place.size())
            .filter(|&start| start != place.address());
        starts.any(|start| {
            w.bindings
                .get(&start)
                .is_some_and(|other| other.size > 0 && start + other.size > place.address())
        })
    };
    if old != place.size() && (old != 0 || WEAK.with_borrow(overlaps)) {
        let name = with(|x| x.describe(place.address()));
        fail(
            FailureKind::Build,
            format!(
                "atomic accesses of different sizes overlap at {name}, at {site}; the checker does not support that"
            ),
        );
    }
}

/// The latest store's name and value. Memory that was set without an atomic store starts afresh.
fn latest(place: Place) -> (u32, u64) {
    let value = place.read();
    bound(place.address(), |binding| {
        match binding.stores.last() {
            None => binding.stores.push((0, value)),
            Some(last) if last.1 != value => {
                binding.stores.iter_mut().for_each(|store| store.1 = value)
            }
            Some(_) => {}
        }
        binding.stores[binding.stores.len() - 1]
    })
}

pub(super) fn access(access: &Access) -> Effect {
    let &Access {
        place,
        op,
        order,
        site,
        ..
    } = access;
    let is_load = matches!(op, Op::Load);
    let explore = || {
        let atomic = bind(place.address())?;
        check_size(place, site);
        if is_load {
            load(place, atomic, order)
        } else {
            modify(access, atomic)
        }
    };
    catching_races(place.address(), !is_load, site, explore).unwrap_or_else(|| {
        drain();
        draining_step();
        place.apply(op)
    })
}

/// `None` if the execution must drain.
fn load(place: Place, atomic: usize, order: Order) -> Option<Effect> {
    let order = if order.acquires() { Acquire } else { Relaxed };
    // The load must be loom's point of choice, as it chooses the store to read too.
    let name = on(atomic, |atomic| atomic.load(order));
    exploring()?;
    without_choice(touch_baton);
    let (newest, _) = latest(place);
    let read = bound(place.address(), |binding| {
        let store = binding.stores.iter().find(|store| store.0 == name)?;
        Some(store.1)
    })?;
    end_step(name);
    Some(Effect {
        read,
        wrote: None,
        stale: name != newest,
        event: None,
    })
}

/// `None` as for `load`.
fn modify(access: &Access, atomic: usize) -> Option<Effect> {
    let &Access {
        place, op, order, ..
    } = access;
    let on_failure = if access.on_failure.acquires() {
        Acquire
    } else {
        Relaxed
    };
    touch_baton();
    exploring()?;
    let (name, is_rmw) = (fresh_name(), !matches!(op, Op::Store(_)));
    let (last, value) = latest(place);
    let stores = op.result(place, value).is_some();
    // A compare-and-swap that fails reads the newest store, so it needs no fence.
    if stores && order == Order::Full {
        full_fence();
    }
    let operation = |atomic: &mut AtomicU32| {
        // Loom orders a store only after those that its thread has read, so it reads the last too.
        let expected = if stores && is_rmw { last } else { NEVER };
        let (Ok(read) | Err(read)) =
            atomic.compare_exchange(expected, name, ordering(order), on_failure);
        if !is_rmw {
            atomic.store(
                name,
                if order.promises() == 0 {
                    Relaxed
                } else {
                    Release
                },
            );
        }
        read
    };
    (without_choice(|| on(atomic, operation)) == last).then_some(())?;
    if stores && order == Order::Full {
        full_fence();
    }

    let effect = place.apply(op);
    bound(place.address(), |binding| {
        binding
            .stores
            .extend(effect.wrote.map(|value| (name, value)));
    });
    if stores {
        note_order(last, name);
    }
    end_step(if is_rmw { last } else { NEVER });
    Some(effect)
}

fn ordering(order: Order) -> Ordering {
    match order {
        Order::Relaxed | Order::NoReturn => Relaxed,
        Order::Acquire | Order::Dependent => Acquire,
        Order::Release => Release,
        _ => AcqRel,
    }
}

fn full_fence() {
    loom::sync::atomic::fence(SeqCst);
    let name = fresh_name();
    note_order(
        WEAK.with_borrow_mut(|w| std::mem::replace(&mut w.last_fence, name)),
        name,
    );
}

pub(super) fn fence(order: Order) {
    if order != Order::Full {
        return loom::sync::atomic::fence(ordering(order));
    }
    // To loom a fence is no step, and the first of two full ones is ordered before the second.
    // As a step, it is tried both ways round.
    touch_baton();
    if exploring().is_some() {
        full_fence();
        end_step(NEVER);
    }
}

/// Checks a plain access for races.
pub(super) fn plain(address: usize, write: bool, site: Site) {
    let Some(atomic) = bind(address) else { return };
    let me = with(|x| x.current);
    WEAK.with_borrow(|w| w.clocks[me].with(|_| ()));
    catching_races(address, write, site, || {
        on(atomic, |atomic| {
            if write {
                atomic.with_mut(|_| ());
            } else {
                // SAFETY: loom checks this very claim, that no write races with the read.
                unsafe { atomic.unsync_load() };
            }
        });
    });
}

/// Loom reports a race by panicking in the later of the two accesses.
fn catching_races<R>(address: usize, write: bool, site: Site, access: impl FnOnce() -> R) -> R {
    let me = with(|x| x.current);
    panic::catch_unwind(AssertUnwindSafe(access)).unwrap_or_else(|payload| {
        let is_race = payload
            .downcast_ref::<String>()
            .is_some_and(|text| text.contains("Causality violation"));
        if !is_race {
            panic::resume_unwind(payload);
        }
        with(|x| x.current = me);
        fail(
            FailureKind::Race,
            with(|x| x.describe_race(address, write, site)),
        )
    })
}

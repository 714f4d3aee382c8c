//! A call frozen at each of its steps while others run to their end: the bugs that other pools
//! shipped, without waiting for luck.

use std::cell::RefCell;

use kslots::freelist::Builder;
use kslots_support::scripted::{Scripted, Step, at_every_step, move_to};

use crate::{assert_whole, drain, numbered};

/// With one cell a CPU, a few objects cover cells and stacks alike.
type Small = Scripted<1>;

/// Runs `scenario` at every step, for each pair of different objects below `capacity`.
fn for_each_pair(capacity: usize, scenario: impl Fn(&Step, usize, usize)) {
    for first in 0..capacity {
        for second in (0..capacity).filter(|&second| second != first) {
            at_every_step(|step| scenario(step, first, second));
        }
    }
}

fn nest_a_put_in_a_put(cpus: usize) {
    for_each_pair(3 * cpus, |step, outer, inner| {
        let list = numbered::<Small>(cpus, 3 * cpus);
        let mut held = Vec::from_iter(drain(&list).into_iter().map(Some));
        let (outer, inner) = (held[outer].take(), RefCell::new(held[inner].take()));
        let got = RefCell::new(None);
        step.interrupt(
            || drop(outer),
            || {
                drop(inner.take());
                got.replace(Some(
                    list.try_get().expect("the handler has just put one back"),
                ));
            },
        );
        assert_whole(
            &list,
            &Vec::from_iter(held.into_iter().flatten().chain(got.take())),
        );
    });
}

/// As in Linux's objpool, where an NMI's put published the unwritten entry of the put below it.
#[test]
fn a_put_nested_in_a_put_loses_nothing() {
    nest_a_put_in_a_put(2);
}

/// As in BPF's freelist.
#[test]
fn with_one_possible_cpu_a_nested_put_finishes() {
    nest_a_put_in_a_put(1);
}

/// As in argobots#178.
#[test]
fn a_stalled_get_is_not_fooled_when_others_take_two_and_return_the_first() {
    for already_out in 0..3 {
        at_every_step(|step| {
            let list = numbered::<Small>(1, 6);
            let held = RefCell::new(Vec::from_iter(
                (0..already_out).map(|_| list.try_get().unwrap()),
            ));
            let stalled = step.interrupt(
                || list.try_get().unwrap(),
                || {
                    let first = list.try_get().unwrap();
                    held.borrow_mut().push(list.try_get().unwrap());
                    drop(first);
                },
            );
            held.borrow_mut().push(stalled);
            assert_whole(&list, &held.take());
        });
    }
}

/// As in heapless#583 and crossbeam#821.
#[test]
fn a_frozen_peer_keeps_only_its_own_object_from_the_others() {
    for (cpus, already_out) in [1, 2]
        .into_iter()
        .flat_map(|cpus| (0..5).map(move |out| (cpus, out)))
    {
        at_every_step(|step| {
            let list = Builder::new()
                .platform::<Small>()
                .cpus(cpus)
                .build_empty(7)
                .unwrap();
            (0..6).for_each(|id| list.try_add(id).unwrap());
            let held = Vec::from_iter((0..already_out).map(|_| list.try_get().unwrap()));
            step.interrupt(
                || {
                    drop(list.try_get().unwrap());
                    list.try_add(6).unwrap();
                },
                || (0..3).for_each(|_| assert!(drain(&list).len() >= 5 - already_out)),
            );
            assert_whole(&list, &held);
        });
    }
}

/// One pass is not enough: the free object can move from ahead of the scan to behind it.
#[test]
fn get_never_fails_while_an_object_is_free() {
    for cpu in 0..3 {
        for_each_pair(6, |step, ahead, behind| {
            let list = numbered::<Small>(3, 6);
            let mut held = Vec::from_iter((0..6).map(|number| list.try_get_on(number % 3)));
            let shard = *held[ahead].take().unwrap() % 3;
            let other = RefCell::new(held[behind].take());
            move_to(cpu);
            let got = step.interrupt(
                || list.try_get(),
                || {
                    drop(other.take());
                    other.replace(list.try_get_on(shard));
                },
            );
            assert!(got.is_some() && other.borrow().is_some());
        });
    }
}

#[test]
fn an_add_nested_in_an_add_fills_the_list_exactly() {
    for (added, room) in (0..3).flat_map(|added| [(added, 1), (added, 2)]) {
        at_every_step(|step| {
            let list = Builder::new()
                .platform::<Small>()
                .cpus(1)
                .build_empty(added + room)
                .unwrap();
            (0..added).for_each(|id| list.try_add(id).unwrap());
            let refused = RefCell::new(Vec::new());
            let add = |id| {
                list.try_add(id)
                    .unwrap_or_else(|id| refused.borrow_mut().push(id))
            };
            step.interrupt(|| add(added), || add(added + 1));
            assert_eq!(refused.borrow().len(), 2 - room);
            let mut all = refused.take();
            all.extend(drain(&list).iter().map(|lease| **lease));
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..added + 2));
        });
    }
}

//! Putting many leases back at once.

use std::panic::{self, AssertUnwindSafe};

use kslots::StaticFreelist;
use kslots::platform::Native;
use kslots_support::counting::Event::Locked;
use kslots_support::counting::{Counting, count};

use crate::{assert_whole, drain, numbered};

#[test]
fn a_batch_put_takes_leases_of_several_shards_and_lists_in_any_order() {
    let lists = [numbered::<Native>(3, 150), numbered(2, 30)];
    for seed in 0..if cfg!(miri) { 1 } else { 20 } {
        let mut leases = Vec::new();
        for list in &lists {
            let get = |number| list.try_get_on(number / 50).unwrap();
            leases.extend((0..list.capacity()).map(get));
        }
        // In the first order, a shard's run is longer than one push takes.
        if seed > 0 {
            fastrand::Rng::with_seed(seed).shuffle(&mut leases);
        }
        lists[0].put_batch(leases);
        lists.iter().for_each(|list| assert_whole(list, &[]));
    }
}

#[test]
fn a_batch_put_takes_one_locked_instruction_for_32_objects() {
    // Eight of them have cells.
    let list = numbered::<Counting<0>>(1, 8 + 64);
    let all = drain(&list);
    assert_eq!(count([Locked], || list.put_batch(all)), [2]);
    assert_eq!(count([Locked], || list.put_batch([])), [0]);
    assert_whole(&list, &[]);
}

#[test]
fn a_batch_put_whose_iterator_panics_loses_nothing() {
    let list = numbered::<Native>(1, 50);
    for given in [0, 5, 9, 40, 41] {
        let mut held = drain(&list);
        let mut leases = held.split_off(50 - given).into_iter();
        let failing = std::iter::from_fn(|| Some(leases.next().expect("a planned panic")));
        assert!(panic::catch_unwind(AssertUnwindSafe(|| list.put_batch(failing))).is_err());
        assert_whole(&list, &held);
    }
}

#[test]
fn a_batch_puts_iterator_may_use_the_list() {
    let list = numbered::<Native>(1, 50);
    list.put_batch((0..200).filter_map(|_| list.try_get()));
    assert_whole(&list, &[]);
}

#[test]
fn a_static_list_takes_a_batch() {
    let list = StaticFreelist::<u8, 2, 20>::new([[0; 20]; 2]);
    let all = Vec::from_iter((0..40).map(|number| list.try_get_on(number).unwrap()));
    assert_eq!(list.free_estimate(), 0);
    list.put_batch(all);
    assert_eq!(list.free_estimate(), 40);
}

//! What only one of the two implementations has.

use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use kslots::StaticFreelist;
use kslots::freelist::Lease;
use kslots_c::freelist::{Freelist, Object};
use kslots_check::{Checked, Model};

use crate::pool::api;

/// A C list of the caller's objects, all out: one from a home cell, and two from the stack.
fn teardown(name: &str, destroy: unsafe fn(Freelist)) -> Model<(Freelist, [Object; 3])> {
    let put = |index: usize| {
        // SAFETY: each object is put once, and teardown waits for it.
        move |(list, out): &(Freelist, [Object; 3])| unsafe {
            list.replace(out[index], 7);
            list.put(out[index]).unwrap();
        }
    };
    let setup = || {
        let list = Freelist::empty(api(1), 3).unwrap();
        (0..3).for_each(|value| list.try_add(value).unwrap());
        (list, [(); 3].map(|()| list.get().unwrap()))
    };
    Model::new(name, setup)
        .cpus(1)
        .thread(0, move |state| {
            [0, 1].into_iter().for_each(|index| put(index)(state))
        })
        .thread(0, move |state| {
            put(2)(state);
            // SAFETY: only puts follow.
            unsafe { destroy(state.0) }
        })
}

#[test]
fn the_c_destroy_frees_nothing_under_a_put() {
    println!(
        "{}",
        teardown("the_c_destroy_frees_nothing_under_a_put", Freelist::destroy)
            .check()
            .unwrap()
    );
}

#[test]
fn the_c_deferred_destroy_frees_nothing_under_a_put() {
    let name = "the_c_deferred_destroy_frees_nothing_under_a_put";
    println!(
        "{}",
        teardown(name, Freelist::destroy_async).check().unwrap()
    );
}

#[test]
fn a_raw_lease_of_the_static_list_comes_back_from_another_thread() {
    type State = (
        StaticFreelist<u64, 2, 1, Checked>,
        AtomicPtr<u64>,
        Cell<bool>,
    );
    let name = "a_raw_lease_of_the_static_list_comes_back_from_another_thread";
    let model = Model::<State>::new(name, || {
        (
            StaticFreelist::new([[0], [0]]),
            Default::default(),
            Cell::new(false),
        )
    })
    .thread(0, |(pool, mailbox, _)| {
        let mut lease = pool.try_get_on(0).unwrap();
        *lease += 1;
        Checked::<1>::store(mailbox, Lease::into_raw(lease).as_ptr(), Release);
        *pool.try_get_on(0).unwrap() += 1;
    })
    .thread(1, |(pool, mailbox, returned)| {
        if let Some(raw) = NonNull::new(Checked::<1>::load(mailbox, Acquire)) {
            // SAFETY: the mailbox holds a raw lease of this pool, and is read once.
            *unsafe { pool.lease_from_raw(raw) } += 1;
            returned.set(true);
            kslots_check::reached("returned");
        }
    })
    .finally(|(pool, _, returned)| {
        assert_eq!(pool.free_estimate(), 1 + usize::from(returned.get()))
    })
    .require("returned");
    println!("{}", model.check().unwrap());
}

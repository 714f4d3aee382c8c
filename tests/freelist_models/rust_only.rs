//! Sleeping and batches, which only the Rust has.

use std::time::Duration;

use kslots_check::{Model, reached};
use kslots_support::model;

use crate::pool::{Pool, Rust, without_history};

type Locked = Pool<Rust>;

/// A list whose `objects` are all on the shelf.
fn none_free(objects: usize) -> Model<Locked> {
    without_history(1, objects, move |pool: &Locked| {
        (0..objects).for_each(|place| pool.shelve(place, pool.get()));
    })
}

fn wait(place: usize) -> impl Fn(&Locked) {
    move |pool| pool.shelve(place, pool.get_within(None))
}

model! {
    fn a_put_wakes_a_sleeper() {
        none_free(1)
            .thread(0, wait(1))
            .thread(1, |pool| pool.put(pool.unshelve(0)))
            .require("freelist: slept")
            .require("freelist: wake")
    }
}

model! {
    fn two_sleepers_take_turns_with_one_object() {
        let borrow = |pool: &Locked| pool.put(pool.get_within(None).unwrap());
        none_free(1)
            .thread(0, move |pool| {
                pool.put(pool.unshelve(0));
                borrow(pool);
            })
            .thread(0, borrow)
            .require("freelist: slept")
    }
}

model! {
    fn a_sleeper_that_times_out_leaves_the_object_to_be_found() {
        none_free(1)
            .thread(0, |pool| {
                let got = pool.get_within(Some(Duration::from_secs(3600)));
                reached(if got.is_some() { "served" } else { "timed out" });
                pool.shelve(1, got);
            })
            .thread(1, |pool| pool.put(pool.unshelve(0)))
            .require("served")
            .require("timed out")
    }
}

model! {
    fn a_signal_handlers_put_wakes_the_thread_that_it_interrupts() {
        none_free(1)
            .thread(0, wait(1))
            .signal(|pool| pool.put(pool.unshelve(0)))
            .require("freelist: wake")
    }
}

model! {
    fn a_batch_put_wakes_a_sleeper() {
        none_free(3)
            .thread(0, wait(3))
            .thread(1, |pool| pool.put_batch([1, 2].map(|place| pool.unshelve(place))))
            .require("freelist: slept")
    }
}

model! {
    fn a_batch_get_races_a_batch_put_and_a_get() {
        none_free(4)
            .thread(0, |pool| {
                let got = pool.get_two().into_iter();
                got.zip(4..).for_each(|(held, place)| pool.shelve(place, Some(held)));
            })
            .thread(0, |pool| {
                pool.put_batch([1, 2, 3].map(|place| pool.touch(pool.unshelve(place))));
                pool.shelve(6, pool.get());
            })
            .require("shards: pop lost")
    }
}

model! {
    /// The batch reads two links, and stalls while another takes both and returns the first.
    fn a_stalled_batch_get_is_not_fooled_by_aba() {
        let deep = |pool: &Locked| (0..2).for_each(|place| pool.shelve(place, pool.get()));
        without_history(1, 5, deep)
            .thread(0, |pool| {
                let got = pool.get_two().into_iter();
                got.zip(2..).for_each(|(held, place)| pool.shelve(place, Some(held)));
            })
            .thread(0, |pool| {
                let first = pool.must_get();
                pool.shelve(4, pool.get());
                pool.put(first);
            })
            .require("shards: pop lost")
    }
}

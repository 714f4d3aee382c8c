//! A release also passes on what its thread has only seen, which `smp_wmb()` would not. That takes
//! three threads to tell. Loom has no such fence, so these run on the C alone.

use std::sync::atomic::Ordering::{Acquire, Release};

use kslots_check::{Checked, reached};
use kslots_support::model;

use crate::moving::keep;
use crate::pool::{C, Pool, full, without_history};

fn tell(pool: &Pool<C>) {
    <Checked>::store(&pool.flag, 1, Release);
}

fn has_heard(pool: &Pool<C>) -> bool {
    <Checked>::load(&pool.flag, Acquire) == 1
}

model! {
    /// One thread puts an object back in shard 0. The next hears of that, and pops the other free
    /// one from shard 1. The last must not see the pop without the put.
    fn a_pop_passes_on_a_put_that_its_thread_has_heard_of() {
        full::<C>(3, 5, &[0, 1, 2, 3])
            .thread(0, |pool| {
                pool.put(pool.unshelve(0));
                tell(pool);
            })
            .thread(1, |pool| {
                if has_heard(pool) {
                    reached("heard");
                    pool.shelve(6, Some(pool.must_get()));
                }
            })
            .thread(2, |pool| pool.shelve(7, Some(pool.must_get())))
            .require("heard")
    }
}

model! {
    /// One thread takes object 1. The next hears of that, misses, and trades it for object 0. The
    /// last could see the later take and not the earlier one: the sum of that miss.
    fn a_miss_passes_on_a_take_that_its_thread_has_heard_of() {
        without_history::<C>(1, 2, |pool| (0..2).for_each(|place| keep(place)(pool)))
            .thread(0, |pool| {
                pool.put(pool.unshelve(1));
                pool.shelve(1, Some(pool.must_get()));
                tell(pool);
            })
            .thread(0, |pool| {
                if !has_heard(pool) {
                    return;
                }
                if let Some(held) = pool.get() {
                    return pool.shelve(2, Some(held));
                }
                reached("missed");
                pool.put(pool.unshelve(1));
                keep(2)(pool);
                // From here on there are two holders for the two objects.
                pool.expect_misses(1);
            })
            .thread(0, |pool| {
                pool.put(pool.unshelve(0));
                keep(3)(pool);
            })
            .require("missed")
    }
}

//! Objects that move from one shard to another, and the miss that is proved in one pass.

use kslots_check::{Model, move_to};
use kslots_support::scenario;

use crate::pool::{C, List, Pool, Rust, full, prepared, without_history};

pub fn keep<L: List>(place: usize) -> impl Fn(&Pool<L>) {
    move |pool| pool.shelve(place, pool.get())
}

scenario! {
    fn a_stolen_object_is_found_in_its_new_shard<L: List>() -> Model<Pool<L>> {
        full::<L>(3, 2, &[])
            .thread(2, |pool| (0..2).for_each(|_| pool.borrow()))
            .thread(0, Pool::borrow)
            .require_path("shards: steal")
            .require_path("shards: claim lost")
    }
}

scenario! {
    fn two_thieves_on_one_cpu_race_for_its_vacant_cell<L: List>() -> Model<Pool<L>> {
        full::<L>(3, 2, &[]).thread(2, Pool::borrow).thread(2, Pool::borrow).require_path("shards: steal")
    }
}

scenario! {
    fn a_cell_that_was_robbed_takes_another_object<L: List>() -> Model<Pool<L>> {
        full::<L>(3, 2, &[0])
            .thread(0, |pool| pool.put(pool.unshelve(0)))
            .thread(2, keep(1))
            .thread(0, keep(2))
            .require_path("shards: steal")
    }
}

scenario! {
    fn an_nmi_steals_while_its_host_adopts<L: List>() -> Model<Pool<L>> {
        full::<L>(3, 2, &[]).thread(2, Pool::borrow).nmi(Pool::borrow).require_path("shards: steal")
    }
}

scenario! {
    fn a_refill_of_the_spare_cell_races_a_thief<L: List>() -> Model<Pool<L>> {
        // Object 0 keeps CPU 0's one cell, and the next pop of object 2 is the one that refills.
        let setup = |pool: &Pool<L>| {
            pool.shelve(0, pool.get());
            move_to(1);
            pool.shelve(1, pool.get());
            move_to(0);
            (0..16).for_each(|_| pool.borrow());
        };
        prepared::<L>(2, 3, setup)
            .thread(0, Pool::try_borrow)
            .thread(1, keep(2))
            .require_path("shards: refill")
            .require_path("shards: steal")
            .require_path("shards: empty")
    }
}

scenario! {
    fn a_repeated_miss_takes_one_pass_and_is_still_true<L: List>() -> Model<Pool<L>> {
        full::<L>(2, 2, &[0, 1])
            .thread(0, |pool| (2..4).for_each(|place| keep(place)(pool)))
            .thread(1, |pool| {
                pool.put(pool.unshelve(0));
                pool.put(pool.unshelve(1));
                keep(4)(pool);
            })
            .require_path("shards: empty in one pass")
            .require_path("shards: passes differ")
    }
}

scenario! {
    /// The first thread takes object 1, misses, and then trades it for object 0. The second, which
    /// has put object 0 back, could see that take and not the earlier one: the sum of that miss.
    fn an_old_count_never_makes_up_the_sum_of_the_last_miss<L: List>() -> Model<Pool<L>> {
        without_history::<L>(1, 2, |pool| (0..2).for_each(|place| keep(place)(pool)))
            .thread(0, |pool| {
                pool.put(pool.unshelve(1));
                match (pool.get(), pool.get()) {
                    (Some(first), None) => {
                        pool.put(first);
                        keep(2)(pool);
                        // From here on there are two holders for the two objects.
                        pool.expect_misses(1);
                    }
                    (first, second) => {
                        pool.shelve(2, first);
                        pool.shelve(3, second);
                    }
                }
            })
            .thread(0, |pool| {
                pool.put(pool.unshelve(0));
                keep(4)(pool);
            })
            .require_path("shards: empty")
    }
}

//! Threads racing one another.

use kslots_check::{Engine, Model, reached};
use kslots_support::{model, scenario};

use crate::pool::{C, List, Pool, Rust, all_out, empty, full, without_history};

scenario! {
    fn one_object_has_one_holder_at_a_time<L: List>() -> Model<Pool<L>> {
        let twice = |pool: &Pool<L>| (0..2).for_each(|_| pool.try_borrow());
        full::<L>(2, 1, &[])
            .thread(0, twice)
            .thread(1, twice)
            .require_path("shards: claim lost")
            .require_path("shards: steal")
            .require_path("shards: passes differ")
            .require_path("shards: empty")
    }
}

scenario! {
    fn a_stacked_object_is_handed_off_with_its_payload<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 2, &[0])
            .thread(0, Pool::try_borrow)
            .thread(0, Pool::try_borrow)
            .require_path("shards: pop lost")
            .require_path("shards: empty")
    }
}

scenario! {
    fn two_objects_serve_two_holders_twice<L: List>() -> Model<Pool<L>> {
        let twice = |pool: &Pool<L>| (0..2).for_each(|_| pool.borrow());
        full::<L>(1, 2, &[])
            .thread(0, twice)
            .thread(0, twice)
            .require_path("shards: claim lost")
            .require_path("shards: pop")
    }
}

scenario! {
    fn two_stacked_objects_serve_two_holders<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 3, &[0])
            .thread(0, |pool| (0..2).for_each(|_| pool.borrow()))
            .thread(0, Pool::borrow)
            .require_path("shards: pop lost")
            .require_path("shards: push lost")
    }
}

scenario! {
    fn three_objects_serve_three_holders<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 3, &[])
            .thread(0, Pool::borrow)
            .thread(0, |pool| pool.shelve(0, Some(pool.must_get())))
            .thread(0, |pool| pool.shelve(1, Some(pool.must_get())))
            .require_path("shards: claim lost")
            .require_path("shards: pop lost")
            .require_path("shards: push lost")
    }
}

scenario! {
    fn three_threads_race_for_one_object<L: List>() -> Model<Pool<L>> {
        let keep = |place| move |pool: &Pool<L>| pool.shelve(place, pool.get());
        full::<L>(3, 1, &[])
            .thread(0, Pool::try_borrow)
            .thread(1, keep(1))
            .thread(2, keep(2))
            .require_path("shards: steal")
            .require_path("shards: passes differ")
            .require_path("shards: empty")
    }
}

/// The first thread puts `out` back and then takes the one free object, which is in shard 1, while
/// the second scans shard 0 and then shard 1. Two objects serve the two holders, but one pass
/// finds none.
fn trade<L: List>(objects: usize, taken: &'static [u8], out: usize) -> Model<Pool<L>> {
    full::<L>(3, objects, taken)
        .thread(1, move |pool| {
            pool.put(pool.unshelve(out));
            pool.shelve(6, Some(pool.must_get()));
        })
        .thread(2, |pool| pool.shelve(7, Some(pool.must_get())))
        .require_path("shards: found by a later pass")
}

scenario! {
    /// The published array's false empty.
    fn empty_is_true_while_a_cell_is_traded_for_a_cell<L: List>() -> Model<Pool<L>> {
        trade(3, &[0, 2], 0)
    }
}

scenario! {
    fn empty_is_true_while_a_cell_is_traded_for_a_stack<L: List>() -> Model<Pool<L>> {
        trade(5, &[0, 1, 2, 3], 0)
    }
}

scenario! {
    fn empty_is_true_while_a_stack_is_traded_for_a_cell<L: List>() -> Model<Pool<L>> {
        trade(4, &[0, 2, 3], 3)
    }
}

scenario! {
    fn empty_is_true_while_a_stack_is_traded_for_a_stack<L: List>() -> Model<Pool<L>> {
        trade(5, &[0, 1, 2, 3], 3)
    }
}

scenario! {
    fn a_lost_claim_moves_on_to_the_next_cell<L: List = Rust<2>, C<2>>() -> Model<Pool<L>> {
        let times = |times| move |pool: &Pool<L>| (0..times).for_each(|_| pool.put_home(pool.must_get()));
        full::<L>(1, 2, &[]).thread(0, times(2)).thread(0, times(1)).require_path("shards: claim lost")
    }
}

scenario! {
    /// argobots#178: a get stalls, while another takes two objects and returns the first.
    fn a_stalled_pop_is_not_fooled_by_aba<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 4, &[0])
            .thread(0, |pool| pool.shelve(1, Some(pool.must_get())))
            .thread(0, |pool| {
                let first = pool.must_get();
                pool.shelve(2, Some(pool.must_get()));
                pool.put(first);
            })
            .require_path("shards: pop lost")
    }
}

scenario! {
    /// heapless#583 and crossbeam#821: a stalled peer made a put fail, or others spin.
    fn puts_finish_and_count_right_with_any_peer_frozen<L: List>() -> Model<Pool<L>> {
        let put = |place| move |pool: &Pool<L>| pool.put(pool.unshelve(place));
        full::<L>(1, 4, &[1, 2, 3]).thread(1, put(1)).thread(2, put(2)).thread(3, put(3)).require_path("shards: push lost")
    }
}

scenario! {
    /// objpool, 2023 and 2026: on weak memory, a get read its indices or its entry out of order.
    fn a_pop_never_acts_on_a_stale_link<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 3, &[0, 1, 2])
            .thread(0, |pool| [1, 2].into_iter().for_each(|place| pool.put(pool.unshelve(place))))
            .thread(0, |pool| pool.shelve(3, pool.get()))
            .require_path("shards: pop")
    }
}

scenario! {
    fn an_object_put_to_the_back_stack_is_handed_off<L: List>() -> Model<Pool<L>> {
        all_out::<L>()
            .thread(0, |pool| (4..6).for_each(|place| pool.shelve(place, pool.get())))
            .thread(1, |pool| [1, 2].into_iter().for_each(|place| pool.put(pool.unshelve(place))))
            .require_path("shards: push from elsewhere")
            .require_path("shards: turn")
            .require_path("shards: empty")
    }
}

scenario! {
    fn a_get_races_puts_to_the_back_and_a_turn<L: List>() -> Model<Pool<L>> {
        all_out::<L>()
            .thread(0, |pool| pool.shelve(5, pool.get()))
            .thread(1, |pool| {
                pool.put(pool.unshelve(1));
                pool.put(pool.unshelve(2));
                pool.shelve(4, Some(pool.must_get()));
            })
            .require_path("shards: push from elsewhere")
            .require_path("shards: found by a later pass")
    }
}

scenario! {
    fn a_put_that_ends_a_burst_races_one_from_another_cpu<L: List>() -> Model<Pool<L>> {
        all_out::<L>()
            .thread(0, |pool| {
                pool.put(pool.unshelve(1));
                (4..6).for_each(|place| pool.shelve(place, pool.get()));
            })
            .thread(1, |pool| pool.put(pool.unshelve(2)))
            .require_path("shards: push from elsewhere")
            .require_path("shards: push lost")
            .require_path("shards: turn")
    }
}

scenario! {
    fn a_cell_that_the_route_passes_over_is_found<L: List>() -> Model<Pool<L>> {
        all_out::<L>()
            .thread(0, |pool| pool.shelve(4, pool.get()))
            .thread(1, |pool| {
                pool.put(pool.unshelve(0));
                pool.shelve(5, pool.get());
            })
            .require_path("shards: back to the cells")
    }
}

scenario! {
    fn an_add_races_a_get<L: List>() -> Model<Pool<L>> {
        empty::<L>(1, 2)
            .thread(0, |pool| assert!(pool.add(0) && pool.add(1)))
            .thread(0, |pool| (0..2).for_each(|place| pool.shelve(place, pool.get())))
            .require_path("shards: pop")
            .require_path("shards: empty")
    }
}

scenario! {
    fn racing_adds_fill_the_list_exactly<L: List>() -> Model<Pool<L>> {
        let add_two = |first| move |pool: &Pool<L>| _ = (pool.add(first), pool.add(first + 1));
        empty::<L>(2, 3)
            .thread(0, add_two(0))
            .thread(1, add_two(2))
            .finally(|pool| assert_eq!(pool.list.free_estimate(), 3))
            .require_path("freelist: add lost")
            .require_path("freelist: full")
    }
}

scenario! {
    fn a_batch_keeps_what_it_got<L: List>() -> Model<Pool<L>> {
        let batch = |first| move |pool: &Pool<L>| {
            let got = pool.get_two();
            reached(["none", "one", "two"][got.len()]);
            got.into_iter().zip(first..).for_each(|(held, place)| pool.shelve(place, Some(held)));
        };
        without_history::<L>(2, 2, |_| ())
            .thread(0, batch(0))
            .thread(1, batch(2))
            .require("none")
            .require("one")
            .require("two")
    }
}

scenario! {
    fn the_estimate_stays_within_what_could_be_free<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 3, &[0])
            .thread(0, Pool::borrow)
            .thread(0, |pool| assert!(kslots_check::wait_free(6, || pool.list.free_estimate()) <= 2))
    }
}

scenario! {
    /// jemalloc#2054: affinity to some CPUs gave a number past the count.
    fn a_cpu_number_past_the_count_works<L: List>() -> Model<Pool<L>> {
        full::<L>(2, 2, &[]).thread(46, Pool::borrow).thread(0, Pool::borrow).require_path("shards: CPU past the count")
    }
}

scenario! {
    fn migration_costs_time_at_most<L: List>() -> Model<Pool<L>> {
        let twice = |pool: &Pool<L>| (0..2).for_each(|_| pool.borrow());
        full::<L>(2, 2, &[]).thread(0, twice).migration(1).thread(1, Pool::borrow).require_path("shards: steal")
    }
}

scenario! {
    fn three_threads_share_two_objects<L: List>() -> Model<Pool<L>> {
        full::<L>(2, 2, &[])
            .thread(0, Pool::try_borrow)
            .thread(0, |pool| pool.shelve(0, pool.get()))
            .thread(1, |pool| pool.shelve(1, pool.get()))
            .require_path("shards: empty")
    }
}

fn stacked_twice<L: List>() -> Model<Pool<L>> {
    full::<L>(1, 3, &[0])
        .thread(0, |pool| (0..2).for_each(|_| pool.borrow()))
        .thread(0, |pool| {
            pool.borrow();
            pool.shelve(1, Some(pool.must_get()));
        })
        .require_path("shards: pop lost")
        .require_path("shards: push lost")
}

scenario! {
    /// LKMM's executions of the C multiply with each departure, and run to many millions.
    #[ignore = "deep tier"]
    fn two_stacked_objects_serve_two_holders_twice<L: List>() -> Model<Pool<L>> {
        stacked_twice().bound(7)
    }
}

model! {
    #[ignore = "deep tier"]
    fn two_stacked_objects_serve_two_holders_twice_in_rust() {
        stacked_twice::<Rust>()
    }
}

fn borrowers<L: List>(first: usize, second: usize) -> Model<Pool<L>> {
    let times = |times| move |pool: &Pool<L>| (0..times).for_each(|_| pool.borrow());
    full::<L>(2, 2, &[])
        .thread(0, times(first))
        .thread(0, times(second))
}

scenario! {
    #[ignore = "deep tier"]
    fn two_objects_serve_two_holders_three_times_and_twice<L: List>() -> Model<Pool<L>> {
        borrowers(3, 2).require_path("shards: steal")
    }
}

model! {
    #[ignore = "deep tier"]
    fn two_objects_serve_two_holders_three_times_in_rust() {
        borrowers::<Rust>(3, 3).require_path("shards: steal")
    }
}

model! {
    /// The C has many millions of schedules. LKMM covers what they can read and write in far fewer
    /// executions, but judges neither progress nor the order of calls in real time.
    #[ignore = "deep tier"]
    fn two_objects_serve_two_holders_three_times_in_c() {
        borrowers::<C>(3, 3).only(Engine::Lkmm)
    }
}

//! Handlers that strike inside a call.

use kslots_check::Model;
use kslots_support::scenario;

use crate::pool::{C, List, Pool, Rust, empty, full};

scenario! {
    /// objpool, 2026: an NMI's put nested in another put, and published its unwritten entry.
    fn a_put_nested_in_a_put_loses_nothing<L: List>() -> Model<Pool<L>> {
        let put = |place| move |pool: &Pool<L>| pool.put(pool.unshelve(place));
        full::<L>(1, 3, &[0, 1, 2])
            .thread(0, put(1))
            .nmi(put(2))
            .thread(1, |pool| pool.shelve(3, pool.get()))
            .require_path("shards: push lost")
    }
}

scenario! {
    /// The BPF freelist, 2026: with one possible CPU, a nested put span for ever.
    fn an_nmi_in_an_irq_finishes_on_a_single_cpu<L: List>() -> Model<Pool<L>> {
        full::<L>(1, 4, &[0])
            .thread(0, Pool::borrow)
            .irq(Pool::borrow)
            .nmi(Pool::borrow)
            .require_path("shards: pop lost")
            .require_path("shards: push lost")
    }
}

scenario! {
    fn a_get_that_loses_its_claim_to_a_handler_steals_nothing<L: List>() -> Model<Pool<L>> {
        full::<L>(2, 2, &[])
            .thread(0, |pool| {
                let held = pool.must_get();
                assert_eq!(held.number, 0);
                pool.put(held);
            })
            .nmi(Pool::borrow)
            .require_path("shards: claim lost")
    }
}

scenario! {
    fn an_nmi_in_an_irq_is_served_beside_another_cpu<L: List>() -> Model<Pool<L>> {
        let keep = |place| move |pool: &Pool<L>| pool.shelve(place, Some(pool.must_get()));
        full::<L>(2, 4, &[])
            .thread(0, Pool::borrow)
            .irq(keep(0))
            .nmi(keep(1))
            .thread(1, keep(2))
            .require_path("shards: claim lost")
            .require_path("shards: steal")
    }
}

scenario! {
    fn a_signal_between_the_passes_is_no_false_empty<L: List>() -> Model<Pool<L>> {
        full::<L>(2, 2, &[1])
            .thread(0, |pool| pool.shelve(2, pool.get()))
            .signal(|pool| {
                pool.put(pool.unshelve(1));
                pool.shelve(3, pool.get());
            })
            .thread(1, |pool| pool.shelve(4, pool.get()))
            .require_path("shards: passes differ")
            .require_path("shards: empty")
    }
}

scenario! {
    fn a_handler_may_add_and_get_inside_an_add<L: List>() -> Model<Pool<L>> {
        empty::<L>(1, 2)
            .thread(0, |pool| assert!(pool.add(0)))
            .nmi(|pool| {
                assert!(pool.add(1));
                pool.borrow();
            })
            .require_path("freelist: add lost")
    }
}

scenario! {
    #[ignore = "deep tier"]
    fn an_nmi_in_an_irq_borrows_beside_a_thief<L: List>() -> Model<Pool<L>> {
        full::<L>(2, 3, &[1])
            .thread(0, Pool::try_borrow)
            .irq(Pool::try_borrow)
            .nmi(|pool| pool.shelve(2, pool.get()))
            .thread(1, |pool| pool.shelve(3, pool.get()))
            .require_path("shards: steal")
            .require_path("shards: empty")
    }
}

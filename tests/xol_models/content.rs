//! A write is skipped only for content that was written and flushed.

use kslots_check::{Model, reached};
use kslots_support::scenario;

use crate::probes::{Allocator, C, FRESH, LONG, Probes, Rust, UNFLUSHABLE, linearizable, slots};

scenario! {
    fn a_fresh_page_that_matches_is_flushed_all_the_same<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 1, |_| {})
            .thread(0, |p| p.try_step(FRESH))
            .thread(1, |p| p.try_step(FRESH))
            .finally(|p| assert_eq!(p.xol.counts()[1], 1, "writes"))
            .require_path("xol: hit")
    }
}

scenario! {
    fn a_failed_flush_leaves_neither_instruction_known<A: Allocator>() -> Model<Probes<A>> {
        let fail = |p: &Probes<A>| assert!(p.try_acquire(UNFLUSHABLE).is_err());
        slots::<A>(2, 1, |p| p.step(1))
            .thread(1, fail)
            .thread(0, |p| p.try_step(1))
            .finally(fail)
            .finally(|p| p.step(1))
            .require_path("xol: hit")
    }
}

scenario! {
    fn long_instructions_are_told_apart_by_their_middle<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 1, |p| p.step(LONG))
            .thread(0, |p| p.try_step(LONG))
            .thread(1, |p| p.try_step(LONG + 1))
            .require_path("xol: hit")
    }
}

scenario! {
    fn a_write_after_an_invalidation_sees_what_the_owner_changed<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(1, 1, |p| p.step(1))
            .thread(0, |p| {
                p.xol.memory().cache.mapping.set(1);
                p.xol.invalidate();
            })
            .thread(0, |p| p.step(1))
            .finally(|p| {
                p.step(1);
                assert_eq!(p.xol.counts()[1], 2, "writes");
            })
            .require_path("xol: hit")
    }
}

scenario! {
    /// A load must precede a store here, which neither `smp_wmb()` nor `smp_rmb()` would ensure.
    fn a_write_after_an_invalidation_spares_what_the_owner_was_reading<A: Allocator>() -> Model<Probes<A>> {
        slots::<A>(1, 1, |p| p.step(1))
            .thread(0, |p| {
                assert_eq!(p.xol.memory().first(), Some(1));
                p.xol.invalidate();
            })
            .thread(0, |p| p.step_unchecked(1))
            .finally(|p| {
                if p.xol.counts()[1] == 2 {
                    reached("written again");
                }
            })
            .require("written again")
    }
}

scenario! {
    fn an_invalidation_at_any_step_of_a_write_is_not_lost<A: Allocator>() -> Model<Probes<A>> {
        slots::<A>(1, 1, |_| {})
            .thread(0, |p| p.step_unchecked(1))
            .nmi(|p| {
                p.xol.memory().wipe();
                p.xol.invalidate();
            })
            .finally(|p| p.step(1))
    }
}

//! One holder, the right bytes and a true full, under threads, handlers and migration.

use kslots_check::{Model, reached};
use kslots_support::scenario;
use kslots_support::xol::Slots;

use crate::probes::{Allocator, C, Probes, Rust, linearizable, slots};

scenario! {
    fn one_slot_has_one_holder_and_the_right_bytes<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 1, |p| p.step(1))
            .thread(0, |p| p.try_step(1))
            .thread(1, |p| p.try_step(2))
            .require_path("xol: hit")
            .require_path("xol: evict")
            .require_path("xol: steal")
            .require_path("shards: claim lost")
            .require_path("shards: empty")
    }
}

scenario! {
    fn two_holders_of_one_instruction_get_a_slot_each<A: Allocator = Rust<2>, C<2>>() -> Model<Probes<A>> {
        linearizable::<A>(1, 2, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .require_path("xol: hit")
            .require_path("xol: unknown")
            .require_path("shards: claim lost")
    }
}

scenario! {
    fn a_held_set_spills_into_its_sibling<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(1, 2, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .finally(|p| assert_eq!(p.xol.counts()[2], 0, "steals"))
    }
}

scenario! {
    /// The published array's false empty: one pass finds no slot, though two serve two holders.
    fn full_is_true_while_a_slot_is_traded<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(4, 2, |p| p.keep(0, p.try_acquire(1)))
            .thread(1, |p| {
                p.release_kept(0);
                p.keep(1, p.try_acquire(2));
            })
            .thread(3, |p| p.keep(2, p.try_acquire(3)))
            .require_path("shards: found by a later pass")
    }
}

scenario! {
    /// argobots#178: an acquire stalls on a hint, while another rewrites that slot and frees it.
    fn a_stale_hint_never_gives_the_wrong_bytes<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(1, 1, |p| p.step(1))
            .thread(0, |p| p.try_step(1))
            .thread(0, |p| p.try_step(2))
            .require_path("xol: shortcut")
            .require_path("xol: hit")
            .require_path("shards: claim lost")
    }
}

scenario! {
    /// objpool and the BPF freelist, 2026: a nested put lost an entry, or span on a single CPU.
    fn an_nmi_in_an_irq_finishes_on_a_single_cpu<A: Allocator = Rust<2>, C<2>>() -> Model<Probes<A>> {
        linearizable::<A>(1, 3, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .irq(|p| p.step(2))
            .nmi(|p| p.step(1))
            .require_path("xol: hit")
            .require_path("shards: claim lost")
    }
}

scenario! {
    /// jemalloc#2054: affinity to some CPUs gave a number past the count.
    fn migration_to_a_cpu_past_the_count_costs_time_at_most<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 2, |p| p.step(1))
            .thread(0, |p| (0..2).for_each(|_| p.step(1)))
            .migration(47)
            .thread(1, |p| p.step(2))
            .require_path("xol: CPU past the count")
            .require_path("xol: steal")
            .quick_bound(2)
    }
}

scenario! {
    fn three_threads_share_two_slots<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 2, |p| (0..2).for_each(|place| p.keep(place, p.try_acquire(1))))
            .thread(0, |p| p.release_kept(0))
            .thread(0, |p| _ = p.try_acquire(2).map(|held| p.keep(2, Ok(held))))
            .thread(1, |p| _ = p.try_acquire(1).map(|held| p.keep(3, Ok(held))))
            .require_path("shards: empty")
    }
}

/// Only the Rust: a safe function must withstand a release that races with its slot's acquire.
#[test]
fn racing_releases_of_one_address_free_it_once() {
    let release = |p: &Probes<Rust>| match p.xol.release_address(0x1000) {
        Ok(()) => {
            reached("released");
            p.try_step(2);
        }
        Err(errno) => assert_eq!(errno, libc::EALREADY),
    };
    let report = slots::<Rust>(1, 1, |_| {})
        .name("racing_releases_of_one_address_free_it_once")
        .thread(0, move |p| {
            _ = p.try_acquire(1).unwrap().0.into_address();
            release(p);
        })
        .thread(0, release)
        .require("released")
        .check();
    println!("{}", report.unwrap());
}

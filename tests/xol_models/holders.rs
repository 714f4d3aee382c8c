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
            .require_path("xol: claim lost")
            .require_path("xol: full")
    }
}

scenario! {
    fn two_holders_of_one_instruction_get_a_slot_each<A: Allocator = Rust<2>, C<2>>() -> Model<Probes<A>> {
        linearizable::<A>(1, 2, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .require_path("xol: hit")
            .require_path("xol: claim lost")
    }
}

scenario! {
    fn a_cpu_uses_more_slots_than_its_cache_names<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(1, 2, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .thread(0, |p| p.step(1))
            .finally(|p| assert_eq!(p.xol.counts()[2], 0, "steals"))
            .quick_bound(2)
    }
}

scenario! {
    /// The published array's false empty: one pass finds no slot, though two serve two holders.
    fn full_is_true_while_a_slot_is_traded<A: Allocator = Rust<2>, C<2>>() -> Model<Probes<A>> {
        let prepare = |p: &Probes<A>| {
            p.keep(0, p.try_acquire(1));
            p.step(2);
        };
        linearizable::<A>(3, 2, prepare)
            .thread(0, |p| {
                p.release_kept(0);
                p.keep(1, p.try_acquire(2));
            })
            .thread(2, |p| p.keep(2, p.try_acquire(3)))
            .require_path("xol: found by a later pass")
    }
}

scenario! {
    fn a_slot_that_seems_idle_moves_as_its_owner_comes_back<A: Allocator = Rust<2>, C<2>>() -> Model<Probes<A>> {
        // CPU 0 has evicted, and seen that CPU 1's slot lies idle.
        linearizable::<A>(2, 2, |p| [1, 2, 1].into_iter().for_each(|instruction| p.step(instruction)))
            .thread(0, |p| p.step(2))
            .thread(1, |p| p.step(3))
            .require_path("xol: steal")
            .require_path("xol: claim lost")
    }
}

scenario! {
    /// argobots#178: an acquire stalls on a hint, while another rewrites that slot and frees it.
    fn a_stale_hint_never_gives_the_wrong_bytes<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(1, 1, |p| p.step(1))
            .thread(0, |p| p.try_step(1))
            .thread(0, |p| p.try_step(2))
            .bound(2)
            .require_path("xol: at home")
            .require_path("xol: hit")
            .require_path("xol: claim lost")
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
            .require_path("xol: claim lost")
    }
}

scenario! {
    /// jemalloc#2054: affinity to some CPUs gave a number past the count.
    fn migration_to_a_cpu_past_the_count_costs_time_at_most<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 2, |p| p.step(1))
            .without_drift("the two read the CPU number at different steps")
            .thread(0, |p| {
                p.step(1);
                p.keep(1, p.try_acquire(1));
            })
            .migration(47)
            .thread(1, |p| p.keep(2, p.try_acquire(2)))
            .require_path("xol: CPU past the count")
            .require_path("xol: steal")
            .bound(2)
    }
}

scenario! {
    fn three_threads_share_two_slots<A: Allocator>() -> Model<Probes<A>> {
        linearizable::<A>(2, 2, |p| (0..2).for_each(|place| p.keep(place, p.try_acquire(1))))
            .thread(0, |p| p.release_kept(0))
            .thread(0, |p| _ = p.try_acquire(2).map(|held| p.keep(2, Ok(held))))
            .thread(1, |p| _ = p.try_acquire(1).map(|held| p.keep(3, Ok(held))))
            .require_path("xol: full")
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

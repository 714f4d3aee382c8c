//! No lost wake-up: a model in which a thread sleeps for ever fails as a deadlock.

use kslots_check::{Model, allow_kill, reached};
use kslots_support::scenario;

use crate::probes::{Allocator, C, Probes, Rust, UNFLUSHABLE, slots};

/// Every slot is kept, and releases on CPU 0 have come to skip their fence. If `armed`, a waiter has
/// come and gone since.
fn held<A: Allocator>(count: usize, armed: bool) -> Model<Probes<A>> {
    let prepare = move |p: &Probes<A>| {
        p.step(1);
        (0..count).for_each(|place| p.keep(place, p.try_acquire(1)));
        assert!(!armed || p.acquire_timeout(1).err() == Some(libc::ETIMEDOUT));
    };
    slots(1, count, prepare).without_drift("a futex and a wait queue sleep differently")
}

scenario! {
    /// sbitmap, 2024: a thread slept while freed bits were on their way back.
    fn the_first_waiter_misses_no_release<A: Allocator>() -> Model<Probes<A>> {
        held::<A>(1, false)
            .thread(0, |p| p.release_kept(0))
            .thread(0, |p| p.keep(1, p.acquire(2)))
            .require_path("xol: wake")
            .require_path("xol: slept")
    }
}

scenario! {
    /// In C, whichever comes first decides whether the waiter interrupts that CPU.
    fn the_first_waiter_misses_neither_of_a_cpus_first_two_releases<A: Allocator>() -> Model<Probes<A>> {
        slots::<A>(2, 1, |p| p.keep(0, p.try_acquire(1)))
            .without_drift("a futex and a wait queue sleep differently")
            .thread(0, |p| {
                p.release_kept(0);
                p.try_step(1);
            })
            .thread(1, |p| p.keep(1, p.acquire(2)))
            .bound(2)
            .require_path("xol: slept")
    }
}

scenario! {
    fn a_later_waiter_misses_no_release<A: Allocator>() -> Model<Probes<A>> {
        held::<A>(1, true)
            .thread(0, |p| p.release_kept(0))
            .thread(0, |p| p.keep(1, p.acquire(2)))
            .require_path("xol: slept")
    }
}

scenario! {
    fn a_release_in_an_nmi_wakes_the_waiter<A: Allocator>() -> Model<Probes<A>> {
        held::<A>(1, false)
            .thread(0, |p| p.xol.invalidate())
            .nmi(|p| p.release_kept(0))
            .thread(0, |p| p.keep(1, p.acquire(2)))
            .require_path("xol: slept")
    }
}

scenario! {
    fn a_failed_write_wakes_the_waiter<A: Allocator>() -> Model<Probes<A>> {
        slots::<A>(2, 1, |_| {})
            .without_drift("a futex and a wait queue sleep differently")
            .thread(0, |p| assert!(p.try_acquire(UNFLUSHABLE).is_err()))
            .thread(1, |p| p.keep(1, p.acquire(2)))
            .require_path("xol: slept")
    }
}

scenario! {
    fn a_wait_ends_in_a_slot_or_a_time_out<A: Allocator>() -> Model<Probes<A>> {
        held::<A>(1, false)
            .thread(0, |p| p.release_kept(0))
            .thread(0, |p| match p.acquire_timeout(2) {
                Err(libc::ETIMEDOUT) => reached("timed out"),
                got => {
                    reached("served");
                    p.keep(1, got);
                }
            })
            .require("timed out")
            .require("served")
    }
}

scenario! {
    #[ignore = "deep tier"]
    fn two_waiters_arm_at_once_and_miss_no_release<A: Allocator>() -> Model<Probes<A>> {
        held::<A>(1, false)
            .thread(0, |p| {
                assert_eq!(p.acquire_timeout(1).err(), Some(libc::ETIMEDOUT));
                p.release_kept(0);
            })
            .thread(0, |p| p.keep(1, p.acquire(1)))
            .bound(1)
            .require_path("xol: slept")
    }
}

/// Only the C: in user space, a fatal signal ends every thread.
#[test]
fn a_killed_waiter_leaves_with_a_slot_or_with_none() {
    let report = held::<C>(1, false)
        .name("a_killed_waiter_leaves_with_a_slot_or_with_none")
        .thread(0, |p| p.release_kept(0))
        .thread(0, |p| {
            allow_kill();
            match p.acquire(2) {
                Err(libc::EINTR) => reached("killed"),
                got => p.release(got.unwrap()),
            }
        })
        .require("killed")
        .check();
    println!("{}", report.unwrap());
}

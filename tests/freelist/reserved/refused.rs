//! Systems that lack what reserving needs, from the start or from some time on.

use std::thread;

use kslots::platform::{Native, Platform};
use kslots::{Freelist, StaticFreelist};
use kslots_support::counting::Event::{Commit, Reservation, RestartBarrier, Revocation};
use kslots_support::counting::{Eager, count};
use kslots_support::needs::Need::{Rseq, Seccomp, TwoCpus};
use kslots_support::process::{allowed_cpus, isolated, pin_to};
use kslots_support::seccomp::refuse;

use super::{LONG_RUN, errno, given, hold, reserved_for, set_errno, two_cpus};
use crate::{assert_whole, drain, numbered};

fn check_that_nothing_is_reserved(list: &Freelist<usize, Eager>, cpus: &[usize]) {
    let counts = count([Reservation, Commit, RestartBarrier], || {
        for &cpu in cpus {
            pin_to(cpu);
            (0..100).for_each(|_| hold(list, list.capacity()));
        }
    });
    assert_eq!(counts, [0; 3]);
    assert_whole(list, &[]);
}

fn check_that_new_lists_reserve_nothing(cpus: &[usize]) {
    check_that_nothing_is_reserved(&numbered(Native::cpus(), 20), cpus);
    assert!(!StaticFreelist::<u8, 1, 1>::empty().reserve_words());
}

/// Runs `work` in a thread on `cpu` that can neither call `membarrier` nor leave.
fn confined<R: Send>(cpu: usize, work: impl FnOnce() -> R + Send) -> R {
    let confine_and_work = || {
        pin_to(cpu);
        refuse(libc::SYS_membarrier);
        refuse(libc::SYS_sched_setaffinity);
        work()
    };
    thread::scope(|scope| scope.spawn(confine_and_work).join().unwrap())
}

#[test]
fn without_rseq_nothing_is_reserved() {
    isolated("glibc.pthread.rseq=0", || {
        check_that_new_lists_reserve_nothing(&allowed_cpus());
    });
}

#[test]
fn without_membarrier_nothing_is_reserved() {
    given(&[Rseq, Seccomp], || {
        refuse(libc::SYS_membarrier);
        check_that_new_lists_reserve_nothing(&allowed_cpus());
    });
}

#[test]
fn once_membarrier_is_refused_a_thief_visits_the_owners_cpu_and_reserving_stops() {
    given(&[Rseq, TwoCpus, Seccomp], || {
        let (owner, thief) = two_cpus();
        let list = reserved_for(owner, 20);
        pin_to(thief);
        refuse(libc::SYS_membarrier);
        let [revocations] = count([Revocation], || {
            set_errno(libc::EDOM);
            let lease = list.try_get();
            assert_eq!((errno(), lease.is_some()), (libc::EDOM, true));
        });
        assert!(revocations > 0);
        assert_eq!((allowed_cpus(), Native::cpu()), (vec![thief], thief));
        check_that_nothing_is_reserved(&list, &[thief, owner, thief]);
        check_that_new_lists_reserve_nothing(&[owner, thief]);
    });
}

#[test]
fn a_thief_that_cannot_visit_either_counts_the_objects_as_out_until_the_owners_next_get() {
    given(&[Rseq, TwoCpus, Seccomp], || {
        let (owner, thief) = two_cpus();
        for objects in [1, 20] {
            let list = reserved_for(owner, objects);
            confined(thief, || {
                set_errno(libc::EDOM);
                assert!(list.try_get().is_none() && list.try_get().is_none());
                assert_eq!(errno(), libc::EDOM);
            });
            assert_eq!((list.misses(), list.free_estimate()), (2, objects));
            hold(&list, 1);
            assert_eq!(confined(thief, || drain(&list).len()), objects);
            assert_whole(&list, &[]);
        }
    });
}

/// The one way to see, from outside, that the platform that users get reserves at all.
#[test]
fn by_default_a_long_run_on_one_cpu_puts_an_object_beyond_such_a_thief() {
    given(&[Rseq, TwoCpus, Seccomp], || {
        let (owner, thief) = two_cpus();
        pin_to(owner);
        let is_beyond_reach = |_| {
            let list = Freelist::from_fn(1, |index| index).unwrap();
            (0..LONG_RUN).for_each(|_| hold(&list, 1));
            confined(thief, || list.try_get().is_none())
        };
        // Preemptions may have cost the owner its reservation.
        assert!((0..10).any(is_beyond_reach));
    });
}

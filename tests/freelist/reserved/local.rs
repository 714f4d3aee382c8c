//! When a word is reserved, and when it is not.

use kslots::StaticFreelist;
use kslots::freelist::Builder;
use kslots::platform::{Native, Platform};
use kslots_support::counting::Event::{Commit, Fence, Locked, Reservation, Revocation};
use kslots_support::counting::{Counting, Eager, count};
use kslots_support::needs::Need::{Rseq, Seccomp, TwoCpus};
use kslots_support::process::{allowed_cpus, pin_to};
use kslots_support::seccomp;

use super::{LONG_RUN, given, hold, pin, reserved_for, two_cpus, until_reserved};
use crate::{assert_whole, numbered};

fn check_that_no_locked_instruction_remains(held: usize) {
    pin();
    let list = numbered::<Counting>(Native::cpus(), held * Native::cpus());
    until_reserved(|| hold(&list, held));
    // Long enough to include whatever is done only now and then.
    let rounds = || (0..(2048 / held)).for_each(|_| hold(&list, held));
    assert!((0..1000).any(|_| count([Locked, Fence], rounds) == [0, 0]));
    assert_whole(&list, &[]);
}

#[test]
fn by_default_a_pinned_threads_get_and_put_come_to_take_no_locked_instruction() {
    given(&[Rseq], || check_that_no_locked_instruction_remains(1));
}

#[test]
fn with_64_held_they_come_to_take_no_locked_instruction_either() {
    given(&[Rseq], || check_that_no_locked_instruction_remains(64));
}

#[test]
fn batches_come_to_take_no_locked_instruction() {
    given(&[Rseq], || {
        let list = reserved_for(pin(), 64);
        until_reserved(|| {
            let mut batch = [const { None }; 64];
            assert_eq!(list.try_get_batch(&mut batch), 64);
            list.put_batch(batch.into_iter().flatten());
        });
        assert_whole(&list, &[]);
    });
}

#[test]
fn a_list_that_is_told_not_to_never_reserves_and_never_calls_membarrier() {
    given(&[Seccomp], || {
        seccomp::forbid(libc::SYS_membarrier);
        let builder = Builder::new().reserve_words(false).platform::<Eager>();
        let list = builder.build_from_iter(0..20).unwrap();
        let counts = count([Reservation, Commit], || {
            for cpu in allowed_cpus().repeat(2) {
                pin_to(cpu);
                (0..100).for_each(|_| hold(&list, 20));
            }
        });
        assert_eq!(counts, [0, 0]);
        assert_whole(&list, &[]);
    });
}

#[test]
fn a_static_list_reserves_once_it_is_asked_to() {
    static LIST: StaticFreelist<u8, 1024, 1, Eager> = StaticFreelist::empty();
    given(&[Rseq, TwoCpus], || {
        let (owner, thief) = two_cpus();
        let round = || assert_eq!(LIST.try_get().as_deref(), Some(&7));
        LIST.try_add(7).unwrap();
        pin_to(owner);
        // The process is ready for sequences, so it is this list that declines.
        drop(reserved_for(owner, 1));
        assert_eq!(count([Reservation], || (0..100).for_each(|_| round())), [0]);
        assert!(LIST.reserve_words());
        until_reserved(round);
        pin_to(thief);
        assert_eq!(count([Revocation], round), [1]);
        until_reserved(round);
    });
}

#[test]
fn a_get_that_names_another_cpu_revokes_its_word_and_reserves_none() {
    given(&[Rseq, TwoCpus], || {
        let (owner, other) = two_cpus();
        for objects in [1, 20] {
            let list = reserved_for(owner, objects);
            pin_to(other);
            let [commits, reservations, revocations] =
                count([Commit, Reservation, Revocation], || {
                    for _ in 0..100 {
                        let get = |_| list.try_get_on(owner).expect("an object is free");
                        drop(Vec::from_iter((0..objects).map(get)));
                    }
                });
            assert_eq!((commits, reservations), (0, 0));
            assert!(revocations > 0);
            assert_whole(&list, &[]);
        }
    });
}

#[test]
fn a_cpu_past_the_count_reserves_nothing_in_the_shard_that_serves_it() {
    given(&[Rseq, TwoCpus], || {
        let (low, high) = two_cpus();
        let list = numbered::<Eager>(low + 1, 20);
        pin_to(low);
        until_reserved(|| hold(&list, 20));
        pin_to(high);
        let [commits, reservations, revocations] = count([Commit, Reservation, Revocation], || {
            (0..100).for_each(|_| hold(&list, 20));
        });
        assert_eq!((commits, reservations), (0, 0));
        assert!(revocations > 0);
        assert_whole(&list, &[]);
    });
}

#[test]
fn a_number_past_the_count_that_folds_to_the_callers_cpu_uses_its_words() {
    given(&[Rseq], || {
        let cpu = pin();
        let list = reserved_for(cpu, 1);
        until_reserved(|| assert!(list.try_get_on(cpu + 3 * Native::cpus()).is_some()));
    });
}

#[test]
fn demand_that_swings_between_cpus_revokes_at_most_once_a_period() {
    given(&[Rseq, TwoCpus], || {
        let (first, second) = two_cpus();
        let list = numbered::<Counting>(Native::cpus(), 1);
        let [revocations] = count([Revocation], || {
            for swing in 0..LONG_RUN / 1024 {
                pin_to([first, second][swing as usize % 2]);
                (0..1024).for_each(|_| hold(&list, 1));
            }
        });
        assert!(revocations <= LONG_RUN / Native::RESERVE_PERIOD);
    });
}

//! Taking from words that are reserved for another CPU.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Instant;

use kslots::Freelist;
use kslots::freelist::Builder;
use kslots_support::HANG_TIMEOUT;
use kslots_support::counting::Event::{Commit, RestartBarrier, Revocation};
use kslots_support::counting::{Eager, count};
use kslots_support::custody::Custody;
use kslots_support::needs::Need::{Rseq, TwoCpus};
use kslots_support::process::pin_to;

use super::{given, hold, reserved_for, two_cpus};
use crate::signals::{EXACT_FIT, storm_with};
use crate::{assert_whole, drain};

fn guarded(objects: usize) -> Freelist<Custody, Eager> {
    let builder = Builder::new().platform();
    builder
        .build_from_fn(objects, |_| Custody::default())
        .unwrap()
}

#[track_caller]
fn assert_all_back(list: &Freelist<Custody, Eager>, uses: u64) {
    let all = drain(list);
    assert_eq!(all.len(), list.capacity(), "an object is lost or doubled");
    assert_eq!(all.iter().map(|object| object.uses()).sum::<u64>(), uses);
}

#[test]
fn a_thief_gets_every_object_of_reserved_cells_and_stacks_with_one_barrier() {
    given(&[Rseq, TwoCpus], || {
        let (owner, thief) = two_cpus();
        for objects in [1, 8, 9, 40] {
            let list = reserved_for(owner, objects);
            pin_to(thief);
            assert_eq!(count([RestartBarrier], || hold(&list, objects)), [1]);
            assert_eq!(list.misses(), 0);
            assert_whole(&list, &[]);
        }
    });
}

#[test]
fn a_put_from_another_cpu_revokes_nothing_and_its_object_is_found() {
    given(&[Rseq, TwoCpus], || {
        let (owner, other) = two_cpus();
        for finder in [owner, other] {
            let list = reserved_for(owner, 40);
            let all = drain(&list);
            pin_to(other);
            assert_eq!(count([RestartBarrier, Commit], || drop(all)), [0, 0]);
            pin_to(finder);
            assert_whole(&list, &[]);
        }
    });
}

#[test]
fn a_signal_handler_steals_a_reserved_object() {
    static LIST: OnceLock<Freelist<usize, Eager>> = OnceLock::new();
    static GOT: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_signal: libc::c_int) {
        GOT.store(LIST.get().unwrap().try_get().is_some(), Relaxed);
    }
    given(&[Rseq, TwoCpus], || {
        let (owner, thief) = two_cpus();
        LIST.get_or_init(|| reserved_for(owner, 1));
        pin_to(thief);
        // SAFETY: the handler has the plain signature, and takes only hot paths.
        let counts = count([Revocation], || unsafe {
            libc::signal(libc::SIGUSR1, handler as *const () as libc::sighandler_t);
            libc::raise(libc::SIGUSR1);
        });
        assert_eq!((GOT.load(Relaxed), counts), (true, [1]));
    });
}

#[test]
fn n_objects_serve_n_holders_in_nested_handlers_under_constant_revocations() {
    given(&[Rseq, TwoCpus], || {
        let (first, second) = two_cpus();
        let list = guarded(EXACT_FIT);
        let seen = [Commit, Revocation].map(|event| (event, AtomicBool::new(false)));
        // Revocations make the gets so long that few signals land in a put, so only gets have a quota.
        let (uses, misses) = storm_with(&["get"], |context| {
            for (event, seen) in &seen {
                seen.fetch_or(event.count() > 0, Relaxed);
            }
            match context.round() % 16 {
                0 => list.try_get_on(first),
                8 => list.try_get_on(second),
                _ => list.try_get(),
            }
        });
        assert_eq!(misses, 0, "a get failed while an object was free");
        assert_eq!(seen.map(|(_, seen)| seen.into_inner()), [true; 2]);
        assert_all_back(&list, uses);
    });
}

/// Has threads on two CPUs fight over the objects, until they have made many revocations.
fn contend(objects: usize) {
    const THREADS: usize = 6;
    const REVOCATIONS: u64 = 30_000;
    let (first, second) = two_cpus();
    let list = guarded(objects);
    let (uses, revocations) = (AtomicU64::new(0), AtomicU64::new(0));
    // A busy machine seldom runs two of the threads at once, and an emulated one is slow.
    let deadline = Instant::now() + HANG_TIMEOUT / 8;
    let work = |thread: usize| {
        pin_to([first, second][thread % 2]);
        let mut random = fastrand::Rng::with_seed(thread as u64);
        let mut held = Vec::with_capacity(objects);
        while revocations.load(Relaxed) < REVOCATIONS && Instant::now() < deadline {
            let mut used = 0;
            let [revoked] = count([Revocation], || {
                for _ in 0..64 {
                    for _ in 0..random.usize(1..=objects) {
                        held.extend(list.try_get().inspect(|object| object.enter()));
                    }
                    used += held.len() as u64;
                    held.drain(..).for_each(|object| object.leave());
                }
            });
            uses.fetch_add(used, Relaxed);
            revocations.fetch_add(revoked, Relaxed);
        }
    };
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || work(thread));
        }
    });
    assert_all_back(&list, uses.into_inner());
    let revocations = revocations.into_inner();
    assert!(revocations >= 10, "only {revocations} revocations");
}

#[test]
fn many_threads_never_share_one_object_under_constant_revocations() {
    given(&[Rseq, TwoCpus], || contend(1));
}

#[test]
fn many_threads_never_share_an_object_of_two_under_constant_revocations() {
    given(&[Rseq, TwoCpus], || contend(2));
}

#[test]
fn many_threads_never_share_an_object_of_a_stack_under_constant_revocations() {
    given(&[Rseq, TwoCpus], || contend(24));
}

//! Code that is written for loom, with its imports changed.

use std::ptr;

use kslots_check::FailureKind::{Assertion, BadAccess, Deadlock, Leak, Race};
use kslots_check::boxed::Box;
use kslots_check::cell::{Cell, UnsafeCell};
use kslots_check::model::Builder;
use kslots_check::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release, SeqCst};
use kslots_check::sync::atomic::{AtomicBool, AtomicI8, AtomicPtr, AtomicUsize, fence};
use kslots_check::sync::{Arc, Condvar, Mutex};
use kslots_check::{Failure, Model, Report, hint, model, thread};

use crate::{fails, says};

#[track_caller]
fn check(body: impl Fn() + 'static) -> Result<Report, Failure> {
    Builder::new().try_check(body)
}

/// Runs `other` on a thread of its own, beside `own`.
fn beside<S: Default + 'static, A: 'static, B>(
    other: impl FnOnce(&S) -> A + 'static,
    own: impl FnOnce(&S) -> B,
) -> (A, B) {
    let state = Arc::new(S::default());
    let theirs = state.clone();
    let other = thread::spawn(move || other(&theirs));
    let own = own(&state);
    (other.join().unwrap(), own)
}

#[test]
fn atomics_compute_what_stds_do() {
    model(|| {
        let mut small = AtomicI8::new(-1);
        assert_eq!(small.fetch_add(-128, Relaxed), -1);
        assert_eq!(small.fetch_min(-3, SeqCst), 127);
        assert_eq!(small.compare_exchange(-3, 5, AcqRel, Acquire), Ok(-3));
        assert_eq!(small.compare_exchange_weak(-3, 6, AcqRel, Acquire), Err(5));
        assert_eq!(
            small.fetch_update(SeqCst, SeqCst, |v| v.checked_mul(2)),
            Ok(5)
        );
        assert_eq!(
            small.fetch_update(SeqCst, SeqCst, |v| v.checked_mul(99)),
            Err(10)
        );
        small.with_mut(|value| *value = -*value);
        assert_eq!(small.into_inner(), -10);
        let flag = AtomicBool::new(true);
        assert!(flag.fetch_nand(true, Relaxed) && !flag.fetch_nand(true, Relaxed));
        assert!(flag.swap(false, Relaxed) && AtomicPtr::<u8>::default().load(Relaxed).is_null());
    });
}

#[test]
#[should_panic(expected = "an update was lost")]
fn a_model_that_fails_panics_with_its_story() {
    model(|| {
        let add = |count: &AtomicUsize| {
            let old = count.load(SeqCst);
            count.store(old + 1, SeqCst);
            old
        };
        assert_ne!(beside(add, add), (0, 0), "an update was lost");
    });
}

fn hand_off(
    publish: fn(&AtomicBool),
    is_ready: fn(&AtomicBool) -> bool,
) -> Result<Report, Failure> {
    type State = (AtomicBool, UnsafeCell<u8>);
    check(move || {
        let write = move |(ready, data): &State| {
            // SAFETY: the checker stops a race before it happens.
            data.with_mut(|data| unsafe { *data = 1 });
            publish(ready);
        };
        beside(write, |(ready, data)| {
            while !is_ready(ready) {
                hint::spin_loop();
            }
            // SAFETY: the checker stops a race before it happens.
            assert_eq!(data.with(|data| unsafe { *data }), 1);
        });
    })
}

#[test]
fn a_cell_is_handed_off_by_a_release_and_an_acquire_of_any_kind() {
    let release = |flag: &AtomicBool| flag.store(true, Release);
    assert!(
        hand_off(release, |flag| flag.load(Acquire))
            .unwrap()
            .is_exhaustive()
    );
    let fenced = |flag: &AtomicBool| flag.load(Relaxed).then(|| fence(Acquire)).is_some();
    hand_off(release, fenced).unwrap();
    hand_off(release, |flag| {
        flag.compare_exchange(false, false, Relaxed, Acquire)
            .is_err()
    })
    .unwrap();
    let fails_relaxed = |flag: &AtomicBool| {
        flag.compare_exchange(false, false, Acquire, Relaxed)
            .is_err()
    };
    fails(Race, hand_off(release, fails_relaxed));
    says(
        &fails(Race, hand_off(|flag| flag.store(true, Relaxed), fenced)),
        &[
            "thread 0 reads",
            "the write by thread 0.1 at checker/drop_in.rs:",
        ],
    );
    fails(Deadlock, hand_off(|_| (), fenced));
}

#[test]
fn seq_cst_accesses_have_one_order_under_every_engine() {
    let model = |store: Ordering| {
        let side = move |me: usize| {
            move |(flags, seen): &([AtomicBool; 2], [Cell<bool>; 2])| {
                flags[me].store(true, if me == 0 { store } else { SeqCst });
                seen[me].set(flags[1 - me].load(SeqCst));
            }
        };
        let model = Model::new("Dekker", Default::default);
        let model = model.thread(0, side(0)).thread(1, side(1));
        model
            .finally(|(_, seen)| assert!(seen[0].get() || seen[1].get()))
            .check()
    };
    assert!(model(SeqCst).unwrap().is_exhaustive());
    fails(Assertion, model(Release));
}

#[test]
fn a_spin_that_gives_up_on_stale_values_is_followed_to_its_end() {
    let failure = check(|| {
        let ready = Arc::new(AtomicBool::new(false));
        let theirs = ready.clone();
        thread::spawn(move || {
            let turn = |_| theirs.load(Acquire) || (thread::yield_now(), false).1;
            assert!((0..5).any(turn), "it gave up");
        });
        ready.store(true, Release);
    });
    says(&fails(Assertion, failure), &["it gave up"]);
}

#[test]
fn a_box_is_watched_from_its_allocation_to_its_drop() {
    type Shared = AtomicPtr<u64>;
    let model = |order: Ordering, reader: fn(*mut u64)| {
        check(move || {
            let publish = move |shared: &Shared| {
                let node = Box::into_raw(Box::new(7));
                shared.store(node, order);
            };
            beside(publish, |shared| {
                loop {
                    match shared.load(Acquire) {
                        node if node.is_null() => thread::yield_now(),
                        node => break reader(node),
                    }
                }
            });
        })
    };
    // SAFETY: the checker's memory stays valid, and it stops each wrong use.
    const TAKE: fn(*mut u64) = |node| assert_eq!(*unsafe { Box::from_raw(node) }, 7);
    model(Release, TAKE).unwrap();
    says(&fails(Race, model(Relaxed, TAKE)), &["the allocation by"]);
    let twice = |node| [node; 2].into_iter().for_each(TAKE);
    says(
        &fails(BadAccess, model(Release, twice)),
        &["after it was freed"],
    );
    says(
        &fails(Leak, model(Release, |_| ())),
        &["8 bytes allocated at checker/drop_in.rs"],
    );
}

/// Two threads pop a stack of one node, and the winner frees it at once.
macro_rules! pop_and_free {
    ($Box:ty) => {{
        struct Node(AtomicPtr<Node>);
        fn pop(head: &AtomicPtr<Node>) {
            let mut node = head.load(Acquire);
            // SAFETY: the checker stops at the free that races, before a thread can use the node.
            while let Some(next) = unsafe { node.as_ref() }.map(|node| node.0.load(Relaxed)) {
                match head.compare_exchange(node, next, Acquire, Acquire) {
                    // SAFETY: the exchange has made this thread the node's owner.
                    Ok(_) => return drop(unsafe { <$Box>::from_raw(node) }),
                    Err(found) => node = found,
                }
            }
        }
        check(|| {
            let node = <$Box>::into_raw(<$Box>::new(Node(AtomicPtr::new(ptr::null_mut()))));
            let head = Arc::new(AtomicPtr::new(node));
            let theirs = head.clone();
            thread::spawn(move || pop(&theirs));
            pop(&head);
        })
    }};
}

#[test]
fn a_stack_that_frees_what_it_pops_fails_with_either_box() {
    for result in [
        pop_and_free!(Box<Node>),
        pop_and_free!(std::boxed::Box<Node>),
    ] {
        let failure = result.unwrap_err();
        assert!(matches!(failure.kind(), Race | BadAccess), "{failure}");
        says(&failure, &["free"]);
    }
}

#[test]
fn stds_arc_may_own_the_checkers_atomics() {
    model(|| {
        let count = std::sync::Arc::new(AtomicUsize::new(0));
        let theirs = count.clone();
        thread::spawn(move || theirs.fetch_add(1, Relaxed));
        assert!(count.fetch_add(1, Relaxed) < 2);
    });
}

#[test]
fn an_arc_orders_its_last_use_and_must_not_leak() {
    model(|| {
        let mut shared = Arc::new(Cell::new(1));
        let theirs = shared.clone();
        let other = thread::spawn(move || theirs.set(2));
        if let Some(cell) = Arc::get_mut(&mut shared) {
            assert_eq!(cell.get(), 2);
        }
        other.join().unwrap();
        // SAFETY: the pointer is taken back once.
        let shared = unsafe { Arc::from_raw(Arc::into_raw(shared)) };
        assert_eq!(Arc::try_unwrap(shared).unwrap().into_inner(), 2);
    });
    fails(Leak, check(|| std::mem::forget(Arc::new(1))));
}

#[test]
fn a_condition_is_waited_for_in_a_loop() {
    let model = |turns: usize, notifies: bool| {
        check(move || {
            let set = move |(ready, changed): &(Mutex<bool>, Condvar)| {
                *ready.lock().unwrap() = true;
                notifies.then(|| changed.notify_one());
            };
            beside(set, |(ready, changed)| {
                let mut ready = ready.lock().unwrap();
                for _ in 0..turns {
                    if !*ready {
                        ready = changed.wait(ready).unwrap();
                    }
                }
                assert!(*ready);
            });
        })
    };
    model(9, true).unwrap();
    says(&fails(Assertion, model(1, true)), &["wakes spuriously"]);
    fails(Deadlock, model(9, false));
}

#[test]
fn a_model_may_have_more_threads_than_loom_takes() {
    model(|| {
        let words = Arc::new([(); 6].map(|()| AtomicUsize::new(0)));
        let spawn = |index: usize| {
            let words = Arc::as_ptr(&words);
            // SAFETY: the thread is joined before the words are dropped.
            thread::spawn(move || unsafe { &*words }[index].store(index, Relaxed))
        };
        let threads = Vec::from_iter((0..6).map(spawn));
        threads
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(
            words.iter().map(|word| word.load(Relaxed)).sum::<usize>(),
            15
        );
    });
}

#[test]
fn an_atomic_from_another_execution_is_refused() {
    let kept = std::cell::OnceCell::new();
    let failure = check(move || {
        kept.get_or_init(AtomicUsize::default).load(Relaxed);
        let add = |count: &AtomicUsize| count.fetch_add(1, Relaxed);
        beside(add, add);
    });
    says(&fails(BadAccess, failure), &["from another execution"]);
}

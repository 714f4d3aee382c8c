//! Progress, locks and sleeping.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{self, Acquire, Relaxed, Release};
use std::time::Instant;

use kslots_check::{FailureKind, Model, Plain, lock_free, reached, wait_free};

use crate::{P, Words, fails, says, words};

fn await_flag(words: &Words) {
    while P::load(&words[0], Acquire) == 0 {
        P::relax();
    }
}

fn raise_flag(words: &Words) {
    P::store(&words[0], 1, Release);
}

/// Retries with the value that the failed attempt found, and so reads nothing else in its loop.
fn increment(words: &Words) {
    let mut value = P::load(&words[0], Relaxed);
    while let Err(found) = P::compare_exchange(&words[0], value, value + 1, Relaxed) {
        value = found;
        P::relax();
    }
}

#[test]
fn a_spin_ends_when_its_flag_is_raised_and_otherwise_never() {
    words()
        .thread(0, await_flag)
        .thread(1, raise_flag)
        .check()
        .unwrap();
    let alone = words().thread(0, await_flag).thread(1, |_| ());
    says(
        &fails(FailureKind::Deadlock, alone.check()),
        &["thread 0 spins at checker/waiting.rs:"],
    );
    let busy = words().thread(0, |w| while P::load(&w[0], Acquire) == 0 {});
    let failure = fails(FailureKind::EndlessLoop, busy.turn_limit(1000).check());
    says(
        &failure,
        &[
            "thread 0 has not finished after 1000 turns of loops, at checker/waiting.rs:",
            "(1000 times)",
        ],
    );
}

#[test]
fn waiting_for_a_peer_is_not_lock_free_but_retrying_is() {
    let waits = words()
        .thread(0, raise_flag)
        .thread(1, |w| lock_free(|| await_flag(w)));
    says(
        &fails(FailureKind::Progress, waits.check()),
        &["thread 1 spins at", "frozen"],
    );
    let retries = words()
        .thread(0, |w| lock_free(|| increment(w)))
        .thread(1, |w| (0..3).for_each(|_| increment(w)));
    retries
        .finally(|w| assert_eq!(P::load(&w[0], Relaxed), 4))
        .check()
        .unwrap();
}

#[test]
fn a_wait_free_call_is_held_to_its_steps() {
    let model = |steps| {
        words()
            .thread(0, move |w| wait_free(steps, || increment(w)))
            .thread(1, increment)
    };
    model(3).check().unwrap();
    says(
        &fails(FailureKind::Progress, model(2).check()),
        &["wait-free limit of 2 steps"],
    );
}

#[test]
fn a_handlers_steps_do_not_count_against_the_call_that_it_interrupts() {
    words()
        .thread(0, |w| _ = wait_free(1, || P::load(&w[0], Relaxed)))
        .nmi(increment)
        .check()
        .unwrap();
}

#[test]
fn waiting_does_not_hide_a_missing_acquire() {
    let model = |order: Ordering| {
        Model::new("spin", <(Words, Plain<u8>)>::default)
            .thread(0, move |(words, data)| {
                while P::load(&words[0], order) == 0 {
                    P::relax();
                }
                data.get();
            })
            .thread(1, |(words, data)| {
                data.set(1);
                raise_flag(words);
            })
    };
    model(Acquire).check().unwrap();
    fails(FailureKind::Race, model(Relaxed).check());
}

type Locks = ([AtomicU32; 2], Plain<u8>);

fn with_locks(order: [usize; 2]) -> impl Fn(&Locks) {
    move |(locks, count)| {
        order.iter().for_each(|&lock| P::lock(&locks[lock]));
        count.set(count.get() + 1);
        order.iter().for_each(|&lock| P::unlock(&locks[lock]));
    }
}

#[test]
fn locks_exclude_and_can_deadlock() {
    let model = |order| {
        Model::new("locks", Locks::default)
            .thread(0, with_locks([0, 1]))
            .thread(1, with_locks(order))
    };
    model([0, 1])
        .thread(2, with_locks([0, 1]))
        .finally(|(_, count)| assert_eq!(count.get(), 3))
        .check()
        .unwrap();
    says(
        &fails(FailureKind::Deadlock, model([1, 0]).check()),
        &["thread 0 waits for the lock", "thread 1 waits for the lock"],
    );
}

#[test]
fn a_lock_is_not_lock_free_but_trying_it_is() {
    let model = || Model::new("locks", Locks::default).thread(0, with_locks([0, 1]));
    fails(
        FailureKind::Progress,
        model()
            .thread(1, |state| lock_free(|| with_locks([0, 1])(state)))
            .check(),
    );
    let attempt = |(locks, _): &Locks| match lock_free(|| P::try_lock(&locks[0])) {
        true => P::unlock(&locks[0]),
        false => reached("busy"),
    };
    model().thread(1, attempt).require("busy").check().unwrap();
}

fn sleepers(count: usize, woken: u32) -> Model<AtomicU32> {
    let sleep = |word: &AtomicU32| {
        while P::load(word, Acquire) == 0 {
            P::wait(word, 0, None);
        }
    };
    let model = Model::new("futex", AtomicU32::default).thread(0, move |word| {
        P::store(word, 1, Release);
        P::wake(word, woken);
    });
    (1..=count).fold(model, |model, cpu| model.thread(cpu, sleep))
}

#[test]
fn a_lost_wake_up_is_a_deadlock() {
    sleepers(1, 1).check().unwrap();
    says(
        &fails(FailureKind::Deadlock, sleepers(1, 0).check()),
        &["thread 1 sleeps at"],
    );
    fails(FailureKind::Deadlock, sleepers(2, 1).check());
}

#[test]
fn a_timed_wait_is_both_woken_and_timed_out() {
    Model::new("timed", AtomicU32::default)
        .thread(0, |word| P::wake(word, 1))
        .thread(1, |word| {
            reached(if P::wait(word, 0, Some(Instant::now())) {
                "woken"
            } else {
                "timed out"
            })
        })
        .require("woken")
        .require("timed out")
        .check()
        .unwrap();
}

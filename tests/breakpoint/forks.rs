//! A forked child, whose other threads stopped for good wherever they were.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;
use std::thread;

use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{RequestError, Target};
use kslots::platform::{Atomics, Locks, Machine, Native, Observer, Platform, Sequences, Sleep};
use kslots_support::process::{in_child, isolated};

use crate::ledger;

static STEPS: Barrier = Barrier::new(2);

thread_local!(static STALLS: Cell<bool> = const { Cell::new(false) });

/// Stalls a thread at its first write to data that a lock guards.
enum Stalling {}

struct Staller;

// SAFETY: its machine has the default operations, and only delays a thread.
unsafe impl Platform for Stalling {
    fn machine() -> impl Machine {
        Staller
    }
}

impl Atomics for Staller {}
impl Locks for Staller {}
impl Sleep for Staller {}
impl Sequences for Staller {}
impl Observer for Staller {
    fn writing(_: *const u8, _: usize) {
        if STALLS.take() {
            STEPS.wait();
            STEPS.wait();
        }
    }
}

#[test]
fn a_request_that_was_left_behind_hangs_no_call() {
    isolated("", || {
        for is_for_cpu in [false, true] {
            let ledger = ledger::<Stalling>(1);
            let (ours, theirs) = (ledger.task(), ledger.task());
            let targets = || [Target::task_on(&ours, 0), Target::cpu(0)];
            let held = Cell::new(targets().map(|it| ledger.reserve(it, Data, 1).ok()));
            thread::scope(|scope| {
                scope.spawn(|| {
                    STALLS.set(true);
                    let target = [Target::task(&theirs), Target::cpu(0)];
                    let target = target.into_iter().nth(is_for_cpu.into()).unwrap();
                    drop(ledger.reserve(target, Data, 1).unwrap());
                });
                STEPS.wait();
                let child = || {
                    drop(held.take());
                    ours.exit();
                    for target in targets() {
                        let refusal = ledger.reserve(target, Data, 1).err();
                        assert_eq!(refusal, Some(RequestError::ForkedDuringRequest));
                    }
                    assert!(ledger.in_use());
                };
                let outcome = catch_unwind(AssertUnwindSafe(|| in_child(child)));
                STEPS.wait();
                outcome.unwrap();
            });
        }
    });
}

#[test]
fn a_child_forked_between_requests_has_a_whole_ledger() {
    isolated("", || {
        let ledger = ledger::<Native>(2);
        let task = ledger.task();
        let held = ledger.reserve(Target::task(&task), Data, 3).unwrap();
        in_child(|| {
            assert_eq!(ledger.room(Target::cpu(1), Data), Ok(1));
            drop(held);
            assert_eq!(ledger.room(Target::cpu(1), Data), Ok(4));
        });
    });
}

//! The simulator against cases small enough to work out by hand.

use std::alloc::Layout;
use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use kslots::platform::{Atomics, Locks, Observer, Platform, Sleep};
use kslots_sim::{Costs, Length, MAX_TRANSFERS, Machine, Outcome, Sim, simulate, work};

const COSTS: Costs = Costs {
    access: 1.0,
    locked: 4.0,
    relax: 10.0,
    transfer: 100.0,
    tenure: 0.0,
    system_call: 200.0,
    wake_up: 5_000.0,
};

#[derive(Default)]
#[repr(align(128))]
struct Words([AtomicU64; 32]);

fn machine(cpus: usize) -> Machine {
    Machine {
        cpus,
        line: 64,
        costs: COSTS,
    }
}

fn run(machine: Machine, operations: u64, step: impl Fn(usize)) -> Outcome {
    let length = Length {
        warm_up: 1,
        operations,
    };
    simulate(machine, length, |cpu| {
        step(cpu);
        1
    })
}

fn add(word: &AtomicU64) {
    Sim::fetch_add(word, 1, Relaxed);
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 0.01, "{found}");
}

#[test]
fn each_kind_of_event_is_counted_and_charged() {
    let words = Words::default();
    let outcome = run(machine(1), 10, |_| {
        let word = &words.0[0];
        Sim::store(word, Sim::load(word, Relaxed) | 1, Relaxed);
        assert!(Sim::compare_exchange(word, 0, 1, Relaxed).is_err());
        Sim::swap(word, 1, Relaxed);
        Sim::store(word, 1, SeqCst);
        Sim::fence(SeqCst);
        Sim::fence(Acquire);
        Sim::light_barrier();
        // Two lines, and none.
        Sim::writing(words.0[7].as_ptr().cast(), 9);
        Sim::reading(word.as_ptr().cast(), 0);
        Sim::relax();
        work(70.0);
    });
    let expected = Outcome {
        operations: 10,
        accesses: 40,
        locked: 40,
        transfers: 0,
        lines: 2,
        sleeps: 0,
        busy_ns: 300.0,
        per_second: 1e7,
    };
    assert_eq!(outcome, expected);
}

#[test]
fn a_contended_line_serves_one_cpu_at_a_time() {
    for cpus in [2, 16, 256] {
        let words = Words::default();
        let outcome = run(machine(cpus), 2_000, |_| add(&words.0[0]));
        assert_near(outcome.per_second, 1e9 / COSTS.transfer);
        assert_near(outcome.each(outcome.transfers), 1.0);
        let made = outcome.operations + cpus as u64;
        assert_eq!(words.0[0].load(Relaxed), made);
    }
}

#[test]
fn a_run_ends_early_once_it_has_made_the_most_transfers() {
    let words = Words::default();
    let outcome = run(machine(2), 2 * MAX_TRANSFERS, |_| add(&words.0[0]));
    assert_near(outcome.transfers as f64, MAX_TRANSFERS as f64);
    assert_near(outcome.per_second, 1e9 / COSTS.transfer);
}

#[test]
fn a_writer_keeps_a_line_for_its_tenure() {
    let (words, mut machine) = (Words::default(), machine(8));
    // Long enough to begin four additions.
    machine.costs.tenure = 14.0;
    let outcome = run(machine, 8_000, |_| add(&words.0[0]));
    assert_near(outcome.each(outcome.transfers), 0.25);
    assert_near(outcome.per_second, 4e9 / 114.0);
}

#[test]
fn neighbours_contend_only_if_the_line_covers_both() {
    let transfers = |line| {
        let (words, machine) = (Words::default(), Machine { line, ..machine(2) });
        run(machine, 100, |cpu| add(&words.0[8 * cpu])).transfers
    };
    assert_eq!(transfers(64), 0);
    assert!(transfers(128) >= 100);
}

#[test]
fn readers_share_a_line_for_nothing() {
    let words = Words::default();
    let outcome = run(machine(256), 2_560, |_| {
        Sim::load(&words.0[0], Relaxed);
    });
    assert_eq!((outcome.transfers, outcome.per_second), (0, 256e9));
}

#[test]
fn a_write_costs_every_reader_a_transfer_and_they_are_served_together() {
    let words = Words::default();
    let outcome = run(machine(101), 101, |cpu| {
        if cpu == 0 {
            Sim::store(&words.0[0], 1, Relaxed);
        } else {
            work(1_000.0);
            Sim::load(&words.0[0], Relaxed);
        }
        work(1e6);
    });
    assert_eq!(outcome.transfers, outcome.operations);
    assert_eq!(outcome.ns_each(), COSTS.transfer + COSTS.access);
}

#[test]
fn locks_exclude_and_only_the_mutex_sleeps() {
    type Call = fn(&AtomicU32);
    let kinds: [(Call, Call, bool); 2] = [
        (Sim::lock, Sim::unlock, true),
        (Sim::spin_lock, Sim::spin_unlock, false),
    ];
    for (lock, unlock, sleeps) in kinds {
        let (word, held) = (AtomicU32::new(0), Cell::new(false));
        let outcome = run(machine(8), 100, |_| {
            lock(&word);
            assert!(!held.replace(true) && !Sim::try_lock(&word));
            work(2_000.0);
            held.set(false);
            unlock(&word);
        });
        assert_eq!(outcome.sleeps > 0, sleeps);
    }
}

#[test]
fn memory_starts_on_a_line_and_has_no_past() {
    let layout = Layout::new::<u64>();
    let outcome = run(machine(4), 100, |_| {
        // SAFETY: the size is not zero.
        let memory = unsafe { Sim::allocate(layout) }.unwrap();
        assert_eq!(memory.addr().get() % 128, 0);
        Sim::writing(memory.as_ptr(), 8);
        // SAFETY: it was allocated just above.
        unsafe { Sim::deallocate(memory, layout) };
    });
    assert_eq!(outcome.transfers, 0);
}

#[test]
#[should_panic = "deadlock: 3 CPUs"]
fn sleepers_that_nobody_wakes_are_reported() {
    let word = AtomicU32::new(0);
    run(machine(3), 1, |_| {
        Sim::wait(&word, 0, None);
    });
}

#[test]
#[should_panic = "livelock"]
fn steps_that_complete_nothing_are_reported() {
    let length = Length {
        warm_up: 0,
        operations: 1,
    };
    simulate(machine(1), length, |_| 0);
}

#[test]
#[should_panic = "257 CPUs: a machine has 1 to 256"]
fn too_many_cpus_are_refused() {
    run(machine(257), 1, |_| ());
}

#[test]
#[should_panic = "a line of 96 bytes"]
fn an_odd_line_is_refused() {
    let line = 96;
    run(Machine { line, ..machine(1) }, 1, |_| ());
}

//! What only the Rust has.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use kslots::recorder::{Builder, Drain, Event, MAX_RECORD_SIZE, Mode, Recorder};
use kslots_support::scripted::{Access, Scripted, at_every_step, move_to, trace};

use crate::MODES;

fn scripted(cpus: usize, capacity: usize, mode: Mode) -> Recorder<u64, Scripted> {
    let builder = Builder::new().platform().cpus(cpus).mode(mode);
    builder.build(capacity).unwrap()
}

/// jemalloc#2054.
#[test]
fn a_cpu_number_past_the_count_finds_a_buffer() {
    let recorder = scripted(3, 2, Mode::DropNewest);
    for number in [3, 7, 8192, usize::MAX] {
        move_to(number);
        recorder.try_write(1).unwrap();
        let cpu = number % 3;
        let wanted = Event::Record { cpu, record: 1 };
        assert!(recorder.drain_on(number).eq([wanted]));
    }
}

#[test]
fn cpus_share_no_line_that_either_writes() {
    for mode in MODES {
        let recorder = scripted(3, 1, mode);
        let lines = |cpu| -> BTreeSet<_> {
            let accesses = trace(|| {
                (0..3).for_each(|record| _ = recorder.try_write_on(cpu, record));
                assert_eq!(recorder.drain_on(cpu).count(), 2);
            });
            accesses.iter().flat_map(Access::lines).collect()
        };
        assert!(lines(0).is_disjoint(&lines(1)) && lines(1).is_disjoint(&lines(2)));
    }
}

#[test]
fn a_drain_looks_at_the_head_once_and_positions_start_at_their_wrap() {
    for mode in MODES {
        let recorder = scripted(1, 4, mode);
        let write = trace(|| recorder.try_write(1).unwrap());
        let claim = write.iter().find(|a| a.replaced.is_some()).unwrap();
        assert!(claim.replaced > Some(u64::MAX << 20), "far from the wrap");
        (2..5).for_each(|record| recorder.try_write(record).unwrap());
        let read = trace(|| assert_eq!(recorder.drain_on(0).take(4).count(), 4));
        assert_eq!(
            read.iter().filter(|a| a.address == claim.address).count(),
            1
        );
    }
}

#[test]
fn a_handler_may_drain_inside_a_write_and_sees_only_whole_records() {
    for mode in MODES {
        at_every_step(|step| {
            let recorder = scripted(1, 2, mode);
            let early = std::cell::RefCell::new(Vec::new());
            let handler = || {
                recorder.try_write(2).unwrap();
                early.borrow_mut().extend(recorder.try_drain_on(0).unwrap());
            };
            step.interrupt(|| recorder.try_write(1), handler).unwrap();
            let all = early.take().into_iter().chain(recorder.drain());
            let mut all: Vec<_> = all.map(Event::record).collect();
            all.sort_unstable();
            assert_eq!(all, [Some(1), Some(2)]);
        });
    }
}

/// Real threads seldom meet inside so short a copy.
#[test]
fn a_record_that_is_overwritten_at_any_step_of_its_read_is_whole_or_lost() {
    at_every_step(|step| {
        let builder = Builder::new().platform::<Scripted>().cpus(1);
        let recorder = builder.mode(Mode::OverwriteOldest).build(1).unwrap();
        recorder.try_write([1u64; 3]).unwrap();
        let overwrite = || recorder.try_write([2; 3]).unwrap();
        let first = step.interrupt(|| recorder.drain().next(), overwrite);
        let all = first.into_iter().chain(recorder.drain());
        let all: Vec<_> = all.map(Event::record).collect();
        assert!(matches!(all[..], [Some([1, 1, 1]) | None, Some([2, 2, 2])]));
    });
}

#[test]
fn a_reader_that_is_always_lapped_gives_up_and_counts_exactly() {
    use kslots::platform::{self, Atomic, Atomics, Platform};
    use std::cell::Cell;
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering;

    /// Writes two laps before each of the reader's loads.
    enum Lapping {}
    thread_local! {
        static TO_LAP: Cell<Option<&'static Recorder<u64, Lapping>>> = const { Cell::new(None) };
        static WRITES: Cell<u64> = const { Cell::new(0) };
    }
    // SAFETY: the load is the machine's own.
    unsafe impl Platform for Lapping {
        fn machine() -> impl platform::Machine {
            HoundedMachine
        }
    }

    struct HoundedMachine;

    impl Atomics for HoundedMachine {
        fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
            if let Some(recorder) = TO_LAP.take() {
                (0..8).for_each(|_| _ = recorder.try_write(WRITES.replace(WRITES.get() + 1)));
                TO_LAP.set(Some(recorder));
            }
            atomic.load(order)
        }
    }

    impl platform::Locks for HoundedMachine {}
    impl platform::Sleep for HoundedMachine {}
    impl platform::Sequences for HoundedMachine {}
    impl platform::Observer for HoundedMachine {}

    let builder = Builder::new().platform().mode(Mode::OverwriteOldest);
    static RECORDER: OnceLock<Recorder<u64, Lapping>> = OnceLock::new();
    let recorder = RECORDER.get_or_init(|| builder.cpus(1).build(4).unwrap());
    TO_LAP.set(Some(recorder));
    let events: Vec<_> = kslots_support::without_hanging(|| recorder.drain().collect());
    TO_LAP.set(None);
    assert!(events.iter().all(|event| event.record().is_none()));
    let count = WRITES.get() - 4;
    let mut rest = events.into_iter().chain(recorder.drain()).peekable();
    let mut lost = 0;
    while let Some(Event::Lost { count, .. }) = rest.next_if(|event| event.record().is_none()) {
        lost += count;
    }
    assert_eq!(lost, count);
    assert!(rest.filter_map(Event::record).eq(count..count + 4));
}

/// The tail keeps 16 bits of the count.
#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_flight_recorder_keeps_its_capacity_and_counts_the_rest() {
    for writes in [1025, (1 << 16) + 1024, 200_000] {
        let builder = Builder::new().cpus(1).mode(Mode::OverwriteOldest);
        let recorder = builder.build::<u64>(1024).unwrap();
        (0..writes).for_each(|record| recorder.try_write(record).unwrap());
        let (mut events, count) = (recorder.drain(), writes - 1024);
        assert_eq!(events.next(), Some(Event::Lost { cpu: 0, count }));
        assert!(events.map(Event::record).eq((count..writes).map(Some)));
    }
}

#[test]
#[cfg_attr(miri, ignore = "waits for a second")]
fn a_drain_takes_over_from_one_that_is_forgotten_or_idle() {
    let recorder = Builder::new().cpus(1).build::<u64>(4).unwrap();
    (1..=3).for_each(|record| recorder.try_write(record).unwrap());
    let mut idle = recorder.drain_on(0);
    assert_eq!(idle.next().and_then(Event::record), Some(1));
    let mut second = kslots_support::without_hanging(|| recorder.drain_on(0));
    assert_eq!(idle.next(), None);
    drop(idle);
    assert!(recorder.try_drain_on(0).is_none());
    assert!(second.by_ref().filter_map(Event::record).eq([2, 3]));
}

#[test]
fn a_record_that_the_visitor_refuses_stays() {
    for mode in MODES {
        let recorder = scripted(1, 2, mode);
        recorder.try_write_ref(&5).unwrap();
        assert_eq!(
            recorder.try_visit(|event| Err(*event.record().unwrap())),
            Err(5)
        );
        assert!(recorder.drain().eq([Event::Record { cpu: 0, record: 5 }]));
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn the_largest_record_needs_little_stack() {
    type Large = [u8; MAX_RECORD_SIZE];
    static LARGE: Large = [7; MAX_RECORD_SIZE];
    for mode in MODES {
        let pass = move || {
            let recorder = Builder::new().cpus(1).mode(mode).build::<Large>(2).unwrap();
            (0..2).for_each(|_| recorder.try_write_ref(&LARGE).unwrap());
            let mut whole = 0;
            let mut merged = recorder.drain_merged(|_| 0).unwrap();
            let count = |event: Event<&Large>| {
                whole += u32::from(event.record() == Some(&LARGE));
                Ok::<(), ()>(())
            };
            merged.try_visit(count).map(|()| whole)
        };
        let thread = std::thread::Builder::new().stack_size(MAX_RECORD_SIZE / 2);
        assert_eq!(thread.spawn(pass).unwrap().join().unwrap(), Ok(2));
    }
}

#[test]
fn a_buffer_has_one_drain_at_a_time() {
    let recorder = scripted(2, 2, Mode::DropNewest);
    let drain = recorder.drain_on(0);
    assert!(recorder.try_drain_on(0).is_none() && recorder.try_drain_on(1).is_some());
    drop(drain);
    assert!(recorder.try_drain_on(0).is_some());
}

#[test]
fn a_drain_dropped_after_a_loss_keeps_the_record_behind_it() {
    let recorder = scripted(1, 1, Mode::OverwriteOldest);
    (1..=2).for_each(|record| recorder.try_write(record).unwrap());
    let lost = Event::Lost { cpu: 0, count: 1 };
    assert_eq!(recorder.drain().next(), Some(lost));
    assert!(recorder.drain().eq([Event::Record { cpu: 0, record: 2 }]));
}

/// rtrb#185, for the only code of the user's that a recorder calls.
#[test]
fn a_closure_that_panics_loses_nothing_and_blocks_nobody() {
    let recorder = scripted(2, 2, Mode::DropNewest);
    let write = || recorder.try_write_with(|| panic!("making"));
    assert!(catch_unwind(AssertUnwindSafe(write)).is_err());
    recorder.try_write_on(0, 5).unwrap();
    let merge = || recorder.drain_merged(|_| panic!("timing")).unwrap().next();
    assert!(catch_unwind(AssertUnwindSafe(merge)).is_err());
    let left = recorder.try_drain_on(0).unwrap();
    assert!(left.eq([Event::Record { cpu: 0, record: 5 }]));
}

#[test]
fn a_drain_may_move_to_another_thread() {
    let recorder = Builder::new().cpus(1).build(1).unwrap();
    recorder.try_write(1).unwrap();
    let drain: Drain<'_, u64> = recorder.drain_on(0);
    let count = std::thread::scope(|scope| scope.spawn(|| drain.count()).join());
    assert_eq!(count.unwrap(), 1);
}

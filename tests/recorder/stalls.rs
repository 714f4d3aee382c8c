//! A writer that stalls costs only its own record. The models show the same of the C.

use std::cell::{Cell, RefCell};

use kslots::recorder::{Event, Mode};
use kslots_support::recorder::{Log, Mixed, RustLog, RustRecorder, Subject};
use kslots_support::scripted::at_every_step;

use crate::{Cpus, MODES, drained};

/// While one write is frozen, others go round several times, in rounds that leave room for it.
fn laps_pass_a_frozen_write<R: Subject<[u64; 2]>>(mode: Mode, capacity: usize, round: u64) {
    const FROZEN: u64 = 1001;
    at_every_step(|step| {
        let recorder = R::new(capacity, mode);
        let (seen, next) = (Cell::new(0), Cell::new(0));
        let laps = || {
            for _ in 0..4 * capacity {
                let numbers = next.get()..next.get() + round;
                next.set(numbers.end);
                numbers
                    .clone()
                    .for_each(|number| assert!(recorder.write([number; 2])));
                let events = drained(&recorder, 0).into_iter();
                let mut records = Vec::from_iter(events.map(|event| event.record().unwrap()[1]));
                seen.update(|seen| {
                    seen + records.extract_if(.., |number| *number == FROZEN).count()
                });
                assert!(records.into_iter().eq(numbers));
            }
        };
        assert!(step.interrupt(|| recorder.write([FROZEN; 2]), laps));
        laps();
        assert_eq!(seen.get(), 1);
    });
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn others_lose_nothing_to_a_frozen_write_and_it_is_delivered_once() {
    for mode in MODES {
        laps_pass_a_frozen_write::<RustRecorder<_, Cpus<1>>>(mode, 4, 3);
        laps_pass_a_frozen_write::<Mixed<RustLog<Cpus<1>>, 70>>(mode, 17, 3);
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn whatever_fits_the_gap_beside_a_frozen_write_is_taken() {
    at_every_step(|step| {
        let log = RustLog::<Cpus<1>>::new(2048, Mode::DropNewest);
        let others = || {
            log.drain(0, usize::MAX, |_| ());
            for len in (0..300).map(|turn| turn * 131 % 497) {
                let (payload, mut whole) = (vec![len as u8; len], 0);
                assert!(log.write(0, &payload, None), "{len}");
                let is_it = |record: &[u8]| record[8..] == payload;
                log.drain(0, usize::MAX, |event| {
                    whole += u32::from(event.record().is_some_and(is_it))
                });
                assert_eq!(whole, 1);
            }
        };
        assert!(step.interrupt(|| log.write(0, &[1; 1520], None), others));
    });
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_dump_over_a_frozen_write_has_the_newest_records_and_counts_the_rest() {
    fn check<R: Subject<[u64; 2]>>(capacity: usize) {
        const WRITES: u64 = 100;
        at_every_step(|step| {
            let recorder = R::new(capacity, Mode::OverwriteOldest);
            // The frozen write is one that has to overwrite.
            let early = capacity as u64 + capacity as u64 / 8;
            (0..early).for_each(|_| assert!(recorder.write([0; 2])));
            let events = RefCell::new(Vec::new());
            let dump = || {
                (1..=WRITES).for_each(|number| assert!(recorder.write([number; 2])));
                events.replace(drained(&recorder, 0));
                let numbers = events
                    .borrow()
                    .clone()
                    .into_iter()
                    .filter_map(Event::record);
                assert!(
                    numbers
                        .rev()
                        .take(3)
                        .map(|[_, number]| number)
                        .eq([100, 99, 98])
                );
                assert!((0..=1).contains(&(total(&events.borrow()) - early - WRITES)));
            };
            assert!(step.interrupt(|| recorder.write([0; 2]), dump));
            assert_eq!(
                total(&events.borrow()) + total(&drained(&recorder, 0)),
                early + WRITES + 1
            );
        });
    }
    fn total<T>(events: &[Event<T>]) -> u64 {
        let count = |event: &Event<T>| match *event {
            Event::Record { .. } => 1,
            Event::Lost { count, .. } => count,
        };
        events.iter().map(count).sum()
    }
    check::<RustRecorder<_, Cpus<1>>>(4);
    check::<RustRecorder<_, Cpus<1>>>(16);
    check::<Mixed<RustLog<Cpus<1>>, 70>>(24);
}

#[test]
#[cfg_attr(miri, ignore = "forks")]
fn a_forked_child_has_a_working_buffer_whatever_its_parents_threads_were_doing() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    for mode in MODES {
        let builder = kslots::recorder::Builder::new().cpus(1).mode(mode);
        let (recorder, is_over) = (
            builder.build::<[u64; 64]>(8).unwrap(),
            AtomicBool::new(false),
        );
        let in_child = || {
            // SAFETY: the call has no preconditions.
            unsafe { libc::alarm(20) };
            (0..2).for_each(|_| recorder.drain().for_each(drop));
            (1..30).all(|number| {
                let record = [number; 64];
                recorder.try_write(record).is_ok()
                    && recorder.drain().eq([Event::Record { cpu: 0, record }])
            })
        };
        let statuses = std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !is_over.load(Relaxed) {
                        (0..4).for_each(|_| _ = recorder.try_write([0; 64]));
                        recorder.drain().for_each(drop);
                    }
                });
            }
            // SAFETY: the child only uses the recorder, which does not allocate, and exits.
            let fork = |_| unsafe {
                let (child, mut status) = (libc::fork(), -1);
                if child == 0 {
                    libc::_exit(i32::from(!in_child()));
                }
                libc::waitpid(child, &mut status, 0);
                status
            };
            let statuses = Vec::from_iter((0..100).map(fork));
            is_over.store(true, Relaxed);
            statuses
        });
        assert_eq!(statuses, [0; 100]);
    }
}

//! Real threads and their nested signal handlers write, while another thread drains.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use kslots::recorder::{Event, Mode};
use kslots_support::recorder::{CLog, CRecorder, Machine, Mixed, RustLog, RustRecorder, Subject};
use kslots_support::signals::storm;

use crate::{Host, MODES};

/// A time, a serial number, and words that follow from the number.
type Record = [u64; 6];

fn record(time: u64, serial: u64) -> Record {
    let mut record = [1, 1, 3, 5, 7, 9].map(|factor| serial.wrapping_mul(factor));
    record[0] = time;
    record
}

extern "C-unwind" fn tick() -> u64 {
    static CLOCK: AtomicU64 = AtomicU64::new(0);
    CLOCK.fetch_add(1, std::sync::atomic::Ordering::AcqRel)
}

#[derive(Default)]
struct Tally {
    serials: HashSet<u64>,
    times: Vec<u64>,
    lost: u64,
}

impl Tally {
    fn note(&mut self, event: Event<Record>) {
        match event {
            Event::Lost { count, .. } => self.lost += count,
            Event::Record { cpu, record: got } => {
                assert_eq!(got, record(got[0], got[1]), "a torn record");
                assert!(self.serials.insert(got[1]), "a repeated record");
                assert!(got[0] >= self.times[cpu], "a buffer goes back in time");
                self.times[cpu] = got[0];
            }
        }
    }
}

/// The storm also fails if a write allocates, as a first use of thread-local storage would
/// (wasmtime#12787).
fn storm_and_drain<R: Subject<Record> + Sync>(mode: Mode) {
    let recorder = R::new(16, mode);
    let [attempted, dropped] = [0, 0].map(AtomicU64::new);
    let mut tally = Tally::default();
    tally.times.resize(Host::cpus(), 0);
    let mut drain = |merged| match merged {
        true => recorder.merge(u64::MAX, |event| tally.note(event)),
        false => (0..Host::cpus()).for_each(|cpu| recorder.drain(cpu, 99, |e| tally.note(e))),
    };
    let write = || {
        let record = record(0, attempted.fetch_add(1, Relaxed));
        dropped.fetch_add((!recorder.write_timed(record, tick)).into(), Relaxed);
    };
    thread::scope(|scope| {
        let writers = scope.spawn(|| storm(2, &["write"], |context| context.call("write", write)));
        for round in (0..).take_while(|_| !writers.is_finished()) {
            (0..50).for_each(|_| drain(round % 2 == 0));
            thread::sleep(Duration::from_micros(50));
        }
    });
    drain(false);
    let (delivered, dropped) = (tally.serials.len() as u64, dropped.into_inner());
    assert_eq!(delivered + tally.lost, attempted.into_inner());
    assert!(delivered > 16 && tally.lost > 0);
    match mode {
        Mode::DropNewest => assert_eq!(tally.lost, dropped),
        _ => assert!(tally.lost > dropped),
    }
}

#[test]
fn every_write_of_threads_and_handlers_is_delivered_whole_or_counted() {
    MODES
        .into_iter()
        .for_each(storm_and_drain::<RustRecorder<Record, Host>>);
}

#[test]
fn every_write_to_the_c_is_delivered_whole_or_counted() {
    MODES
        .into_iter()
        .for_each(storm_and_drain::<CRecorder<Record, Host>>);
}

#[test]
fn every_write_of_mixed_lengths_is_delivered_whole_or_counted() {
    for mode in MODES {
        storm_and_drain::<Mixed<RustLog<Host>, 120>>(mode);
        storm_and_drain::<Mixed<CLog<Host>, 120>>(mode);
    }
}

//! A recorder whose writes and reads are noted, and the audit that ends every scenario.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use kslots::platform::Platform;
use kslots::recorder::{Event, Mode};
use kslots_c::recorder::{Api, Clock};
use kslots_check::c::Source;
use kslots_check::{Checked, Engine, Model, lock_free, unwatched, wait_free};
use kslots_support::recorder::{CLog, CRecorder, Machine, Mixed, RustLog, RustRecorder, Subject};

/// The Rust may reserve a head once in `PERIOD` positions.
pub enum Checker<const PERIOD: u64 = 0> {}

impl<const PERIOD: u64> Machine for Checker<PERIOD> {
    type Platform = Checked<1, 1, 1, PERIOD>;

    fn cpus() -> usize {
        <Checked>::cpus()
    }

    fn api() -> &'static Api {
        static BUILD: OnceLock<&Api> = OnceLock::new();
        BUILD.get_or_init(|| {
            let source = Source::new(kslots_c::glue("recorder")).include(kslots_c::include());
            // SAFETY: `Api` mirrors the glue's table, and the glue has no globals.
            unsafe { source.export("ks_glue_recorder") }.unwrap()
        })
    }
}

/// A time, and a name. Unless a clock gives the time, it is the name again.
pub type Record = [u64; 2];
pub type Rust = RustRecorder<Record, Checker>;
pub type C = CRecorder<Record, Checker>;
/// By default, a writer's first record takes one granule, and its second takes two.
pub type RustMixed<const LONGEST: usize = 15> = Mixed<RustLog<Checker>, LONGEST>;
pub type CMixed<const LONGEST: usize = 15> = Mixed<CLog<Checker>, LONGEST>;

pub trait Recorder: Subject<Record> {
    /// The engine of its memory model.
    const WEAK: Engine = Engine::C11;
}

impl<const PERIOD: u64> Recorder for RustRecorder<Record, Checker<PERIOD>> {}
impl<const LONGEST: usize> Recorder for RustMixed<LONGEST> {}

impl Recorder for C {
    const WEAK: Engine = Engine::Lkmm;
}

impl<const LONGEST: usize> Recorder for CMixed<LONGEST> {
    const WEAK: Engine = Engine::Lkmm;
}

const WRITERS: usize = 4;
/// The writer that the set-up is.
const SET_UP: usize = 0;

/// A writer's number and how many writes it made before, packed so that no name is 0.
fn name(writer: usize, turn: usize) -> u64 {
    (0x100 + writer * 0x10 + turn) as u64
}

thread_local!(static CLOCK: Cell<*const AtomicU64> = const { Cell::new(ptr::null()) });

extern "C-unwind" fn tick_clock() -> u64 {
    // SAFETY: `write_by` has pointed it at the running model's state.
    <Checked>::fetch_add(unsafe { &*CLOCK.get() }, 1, Relaxed)
}

extern "C-unwind" fn read_clock() -> u64 {
    // SAFETY: as in `tick_clock`.
    <Checked>::load(unsafe { &*CLOCK.get() }, Relaxed)
}

pub struct Audited<R> {
    recorder: R,
    mode: Mode,
    clock: AtomicU64,
    // Only the audit reads these, so they carry nothing between threads.
    timed: Box<Cell<bool>>,
    /// For each writer, whether each of its writes was taken.
    taken: [RefCell<Vec<bool>>; WRITERS],
    events: Box<RefCell<Vec<Event<Record>>>>,
}

impl<R: Recorder> Audited<R> {
    fn attempt(&self, writer: usize, write: impl FnOnce(Record) -> bool) -> bool {
        let name = name(writer, self.taken[writer].borrow().len());
        let taken = write([name; 2]);
        self.taken[writer].borrow_mut().push(taken);
        taken
    }

    /// Each thread and handler is a `writer` of its own, from 1 up.
    pub fn write(&self, writer: usize) -> bool {
        self.attempt(writer, |record| lock_free(|| self.recorder.write(record)))
    }

    pub fn writes(&self, writer: usize, count: usize) {
        for _ in 0..count {
            self.write(writer);
        }
    }

    /// A write that meets no other must be taken, within this many accesses.
    pub fn write_within(&self, writer: usize, steps: u32) {
        let write = |record| wait_free(steps, || self.recorder.write(record));
        assert!(self.attempt(writer, write), "a write was dropped");
    }

    /// Writes by a clock that each reading advances.
    pub fn write_timed(&self, writer: usize) {
        self.write_by(writer, tick_clock);
    }

    /// Writes by a clock that is only loaded, as a count of timer ticks is, and so may be stale.
    pub fn write_coarsely_timed(&self, writer: usize) {
        self.write_by(writer, read_clock);
    }

    pub fn advance_clock(&self) {
        <Checked>::store(&self.clock, 1, Relaxed);
    }

    fn write_by(&self, writer: usize, clock: Clock) {
        CLOCK.set(&self.clock);
        self.timed.set(true);
        let write = |record| lock_free(|| self.recorder.write_timed(record, clock));
        self.attempt(writer, write);
    }

    fn note(&self, event: Event<Record>) {
        self.events.borrow_mut().push(event);
    }

    /// Reads up to this many records, beside other readers.
    pub fn read_shared(&self, cpu: usize, most: usize) {
        self.recorder.drain(cpu, most, |event| self.note(event));
    }

    /// The same for the only reader, which never waits.
    pub fn read(&self, cpu: usize, most: usize) {
        lock_free(|| self.read_shared(cpu, most));
    }

    /// Reads all, as a crash handler would, and requires the last write of `writer` among it.
    pub fn dump(&self, writer: usize) {
        self.read(0, usize::MAX);
        let last = name(writer, self.taken[writer].borrow().len() - 1);
        let is_last =
            |event: &Event<Record>| event.record().is_some_and(|record| record[1] == last);
        assert!(
            self.events.borrow().iter().any(is_last),
            "a finished record is held up"
        );
    }

    pub fn wait(&self, watermark: usize) {
        assert!(self.recorder.wait(watermark, Duration::MAX));
    }

    pub fn poll(&self, watermark: usize) {
        self.recorder.wait(watermark, Duration::ZERO);
    }

    pub fn merge(&self) {
        let mut last = 0;
        self.recorder.merge(u64::MAX, |event| {
            if let Some([time, _]) = event.record() {
                assert!(time >= last, "the merge went back in time");
                last = time;
            }
            self.note(event);
        });
    }

    /// Every write is delivered whole and once, or counted as lost, and in its place.
    fn audit(&self) {
        let cpus = <Checked>::cpus();
        (0..cpus).for_each(|cpu| self.read_shared(cpu, usize::MAX));
        let taken = self.taken.each_ref().map(RefCell::take);
        let attempted: usize = taken.iter().map(Vec::len).sum();
        let (mut place, mut names, mut times) = (0, Vec::new(), vec![0; cpus]);
        for event in self.events.take() {
            let (cpu, [time, name]) = match event {
                Event::Lost { count, .. } => {
                    place += count as usize;
                    continue;
                }
                Event::Record { cpu, record } => (cpu, record),
            };
            match self.timed.get() {
                true => assert!(time >= times[cpu], "a buffer goes back in time"),
                false => assert_eq!(time, name, "a torn record"),
            }
            times[cpu] = time;
            assert!(name >= 0x100, "an unwritten record");
            let (writer, turn) = (name as usize >> 4 & 0xf, name as usize & 0xf);
            assert!(taken[writer][turn], "a dropped record was delivered");
            assert!(!names.contains(&name), "a repeated record");
            let is_later = |&other: &u64| other >> 4 == name >> 4 && other > name;
            assert!(
                cpus > 1 || !names.iter().any(is_later),
                "a writer's records are out of order"
            );
            names.push(name);
            if cpus == 1 {
                // With one writer beside the set-up, this leaves one place.
                let early = taken[SET_UP].len();
                let (first, last) = match writer {
                    SET_UP => (turn, turn),
                    _ => (early + turn, attempted - taken[writer].len() + turn),
                };
                assert!((first..=last).contains(&place), "a misplaced loss");
            }
            place += 1;
        }
        assert_eq!(place, attempted, "delivered + lost");
        let written = taken.iter().flatten().filter(|&&taken| taken).count();
        match self.mode {
            Mode::DropNewest => assert_eq!(names.len(), written, "a written record was lost"),
            _ => assert!(written == 0 || !names.is_empty(), "the newest was lost"),
        }
    }
}

/// A recorder with one buffer, to which the set-up has made this many writes.
pub fn audited<R: Recorder>(mode: Mode, capacity: usize, writes: usize) -> Model<Audited<R>> {
    let setup = move || {
        let recorder = Audited {
            recorder: R::new(capacity, mode),
            mode,
            clock: AtomicU64::new(0),
            timed: unwatched(Box::default),
            taken: Default::default(),
            events: unwatched(|| Box::new(Vec::with_capacity(8).into())),
        };
        recorder.writes(SET_UP, writes);
        recorder
    };
    let model = Model::new("", setup).cpus(1).finally(Audited::audit);
    // Each language orders the limit, keeps readers apart and puts them to sleep in its own way.
    let own = [
        "recorder/limit.rs",
        "recorder_limit.h",
        "recorder/seat.rs",
        "glue/recorder.c",
        "recorder/wake.rs",
        "recorder_wake.h",
    ];
    own.into_iter().fold(model, Model::drift_except)
}

/// The same under the memory model alone, for a scenario with too many schedules to try each.
pub fn weakly<R: Recorder>(mode: Mode, capacity: usize, writes: usize) -> Model<Audited<R>> {
    let model = audited(mode, capacity, writes).only(R::WEAK);
    model.without_drift("it has too many schedules")
}

/// For one that has too many executions even so.
pub fn bounded<R: Recorder>(mode: Mode, capacity: usize, writes: usize) -> Model<Audited<R>> {
    weakly(mode, capacity, writes).bound(5).quick_bound(4)
}

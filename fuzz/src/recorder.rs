//! The recorder, with one size and with mixed lengths: whole records, once each and in order, and
//! exact losses.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use kslots::platform::Platform;
use kslots::recorder::{Event, Mode};
use kslots_c::recorder::Api;
use kslots_support::recorder::{
    CLog, CRecorder, GRANULE, Log, Mixed, RustLog, RustRecorder, Subject,
};

use crate::machine::{self, Cpu, Machine, Stepped};

unsafe extern "C" {
    safe static ks_stepped_recorder: Api;
}

impl kslots_support::recorder::Machine for Stepped {
    type Platform = Self;

    fn cpus() -> usize {
        <Self as Platform>::cpus()
    }

    fn api() -> &'static Api {
        &ks_stepped_recorder
    }
}

/// A time, and then words that follow from the CPU, the number of the attempt on it and a salt.
type Record = [u64; 4];

fn record(time: u64, cpu: usize, number: usize, salt: usize) -> Record {
    let name = (cpu << 32 | number) as u64;
    [
        time,
        name,
        !name.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        salt as u64,
    ]
}

/// The longest tail after a record of mixed length. The salt chooses it.
const LONGEST: usize = 150;

/// A recorder whose capacity is in granules.
trait Granular: Subject<Record> {
    const IS_MIXED: bool = false;

    /// How many this record takes.
    fn size(_: Record) -> usize {
        1
    }
}

impl Granular for RustRecorder<Record, Stepped> {}
impl Granular for CRecorder<Record, Stepped> {}

impl<L: Log> Granular for Mixed<L, LONGEST> {
    const IS_MIXED: bool = true;

    fn size(record: Record) -> usize {
        (8 + size_of::<Record>() + Self::tail(record[3]).len()).div_ceil(GRANULE)
    }
}

thread_local!(static NOW: Cell<u64> = const { Cell::new(0) });

extern "C-unwind" fn tick() -> u64 {
    let now = NOW.replace(NOW.get() + 1);
    machine::step();
    now
}

struct Attempt {
    began: u64,
    ended: u64,
    is_timed: bool,
    salt: usize,
    /// It was delivered or refused.
    is_settled: bool,
}

#[derive(Default)]
struct Buffer {
    attempts: Vec<Attempt>,
    writing: usize,
    refused: usize,
    delivered: usize,
    lost: usize,
    /// Among the delivered records: the latest beginning of a write, and the latest timed one.
    latest: (u64, u64),
    /// The granules of the writes that have not been refused, and of the records delivered.
    claimed: usize,
    freed: usize,
    /// An unfinished record may have been stepped over. The gaps count as unread until a drain
    /// has passed them.
    may_have_gaps: bool,
    /// The sizes of the records that it holds. Exact only while the machine is calm.
    queued: VecDeque<usize>,
}

struct Run<'a, R> {
    machine: &'a Machine<'a>,
    recorder: R,
    mode: Mode,
    capacity: usize,
    /// The size of the largest record.
    largest: usize,
    buffers: RefCell<Vec<Buffer>>,
    reading: Cell<bool>,
}

impl<R: Granular> Run<'_, R> {
    fn call<T>(&self, call: impl FnOnce() -> T) -> T {
        self.machine.call(|| self.operation(), call)
    }

    fn write(&self) {
        let (cpu, is_timed, began) = (self.machine.cpu(), self.machine.dice.rarely(2), tick());
        let salt = self.machine.dice.below(if R::IS_MIXED { 256 } else { 1 });
        let size = R::size(record(0, 0, 0, salt));
        let (number, freed) = {
            let buffer = &mut self.buffers.borrow_mut()[cpu];
            buffer.writing += 1;
            buffer.claimed += size;
            buffer.attempts.push(Attempt {
                began,
                ended: u64::MAX,
                is_timed,
                salt,
                is_settled: false,
            });
            (buffer.attempts.len() - 1, buffer.freed)
        };
        let record = record(began, cpu, number, salt);
        let taken = self.call(|| match is_timed {
            true => self.recorder.write_timed(record, tick),
            false => self.recorder.write(record),
        });
        self.machine.note(taken);
        let buffer = &mut self.buffers.borrow_mut()[cpu];
        buffer.writing -= 1;
        buffer.attempts[number].ended = tick();
        if self.machine.is_calm() {
            let room = match self.mode {
                Mode::DropNewest => self.capacity - buffer.queued.iter().sum::<usize>(),
                _ => self.capacity,
            };
            assert_eq!(taken, size <= room);
        }
        buffer.queued.extend(taken.then_some(size));
        while buffer.queued.iter().sum::<usize>() > self.capacity {
            buffer.queued.pop_front();
        }
        if !taken {
            assert!(
                !buffer.attempts[number].is_settled,
                "delivered, and refused"
            );
            buffer.attempts[number].is_settled = true;
            buffer.refused += 1;
            // An interrupted reader may have told of a record that it has yet to free.
            let most = buffer.claimed - freed + usize::from(self.reading.get()) * self.largest;
            buffer.claimed -= size;
            match self.mode {
                _ if size > self.capacity => {}
                Mode::DropNewest => assert!(
                    most > self.capacity || buffer.may_have_gaps,
                    "dropped with room to spare"
                ),
                _ => assert!(buffer.writing > 0, "dropped with no write in its way"),
            }
        }
    }

    fn check_event(&self, event: Event<Record>) {
        self.machine.note(event);
        let (Event::Lost { cpu, .. } | Event::Record { cpu, .. }) = event;
        let buffer = &mut self.buffers.borrow_mut()[cpu];
        match event {
            Event::Lost { count, .. } => buffer.lost += count as usize,
            Event::Record { record: got, .. } => {
                let number = got[1] as u32 as usize;
                let salt = buffer.attempts[number].salt;
                assert_eq!(
                    got,
                    record(got[0], cpu, number, salt),
                    "a torn or stray record"
                );
                if self.machine.is_calm() {
                    assert_eq!(
                        number,
                        buffer.delivered + buffer.lost,
                        "a loss is misplaced"
                    );
                }
                let (attempt, (began, time)) = (&mut buffer.attempts[number], &mut buffer.latest);
                assert!(!attempt.is_settled, "a repeated or refused record");
                attempt.is_settled = true;
                assert!(attempt.ended > *began, "a later write came out first");
                *began = attempt.began.max(*began);
                if attempt.is_timed {
                    assert!(got[0] > std::mem::replace(time, got[0]), "time went back");
                }
                buffer.delivered += 1;
                buffer.freed += R::size(got);
                buffer.queued.pop_front();
            }
        }
        assert!(buffer.delivered + buffer.lost <= buffer.attempts.len());
    }

    fn read(&self) {
        let dice = &self.machine.dice;
        self.reading.set(true);
        if !self.machine.in_interrupt() && dice.rarely(4) {
            let last = NOW.get().saturating_sub(dice.below(40) as u64);
            let mut time = 0;
            let each = |event: Event<Record>| {
                if let Some([next, ..]) = event.record() {
                    assert!(next <= last && (next > time || !self.machine.is_calm()));
                    time = next;
                }
                self.check_event(event);
            };
            self.call(|| self.recorder.merge(last, each));
        } else {
            let (cpu, most) = (self.machine.cpu(), dice.pick(&[1, 2, 3, 99]));
            let is_over_a_write = self.buffers.borrow()[cpu].writing > 0;
            self.buffers.borrow_mut()[cpu].may_have_gaps |= is_over_a_write;
            self.call(|| {
                self.recorder
                    .drain(cpu, most, |event| self.check_event(event))
            });
            let buffer = &mut self.buffers.borrow_mut()[cpu];
            buffer.may_have_gaps &= is_over_a_write || most <= self.capacity;
        }
        self.reading.set(false);
    }

    fn operation(&self) {
        match self.machine.dice.below(8) {
            0..3 if !self.reading.get() => self.read(),
            0..7 => self.write(),
            _ => (0..self.machine.dice.below(12)).for_each(|_| self.write()),
        }
    }
}

fn run<R: Granular>(machine: &Machine) {
    let mode = machine
        .dice
        .pick(&[Mode::DropNewest, Mode::OverwriteOldest]);
    let asked = machine.dice.pick(match R::IS_MIXED {
        true => &[2usize, 5, 6, 7, 9, 13, 40],
        false => &[1, 2, 2, 3, 4, 5, 16],
    });
    let run = Run {
        machine,
        recorder: R::new(asked, mode),
        mode,
        capacity: if R::IS_MIXED {
            asked
        } else {
            asked.next_power_of_two()
        },
        largest: (0..256)
            .map(|salt| R::size(record(0, 0, 0, salt)))
            .max()
            .unwrap(),
        buffers: RefCell::new((0..machine.cpus).map(|_| Buffer::default()).collect()),
        reading: Cell::new(false),
    };
    assert_eq!(run.recorder.capacity(), run.capacity);
    NOW.set(1);
    while !machine.dice.is_spent() {
        machine.wander();
        run.operation();
    }
    for cpu in 0..machine.cpus {
        run.recorder
            .drain(cpu, usize::MAX, |event| run.check_event(event));
        let buffer = &run.buffers.borrow()[cpu];
        assert_eq!(buffer.delivered + buffer.lost, buffer.attempts.len());
        assert!(mode != Mode::DropNewest || buffer.lost == buffer.refused);
        assert!(
            !machine.is_calm() || buffer.queued.is_empty(),
            "a needless loss"
        );
    }
}

fn run_either<F: Granular, L: Log>(machine: &Machine) {
    match machine.dice.rarely(2) {
        true => run::<Mixed<L, LONGEST>>(machine),
        false => run::<F>(machine),
    }
}

/// Runs the input on the Rust and on the C.
pub fn play(bytes: &[u8]) {
    machine::compare(
        bytes,
        Cpu::Held,
        run_either::<RustRecorder<_, Stepped>, RustLog<Stepped>>,
        run_either::<CRecorder<_, Stepped>, CLog<Stepped>>,
    );
}

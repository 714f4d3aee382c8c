//! Recorders in each mode, of one size and of mixed lengths. Every context numbers its records,
//! and any thread drains.

use std::convert::Infallible;
use std::sync::Mutex;

use kslots::recorder::{Builder, Event, Mode, Recorder};

use crate::{Context, Count, sum};

/// The writer, its number for the record, and a hash of both.
type Record = [u64; 3];

fn record(writer: u64, number: u64) -> Record {
    [
        writer,
        number,
        fastrand::Rng::with_seed(number << 20 | writer).u64(..),
    ]
}

/// The longest payload, which is far past a granule and a cache line.
const LONGEST: usize = if cfg!(miri) { 40 } else { 1024 };

static NOISE: [u8; 2 * LONGEST] = {
    let (mut bytes, mut at) = ([0; 2 * LONGEST], 0);
    while at < bytes.len() {
        bytes[at] = (at * at / 7 + at) as u8;
        at += 1;
    }
    bytes
};

/// What follows the record with this hash, where lengths are mixed. Most are short.
fn payload(hash: u64) -> &'static [u8] {
    let [start, len, shift] = [0, 16, 32].map(|bit| usize::from((hash >> bit) as u16));
    &NOISE[start % LONGEST..][..(len % (LONGEST + 1)) >> (shift % 6)]
}

#[derive(Default)]
pub struct Tally {
    /// On each recorder.
    attempts: Count,
    /// The sum of the hashes that each dropping one took.
    taken: [Count; 2],
}

impl Tally {
    pub fn operations(&self) -> u64 {
        4 * self.attempts.get()
    }
}

#[derive(Default)]
struct Read {
    /// By buffer, then by writer: the last record's number.
    latest: Vec<Vec<u64>>,
    delivered: u64,
    lost: u64,
    hashes: u64,
}

impl Read {
    fn count(&mut self, cpu: usize, got @ [writer, number, hash]: Record) {
        assert_eq!(got, record(writer, number), "a torn record");
        let latest = std::mem::replace(&mut self.latest[cpu][writer as usize], number);
        assert!(latest < number, "a record is repeated or out of order");
        self.delivered += 1;
        self.hashes = self.hashes.wrapping_add(hash);
    }

    fn drain(&mut self, recorder: &Recorder<Record>) {
        for event in recorder.drain() {
            match event {
                Event::Lost { count, .. } => self.lost += count,
                Event::Record { cpu, record } => self.count(cpu, record),
            }
        }
    }

    fn drain_mixed(&mut self, recorder: &Recorder<[u8]>) {
        let Ok(()) = recorder.try_visit(|event| {
            match event {
                Event::Lost { count, .. } => self.lost += count,
                Event::Record { cpu, record } => {
                    let (header, rest) = record.split_at(size_of::<Record>());
                    let header: Record = *bytemuck::from_bytes(header);
                    self.count(cpu, header);
                    assert_eq!(rest, payload(header[2]), "a torn payload");
                }
            }
            Ok::<(), Infallible>(())
        });
    }
}

/// The recorders of one mode, and what has been read from each.
struct Pair {
    fixed: Recorder<Record>,
    mixed: Recorder<[u8]>,
    read: Mutex<[Read; 2]>,
}

impl Pair {
    /// The hash for each that took the record, or 0.
    fn write(&self, record @ [.., hash]: Record) -> [u64; 2] {
        let fixed = self.fixed.try_write(record).is_ok();
        let mixed = self.mixed.try_write_parts(record, payload(hash)).is_ok();
        [fixed, mixed].map(|is_taken| u64::from(is_taken) * hash)
    }
}

/// The first drops the newest, and the second overwrites.
pub struct Soak([Pair; 2]);

impl Soak {
    pub fn new(writers: usize) -> Self {
        let records = crate::ROUNDS_PER_PASS as usize;
        Self([Mode::DropNewest, Mode::OverwriteOldest].map(|mode| {
            let builder = || Builder::new().mode(mode);
            let fixed = builder().build(records).unwrap();
            let read = [(); 2].map(|()| Read {
                latest: vec![vec![0; writers]; fixed.cpus()],
                ..Read::default()
            });
            Pair {
                fixed,
                mixed: builder().build_bytes(200 * records).unwrap(),
                read: Mutex::new(read),
            }
        }))
    }

    pub fn write(&self, context: &Context) {
        let Tally { attempts, taken } = &context.recorder;
        attempts.add(1);
        let record = record(context.id as u64, attempts.get());
        for (sum, hash) in taken.iter().zip(self.0[0].write(record)) {
            sum.add(hash);
        }
        self.0[1].write(record);
    }

    pub fn drain(&self) {
        for pair in &self.0 {
            if let Ok(mut read) = pair.read.try_lock() {
                read[0].drain(&pair.fixed);
                read[1].drain_mixed(&pair.mixed);
            }
        }
    }

    pub fn audit(self, contexts: &[Context]) -> String {
        self.drain();
        let reads = self.0.map(|pair| pair.read.into_inner().unwrap());
        let attempts = sum(contexts, |context| context.recorder.attempts.get());
        let (mut delivered, mut lost) = (0, 0);
        for read in reads.as_flattened() {
            assert_eq!(read.delivered + read.lost, attempts);
            (delivered, lost) = (delivered + read.delivered, lost + read.lost);
        }
        for (kind, read) in reads[0].iter().enumerate() {
            let taken = sum(contexts, |context| context.recorder.taken[kind].get());
            assert_eq!(read.hashes, taken);
        }
        format!("{delivered} records delivered once and whole, and {lost} counted as overflow")
    }
}

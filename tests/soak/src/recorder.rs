//! A recorder in each mode. Every context numbers its records, and any thread drains.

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

#[derive(Default)]
pub struct Tally {
    /// On each recorder.
    attempts: Count,
    /// The sum of the hashes that the dropping one took.
    taken: Count,
}

impl Tally {
    pub fn operations(&self) -> u64 {
        2 * self.attempts.get()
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
    fn drain(&mut self, recorder: &Recorder<Record>) {
        for event in recorder.drain() {
            match event {
                Event::Lost { count, .. } => self.lost += count,
                Event::Record {
                    cpu,
                    record: got @ [writer, number, hash],
                } => {
                    assert_eq!(got, record(writer, number), "a torn record");
                    let latest = std::mem::replace(&mut self.latest[cpu][writer as usize], number);
                    assert!(latest < number, "a record is repeated or out of order");
                    self.delivered += 1;
                    self.hashes = self.hashes.wrapping_add(hash);
                }
            }
        }
    }
}

/// The first drops the newest, and the second overwrites.
pub struct Soak([(Recorder<Record>, Mutex<Read>); 2]);

impl Soak {
    pub fn new(writers: usize) -> Self {
        Self([Mode::DropNewest, Mode::OverwriteOldest].map(|mode| {
            let recorder = Builder::new()
                .mode(mode)
                .build(crate::ROUNDS_PER_PASS as usize)
                .unwrap();
            let latest = vec![vec![0; writers]; recorder.cpus()];
            (
                recorder,
                Mutex::new(Read {
                    latest,
                    ..Read::default()
                }),
            )
        }))
    }

    pub fn write(&self, context: &Context) {
        let Tally { attempts, taken } = &context.recorder;
        attempts.add(1);
        let record = record(context.id as u64, attempts.get());
        taken.add(self.0[0].0.try_write(record).map_or(0, |()| record[2]));
        _ = self.0[1].0.try_write(record);
    }

    pub fn drain(&self) {
        for (recorder, read) in &self.0 {
            if let Ok(mut read) = read.try_lock() {
                read.drain(recorder);
            }
        }
    }

    pub fn audit(self, contexts: &[Context]) -> String {
        self.drain();
        let [first, second] = self.0.map(|(_, read)| read.into_inner().unwrap());
        let attempts = sum(contexts, |context| context.recorder.attempts.get());
        assert_eq!(
            [&first, &second].map(|read| read.delivered + read.lost),
            [attempts; 2]
        );
        assert_eq!(
            first.hashes,
            sum(contexts, |context| context.recorder.taken.get())
        );
        let (delivered, lost) = (first.delivered + second.delivered, first.lost + second.lost);
        format!("{delivered} records delivered once and whole, and {lost} counted as overflow")
    }
}

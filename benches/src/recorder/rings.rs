//! The contenders, behind one interface.

use std::hint::black_box;
use std::iter;
use std::sync::Arc;

use crossbeam_queue::ArrayQueue;
use crossbeam_utils::CachePadded;
use kslots::recorder::{Builder, Event, Mode, Recorder};
use rtrb::{Consumer, Producer, RingBuffer};

use super::locked::LockedRing;
use crate::harness::OURS;

/// What is recorded: 16 bytes, with no time.
pub type Record = [u64; 2];

/// Something that carries records from writers to readers.
pub trait Ring: 'static {
    /// Its name in the tables.
    const NAME: &'static str;
    /// One thread's end to write to.
    type Writer: Send;
    /// One thread's end to read from.
    type Reader: Send;

    /// A pair of ends for each writer, with room for `capacity` records of each.
    fn lanes(writers: usize, capacity: usize) -> Vec<(Self::Writer, Self::Reader)>;
    /// False if the record was dropped.
    fn write(writer: &mut Self::Writer, record: Record) -> bool;
    /// Takes what the lane's writer, on `cpu`, wrote; from a shared ring, up to `most` records.
    fn drain(reader: &mut Self::Reader, cpu: usize, most: usize, each: impl FnMut(Record));

    /// Writes a batch. A ring in C has its own loop.
    #[inline(never)]
    fn fill(writer: &mut Self::Writer, batch: usize) {
        for serial in 0..batch as u64 {
            Self::write(writer, [serial, !serial]);
        }
    }

    /// Drains, and returns how many records it got, having looked at both words of each.
    #[inline(never)]
    fn count(reader: &mut Self::Reader, cpu: usize, most: usize) -> u64 {
        let mut whole = 0;
        Self::drain(reader, cpu, most, |[a, b]| whole += u64::from(a == !b));
        black_box(whole)
    }
}

type Shared<T> = Arc<CachePadded<T>>;

fn shared<T>(writers: usize, ring: T) -> Vec<(Shared<T>, Shared<T>)> {
    let ring = Arc::new(CachePadded::new(ring));
    vec![(ring.clone(), ring); writers]
}

/// Our recorder. One that is `LOCKED` writes as it does on a system with no rseq.
pub enum Kslots<const OVERWRITE: bool = false, const LOCKED: bool = false> {}

impl<const OVERWRITE: bool, const LOCKED: bool> Ring for Kslots<OVERWRITE, LOCKED> {
    const NAME: &'static str = match (OVERWRITE, LOCKED) {
        (false, false) => OURS,
        (false, true) => "kslots, locked",
        (true, _) => "kslots, overwriting",
    };
    type Writer = Shared<Recorder<Record>>;
    type Reader = Self::Writer;

    fn lanes(writers: usize, capacity: usize) -> Vec<(Self::Writer, Self::Reader)> {
        let mode = match OVERWRITE {
            true => Mode::OverwriteOldest,
            false => Mode::DropNewest,
        };
        let recorder = Builder::new()
            .mode(mode)
            .reserve_words(!LOCKED)
            .build(capacity);
        shared(writers, recorder.expect("the recorder fits in memory"))
    }

    #[inline(always)]
    fn write(recorder: &mut Self::Writer, record: Record) -> bool {
        recorder.try_write(record).is_ok()
    }

    #[inline(always)]
    fn drain(recorder: &mut Self::Reader, cpu: usize, _: usize, each: impl FnMut(Record)) {
        let records = recorder.drain_on(cpu).filter_map(Event::record);
        records.for_each(each);
    }
}

/// crossbeam's bounded queue, shared by all.
pub enum Queue {}

impl Ring for Queue {
    const NAME: &'static str = "ArrayQueue";
    type Writer = Shared<ArrayQueue<Record>>;
    type Reader = Self::Writer;

    fn lanes(writers: usize, capacity: usize) -> Vec<(Self::Writer, Self::Reader)> {
        shared(writers, ArrayQueue::new(writers * capacity))
    }

    #[inline(always)]
    fn write(queue: &mut Self::Writer, record: Record) -> bool {
        queue.push(record).is_ok()
    }

    #[inline(always)]
    fn drain(queue: &mut Self::Reader, _: usize, most: usize, each: impl FnMut(Record)) {
        iter::from_fn(|| queue.pop()).take(most).for_each(each);
    }
}

/// A ring under one lock, shared by all.
pub enum Locked {}

impl Ring for Locked {
    const NAME: &'static str = "locked ring";
    type Writer = Shared<LockedRing<Record>>;
    type Reader = Self::Writer;

    fn lanes(writers: usize, capacity: usize) -> Vec<(Self::Writer, Self::Reader)> {
        shared(writers, LockedRing::new(writers * capacity))
    }

    #[inline(always)]
    fn write(ring: &mut Self::Writer, record: Record) -> bool {
        ring.write(record)
    }

    #[inline(always)]
    fn drain(ring: &mut Self::Reader, _: usize, most: usize, each: impl FnMut(Record)) {
        ring.drain(most, each);
    }
}

/// An `rtrb` ring for each writer: the limit for a writer that is alone and cannot nest.
pub enum Rtrb {}

impl Ring for Rtrb {
    const NAME: &'static str = "rtrb";
    type Writer = Producer<Record>;
    type Reader = Consumer<Record>;

    fn lanes(writers: usize, capacity: usize) -> Vec<(Self::Writer, Self::Reader)> {
        (0..writers).map(|_| RingBuffer::new(capacity)).collect()
    }

    #[inline(always)]
    fn write(producer: &mut Self::Writer, record: Record) -> bool {
        producer.push(record).is_ok()
    }

    #[inline(always)]
    fn drain(consumer: &mut Self::Reader, _: usize, _: usize, each: impl FnMut(Record)) {
        let chunk = consumer.read_chunk(consumer.slots());
        chunk.into_iter().flatten().for_each(each);
    }
}

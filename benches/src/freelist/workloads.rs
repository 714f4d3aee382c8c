//! What the threads do with a pool. Each writes to every object that it gets.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use std::{array, iter, mem};

use crossbeam_utils::CachePadded;
use rtrb::{Consumer, Producer, RingBuffer};

use super::pool::Pool;
use crate::harness::{Runner, cpu_count, on_first_cpu, spin_until, timed};

/// The most objects on their way from one thread to another.
pub(super) const IN_FLIGHT: usize = 256;
/// The objects in a batch. It divides `IN_FLIGHT`.
pub(super) const BATCH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    GetAndPut,
    Hold4,
    Hold64,
    /// Threads work in pairs: one gets, and sends the object through a ring to the other.
    PutElsewhere,
    /// The same, [`BATCH`] objects at a time.
    PutElsewhereInBatches,
    /// Get and put, after the first thread's CPU has had every object and put it back.
    StartOnOneCpu,
    /// Get and put, with only one object left for each thread.
    NearlyEmpty,
    /// A get that fails.
    Empty,
    /// Two threads take turns, each of this many gets and puts.
    Swing(u64),
}

#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub(super) pattern: Pattern,
    pub(super) threads: usize,
    pub(super) capacity: usize,
    pub(super) cpus: usize,
}

impl Workload {
    pub(super) fn suits<P: Pool>(self) -> bool {
        let runs_dry = matches!(
            self.pattern,
            Pattern::NearlyEmpty | Pattern::Empty | Pattern::Swing(_)
        );
        (P::BOUNDED || !runs_dry) && (!P::NEEDS_A_CPU_EACH || self.threads <= cpu_count())
    }

    pub(super) fn runner<P: Pool>(self) -> Runner {
        let pool = Box::new(CachePadded::new(P::new(self.capacity, self.cpus)));
        match self.pattern {
            Pattern::NearlyEmpty => self.retire_all_but::<P>(&pool, self.threads),
            Pattern::Empty => self.retire_all_but::<P>(&pool, 0),
            _ => {}
        }
        Box::new(move |count| {
            let (pool, threads): (&P, _) = (&pool, self.threads);
            match self.pattern {
                Pattern::GetAndPut | Pattern::NearlyEmpty => get_and_put(pool, threads, count),
                Pattern::StartOnOneCpu => {
                    // Before each slice, or the warm-up alone would pay for spreading them.
                    on_first_cpu(|| {
                        let all = Vec::from_iter((0..self.capacity).map(|_| get(pool, 0)));
                        all.into_iter().for_each(|held| pool.put(held));
                    });
                    get_and_put(pool, threads, count)
                }
                Pattern::Hold4 => hold::<P, 4>(pool, threads, count),
                Pattern::Hold64 => hold::<P, 64>(pool, threads, count),
                Pattern::PutElsewhere => put_elsewhere(pool, threads, count),
                Pattern::PutElsewhereInBatches => put_batches_elsewhere(pool, threads, count),
                Pattern::Empty => poll(pool, threads, count),
                Pattern::Swing(gets) => swing(pool, gets, count),
            }
        })
    }

    /// Get and put with a pool for each thread: the same instructions, and nothing to share.
    pub(super) fn unshared<P: Pool>(self) -> impl FnMut(u64) -> Duration {
        let pool = |_| CachePadded::new(P::new(self.capacity, self.cpus));
        let pools: Vec<_> = (0..self.threads).map(pool).collect();
        move |count| timed(&pools, |pool| move || get_and_put_loop::<P>(pool, count))
    }

    /// Leaves the objects that the first thread would come to last, which is the worst case.
    fn retire_all_but<P: Pool>(self, pool: &P, left: usize) {
        on_first_cpu(|| {
            let mut all: Vec<_> = iter::from_fn(|| pool.get(|_| ())).collect();
            assert_eq!(all.len(), self.capacity);
            let last = all.split_off(self.capacity - left);
            all.into_iter().for_each(P::retire);
            last.into_iter().for_each(|held| pool.put(held));
        });
    }
}

/// Tries again on failure, because some peers report a false empty.
#[inline(always)]
fn get<P: Pool>(pool: &P, stamp: u64) -> P::Held<'_> {
    loop {
        if let Some(held) = pool.get(|object| *object = stamp) {
            return held;
        }
    }
}

/// Times `job` on a thread for each input, once those threads are warm.
fn timed_warm<P: Pool, I: Send>(
    pool: &P,
    inputs: impl IntoIterator<Item = I>,
    job: impl Fn(I) + Sync,
) -> Duration {
    timed(inputs, |input| {
        pool.warm_thread();
        || job(input)
    })
}

/// The time for `count` operations, given one for whole rounds of `size`.
pub(super) fn in_rounds(count: u64, size: u64, time: impl FnOnce(u64) -> Duration) -> Duration {
    let rounds = count.div_ceil(size);
    time(rounds).mul_f64(count as f64 / (rounds * size) as f64)
}

fn get_and_put<P: Pool>(pool: &P, threads: usize, count: u64) -> Duration {
    timed_warm(pool, 0..threads, |_| get_and_put_loop(pool, count))
}

/// The loops are not inlined, so that each has a name in a profile.
#[inline(never)]
fn get_and_put_loop<P: Pool>(pool: &P, count: u64) {
    for stamp in 0..count {
        pool.put(get(pool, stamp));
    }
}

fn hold<P: Pool, const HELD: usize>(pool: &P, threads: usize, count: u64) -> Duration {
    in_rounds(count, HELD as u64, |rounds| {
        timed_warm(pool, 0..threads, |_| hold_loop::<P, HELD>(pool, rounds))
    })
}

/// Puts back in reverse, as nested calls return.
#[inline(never)]
fn hold_loop<P: Pool, const HELD: usize>(pool: &P, rounds: u64) {
    let mut held: [_; HELD] = array::from_fn(|_| None);
    for stamp in 0..rounds {
        for place in &mut held {
            // The place is vacant; an assignment would test that, for the guard types alone.
            mem::forget(place.replace(get(pool, stamp)));
        }
        for object in held.iter_mut().rev().filter_map(Option::take) {
            pool.put(object);
        }
    }
}

fn poll<P: Pool>(pool: &P, threads: usize, count: u64) -> Duration {
    timed(0..threads, |_| move || poll_loop(pool, count))
}

#[inline(never)]
fn poll_loop<P: Pool>(pool: &P, count: u64) {
    for _ in 0..count {
        assert!(black_box(pool).get(|_| ()).is_none());
    }
}

/// The pool has one object, so each turn begins by taking it from the other CPU. Only the turns
/// are timed: passing the turn would add the same to every contender, and so flatter a ratio.
fn swing<P: Pool>(pool: &P, gets: u64, count: u64) -> Duration {
    in_rounds(count, 2 * gets, |rounds| {
        let (turn, ns) = (CachePadded::new(AtomicU64::new(0)), AtomicU64::new(0));
        timed_warm(pool, 0..2, |thread| {
            let mut spent = Duration::ZERO;
            for own in (thread..2 * rounds).step_by(2) {
                spin_until(|| turn.load(Acquire) == own);
                let start = Instant::now();
                get_and_put_loop(pool, gets);
                spent += start.elapsed();
                turn.store(own + 1, Release);
            }
            ns.fetch_add(spent.as_nanos() as u64, Relaxed);
        });
        Duration::from_nanos(ns.into_inner())
    })
}

enum End<T> {
    Getter(Producer<T>),
    Putter(Consumer<T>),
}

fn pairs<T>(threads: usize) -> impl Iterator<Item = End<T>> {
    (0..threads / 2).flat_map(|_| {
        let (producer, consumer) = RingBuffer::new(IN_FLIGHT);
        [End::Getter(producer), End::Putter(consumer)]
    })
}

fn put_elsewhere<P: Pool>(pool: &P, threads: usize, count: u64) -> Duration {
    timed_warm(pool, pairs(threads), |end| match end {
        End::Getter(ring) => getter_loop(pool, ring, count),
        End::Putter(ring) => putter_loop(pool, ring, count),
    })
}

#[inline(never)]
fn getter_loop<'a, P: Pool>(pool: &'a P, mut ring: Producer<P::Held<'a>>, count: u64) {
    for stamp in 0..count {
        spin_until(|| !ring.is_full() || ring.is_abandoned());
        assert!(ring.push(get(pool, stamp)).is_ok(), "the putter has failed");
    }
}

#[inline(never)]
fn putter_loop<'a, P: Pool>(pool: &'a P, mut ring: Consumer<P::Held<'a>>, count: u64) {
    for _ in 0..count {
        spin_until(|| !ring.is_empty() || ring.is_abandoned());
        pool.put(ring.pop().expect("the getter sends every object"));
    }
}

fn put_batches_elsewhere<P: Pool>(pool: &P, threads: usize, count: u64) -> Duration {
    in_rounds(count, BATCH as u64, |rounds| {
        timed_warm(pool, pairs(threads), |end| match end {
            End::Getter(ring) => batch_getter_loop(pool, ring, rounds),
            End::Putter(ring) => batch_putter_loop(pool, ring, rounds),
        })
    })
}

#[inline(never)]
fn batch_getter_loop<'a, P: Pool>(pool: &'a P, mut ring: Producer<P::Held<'a>>, rounds: u64) {
    let mut batch: [_; BATCH] = array::from_fn(|_| None);
    for stamp in 0..rounds {
        spin_until(|| ring.write_chunk_uninit(BATCH).is_ok() || ring.is_abandoned());
        let mut got = 0;
        while got < BATCH {
            got += pool.get_batch(stamp, &mut batch[got..]);
        }
        let room = ring.write_chunk_uninit(BATCH).expect("the putter keeps up");
        room.fill_from_iter(batch.iter_mut().map_while(Option::take));
    }
}

#[inline(never)]
fn batch_putter_loop<'a, P: Pool>(pool: &'a P, mut ring: Consumer<P::Held<'a>>, rounds: u64) {
    for _ in 0..rounds {
        spin_until(|| ring.read_chunk(BATCH).is_ok() || ring.is_abandoned());
        let batch = ring
            .read_chunk(BATCH)
            .expect("the getter sends every batch");
        pool.put_batch(batch.into_iter());
    }
}

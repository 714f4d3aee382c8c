//! What the threads do with a pool. Each writes to every object that it gets.

use std::hint::black_box;
use std::time::Duration;
use std::{array, iter, mem};

use crossbeam_utils::CachePadded;
use rtrb::{Consumer, Producer, RingBuffer};

use super::pools::Pool;
use crate::harness::{Runner, on_first_cpu, spin_until, timed};

/// The most objects on their way from one thread to another.
pub(super) const IN_FLIGHT: usize = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pattern {
    GetAndPut,
    Hold4,
    Hold64,
    /// Threads work in pairs: one gets, and sends the object through a ring to the other.
    PutElsewhere,
    /// Get and put, with only one object left for each thread.
    NearlyEmpty,
    /// A get that fails.
    Empty,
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
        P::BOUNDED || !matches!(self.pattern, Pattern::NearlyEmpty | Pattern::Empty)
    }

    pub(super) fn runner<P: Pool>(self) -> Runner {
        let pool = Box::new(CachePadded::new(P::new(self.capacity, self.cpus)));
        match self.pattern {
            Pattern::NearlyEmpty => self.leave::<P>(&pool, self.threads),
            Pattern::Empty => self.leave::<P>(&pool, 0),
            _ => {}
        }
        let run: fn(&P, usize, u64) -> Duration = match self.pattern {
            Pattern::GetAndPut | Pattern::NearlyEmpty => get_and_put,
            Pattern::Hold4 => hold::<P, 4>,
            Pattern::Hold64 => hold::<P, 64>,
            Pattern::PutElsewhere => put_elsewhere,
            Pattern::Empty => poll,
        };
        Box::new(move |count| run(&pool, self.threads, count))
    }

    /// Get and put with a pool for each thread: the same instructions, and nothing to share.
    pub(super) fn unshared<P: Pool>(self) -> impl FnMut(u64) -> Duration {
        let pool = |_| CachePadded::new(P::new(self.capacity, self.cpus));
        let pools: Vec<_> = (0..self.threads).map(pool).collect();
        move |count| timed(&pools, |pool| move || get_and_put_loop::<P>(pool, count))
    }

    /// Leaves the objects that the first thread would come to last, which is the worst case.
    fn leave<P: Pool>(self, pool: &P, left: usize) {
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

fn get_and_put<P: Pool>(pool: &P, threads: usize, count: u64) -> Duration {
    timed(0..threads, |_| move || get_and_put_loop(pool, count))
}

/// The loops are not inlined, so that each has a name in a profile.
#[inline(never)]
fn get_and_put_loop<P: Pool>(pool: &P, count: u64) {
    for stamp in 0..count {
        pool.put(get(pool, stamp));
    }
}

fn hold<P: Pool, const HELD: usize>(pool: &P, threads: usize, count: u64) -> Duration {
    let rounds = count.div_ceil(HELD as u64);
    let took = timed(0..threads, |_| move || hold_loop::<P, HELD>(pool, rounds));
    took.mul_f64(count as f64 / (rounds * HELD as u64) as f64)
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

enum End<T> {
    Getter(Producer<T>),
    Putter(Consumer<T>),
}

fn put_elsewhere<P: Pool>(pool: &P, threads: usize, count: u64) -> Duration {
    let pair = |_| {
        let (producer, consumer) = RingBuffer::new(IN_FLIGHT);
        [End::Getter(producer), End::Putter(consumer)]
    };
    timed((0..threads / 2).flat_map(pair), |end| {
        move || match end {
            End::Getter(ring) => getter_loop(pool, ring, count),
            End::Putter(ring) => putter_loop(pool, ring, count),
        }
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

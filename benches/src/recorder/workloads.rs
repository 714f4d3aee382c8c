//! Filling and draining by turns, with only one of the two timed.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

use super::rings::Ring;
use crate::harness::{spin_until, timed};

/// Some drains take a hundredth of the time of the untimed fill before them, so a timing of more
/// records than this is worked out from this many.
const MOST_DRAINED: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Fill,
    Drain,
}

#[derive(Clone, Copy)]
pub(super) struct Workload {
    pub(super) timed: Phase,
    pub(super) writers: usize,
    /// How many records each writer writes in a turn, and has room for.
    pub(super) batch: usize,
    /// Whether each writer has a thread to drain for it, or drains for itself.
    pub(super) elsewhere: bool,
}

/// One thread's part.
struct Ends<'a, R: Ring> {
    writer: Option<&'a mut R::Writer>,
    reader: Option<&'a mut R::Reader>,
    writer_cpu: &'a AtomicUsize,
}

/// What the threads of one timing share.
#[derive(Default)]
struct Turns {
    arrivals: CachePadded<AtomicU64>,
    delivered: AtomicU64,
    slowest_ns: AtomicU64,
}

impl Workload {
    pub(super) fn threads(self) -> usize {
        self.writers * (1 + usize::from(self.elsewhere))
    }

    /// The time is the slowest thread's, for each record that was delivered.
    pub(super) fn runner<R: Ring>(self) -> impl FnMut(u64) -> Duration {
        let lane = |(writer, reader)| {
            let cpu = AtomicUsize::new(0);
            (CachePadded::new(writer), CachePadded::new(reader), cpu)
        };
        let lanes = R::lanes(self.writers, self.batch).into_iter();
        let mut lanes: Vec<_> = lanes.map(lane).collect();
        let mut run = move |count: u64| {
            let mut parts = Vec::new();
            for (writer, reader, writer_cpu) in &mut lanes {
                let ends = |writer, reader| Ends::<R> {
                    writer,
                    reader,
                    writer_cpu,
                };
                match self.elsewhere {
                    true => parts.extend([ends(Some(writer), None), ends(None, Some(reader))]),
                    false => parts.push(ends(Some(writer), Some(reader))),
                }
            }
            let turns = &Turns::default();
            let records = match self.timed {
                Phase::Fill => count,
                Phase::Drain => count.min(MOST_DRAINED),
            };
            let rounds = records.div_ceil(self.batch as u64).max(1);
            timed(parts, |ends| move || self.take_turns(ends, turns, rounds));
            let each = turns.delivered.load(Relaxed) as f64 / self.writers as f64;
            Duration::from_nanos(turns.slowest_ns.load(Relaxed)).mul_f64(count as f64 / each)
        };
        // So that no page is first touched in a timed turn.
        run(1);
        run
    }

    fn take_turns<R: Ring>(self, mut ends: Ends<'_, R>, turns: &Turns, rounds: u64) {
        let (mut spent, mut delivered, mut all_here) = (Duration::ZERO, 0, 0);
        if ends.writer.is_some() {
            ends.writer_cpu.store(Native::cpu(), Relaxed);
        }
        for phase in (0..rounds).flat_map(|_| [Phase::Fill, Phase::Drain]) {
            all_here += self.threads() as u64;
            turns.arrivals.fetch_add(1, AcqRel);
            spin_until(|| turns.arrivals.load(Acquire) >= all_here);
            let (cpu, start) = (ends.writer_cpu.load(Relaxed), Instant::now());
            match (phase, &mut ends.writer, &mut ends.reader) {
                (Phase::Fill, Some(writer), _) => R::fill(writer, self.batch),
                (Phase::Drain, _, Some(reader)) => delivered += R::count(reader, cpu, self.batch),
                _ => continue,
            }
            if phase == self.timed {
                spent += start.elapsed();
            }
        }
        turns.delivered.fetch_add(delivered, Relaxed);
        turns.slowest_ns.fetch_max(spent.as_nanos() as u64, Relaxed);
    }
}

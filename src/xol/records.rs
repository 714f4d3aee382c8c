//! All the slots, as a ring: the search for a free one, and the proof that there is none.

use core::ops::Range;
use core::sync::atomic::Ordering::Acquire;

use crossbeam_utils::CachePadded;

use super::key::SHORT;
use super::record::{Held, Record};
use crate::Error;
use crate::platform::{Block, PerCpu, Platform};

/// The slots that `cpu` starts with. They are neighbours, so that CPUs seldom write to one page of
/// code. A CPU with none gets an empty range, which says where its searches start.
pub(super) fn share(cpu: usize, cpus: usize, slots: usize) -> Range<usize> {
    let (each, over) = (slots / cpus, slots % cpus);
    let first = match each {
        0 => cpu % slots,
        _ => cpu * each + cpu.min(over),
    };
    first..first + each + usize::from(cpu < over)
}

pub(super) struct Records<P: Platform> {
    /// In one part, in the order of the slots' addresses.
    all: PerCpu<(), CachePadded<Record<P>>, P>,
    /// What the records' copies point into.
    _copies: Block<P>,
}

impl<P: Platform> Records<P> {
    /// For `slots` slots from `address` on, all free.
    pub(super) fn new(
        address: usize,
        slot_size: usize,
        slots: usize,
        cpus: usize,
    ) -> Result<Self, Error> {
        let line = align_of::<CachePadded<u8>>();
        let pitch = match slot_size > SHORT {
            true => slot_size.next_multiple_of(line),
            false => 0,
        };
        let copies = Block::new(pitch.checked_mul(slots).ok_or(Error::SizeOverflow)?, line)?;
        let mut cpu = 0;
        let record = |_, number: usize| {
            cpu += usize::from(number == share(cpu, cpus, slots).end);
            // SAFETY: the block has room at this offset for each slot, and is dropped with the records.
            CachePadded::new(unsafe {
                let copy = copies.start().add(number * pitch);
                Record::new(number, cpu, address + number * slot_size, copy)
            })
        };
        Ok(Self {
            all: PerCpu::new(1, slots, |_| (), record)?,
            _copies: copies,
        })
    }

    #[inline(always)]
    fn all(&self) -> &[CachePadded<Record<P>>] {
        &self.all.for_cpu(0).items
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.all().len()
    }

    #[inline(always)]
    pub(super) fn get(&self, number: usize) -> Option<&Record<P>> {
        self.all().get(number).map(|record| &**record)
    }

    /// Once round the ring, from `start`.
    #[inline(always)]
    pub(super) fn ring(&self, start: usize) -> impl Iterator<Item = &Record<P>> {
        let (before, after) = self.all().split_at(start.min(self.len()));
        after.iter().chain(before).map(|record| &**record)
    }

    /// Takes the first free slot from `start` on, or proves that all were held at once.
    ///
    /// One pass cannot prove that: a slot may come free behind it as the one ahead is taken. But
    /// turns only rise, so two passes with equal sums saw no change between them.
    #[inline]
    pub(super) fn take_any(&self, start: usize) -> Option<Held<'_, P>> {
        let mut previous = None;
        loop {
            let mut sum = 0u64;
            for record in self.ring(start) {
                let mut turn = record.turn();
                while turn.is_free() {
                    if let Some(held) = record.claim(turn) {
                        if previous.is_some() {
                            P::reached("xol: found by a later pass");
                        }
                        return Some(held);
                    }
                    turn = record.turn();
                }
                sum = sum.wrapping_add(turn.0);
            }
            if previous.replace(sum) == Some(sum) {
                P::reached("xol: full");
                return None;
            }
            // ORDER second-pass: acquires the `claim` of each slot seen held, so that the next pass
            // cannot miss a release that came before one of them. It acquires `freed` for a waiter.
            P::fence(Acquire);
        }
    }

    /// A number that changes when any of the `count` slots from `start` on is used. It is odd if
    /// one is held.
    #[inline]
    pub(super) fn activity(&self, start: usize, count: usize) -> u32 {
        let turns = self.ring(start).take(count).map(|it| it.turn().0 as u32);
        turns.fold(0, |sum, turn| sum.wrapping_add(turn & !1) | turn & 1)
    }
}

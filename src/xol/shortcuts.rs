//! Each CPU's table from a hash to the way in which it last found those bytes.
//!
//! A shortcut spares a hit the choice of a set and the scan of its ways, whose branches no
//! predictor can learn. It is a hint: a wrong one costs that scan.

use core::ptr::NonNull;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::record::{Fields, Record};
use crate::Error;
use crate::freelist::cell::{HomeCell, Ticket};
use crate::platform::{Block, Platform, Word};

/// Four for each way, so that hot instructions seldom share one.
const PER_SET: usize = 32;
const FEWEST: usize = 64;

type Shortcut<P> = Word<P, AtomicPtr<Fields<P>>>;

/// Invariant: each of `cpus` has `pitch` bytes of shortcuts, which lead to records of its own that
/// have a cell and outlive the table. A hash shifted right by `shift` is the index of one.
pub(super) struct Shortcuts<P: Platform> {
    block: Block<P>,
    /// Those that have slots: the first ones.
    cpus: usize,
    pitch: usize,
    shift: u32,
}

impl<P: Platform> Shortcuts<P> {
    /// For `cpus` CPUs of `sets` sets each.
    ///
    /// # Safety
    ///
    /// `first` gives a record of that CPU's that has a cell, and outlives the table.
    pub(super) unsafe fn new(
        cpus: usize,
        sets: usize,
        first: impl Fn(usize) -> NonNull<Fields<P>>,
    ) -> Result<Self, Error> {
        let len = (sets * PER_SET).next_power_of_two().max(FEWEST);
        let pitch = len * size_of::<Shortcut<P>>();
        let block = Block::new(cpus * pitch, align_of::<CachePadded<Shortcut<P>>>())?;
        for index in 0..cpus * len {
            let shortcut = Shortcut::<P>::from_atomic(first(index / len).as_ptr().into());
            // SAFETY: the block is ours alone, with aligned room for these.
            unsafe { block.start().cast().add(index).write(shortcut) };
        }
        Ok(Self {
            block,
            cpus,
            pitch,
            shift: u64::BITS - len.ilog2(),
        })
    }

    #[inline(always)]
    fn of(&self, cpu: usize, hint: u64) -> Option<&Shortcut<P>> {
        if cpu >= self.cpus {
            return None;
        }
        // SAFETY: the invariant.
        unsafe {
            let table = self.block.start().add(cpu * self.pitch).cast();
            Some(table.add((hint >> self.shift) as usize).as_ref())
        }
    }

    /// Takes the way that the shortcut leads to, if that is free and seems to hold the bytes.
    #[inline(always)]
    pub(super) fn take(
        &self,
        cpu: usize,
        hint: u64,
    ) -> Option<(Record<'_, P>, &HomeCell<P>, Ticket)> {
        let found = self.of(cpu, hint)?.load(Relaxed);
        // SAFETY: the invariant. Every record was initialized before the table could be shared.
        let record = unsafe { Record::new(NonNull::new_unchecked(found)) };
        if record.fields().hint.load(Relaxed) != hint {
            return None;
        }
        // SAFETY: the invariant.
        let cell = unsafe { record.fields().cell().unwrap_unchecked() };
        let ticket = cell.take()?;
        P::reached("xol: shortcut");
        Some((record, cell, ticket))
    }

    /// # Safety
    ///
    /// The record is one of `cpu`'s, has a cell, and outlives the table.
    #[inline]
    pub(super) unsafe fn point(&self, cpu: usize, hint: u64, record: Record<'_, P>) {
        if let Some(shortcut) = self.of(cpu, hint) {
            shortcut.store(record.start().as_ptr(), Relaxed);
        }
    }
}

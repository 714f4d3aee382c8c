//! A per-CPU cache: instruction hash to the slot that last held it.
//!
//! A shortcut spares a hit the choice of a set and the scan of its ways, whose branches no
//! predictor can learn. It is a hint: a wrong one costs that scan.

use core::ptr;
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use super::record::Record;
use super::sets::Held;
use crate::Error;
use crate::platform::{PerCpu, Platform, Word};

/// Four for each way, so that hot instructions seldom share one.
const PER_SET: usize = 32;
const FEWEST: usize = 64;

type Shortcut<P> = Word<P, AtomicPtr<Record<P>>>;

/// Invariant: a CPU's shortcuts lead to records of its own, which have a cell and outlive the
/// tables. Any hash shifted right by `shift` is a place in a table.
pub(super) struct Shortcuts<P: Platform> {
    /// For the CPUs that have slots: the first ones.
    tables: PerCpu<(), Shortcut<P>, P>,
    shift: u32,
}

impl<P: Platform> Shortcuts<P> {
    /// For `cpus` CPUs of `sets` sets each.
    ///
    /// # Safety
    ///
    /// `first` gives a record of that CPU's that has a cell, and outlives the tables.
    pub(super) unsafe fn new<'a>(
        cpus: usize,
        sets: usize,
        first: impl Fn(usize) -> &'a Record<P>,
    ) -> Result<Self, Error> {
        let len = (sets * PER_SET).next_power_of_two().max(FEWEST);
        let shortcut = |cpu, _| Word::from_atomic(ptr::from_ref(first(cpu)).cast_mut().into());
        Ok(Self {
            tables: PerCpu::new(cpus, len, |_| (), shortcut)?,
            shift: u64::BITS - len.ilog2(),
        })
    }

    #[inline(always)]
    fn of(&self, cpu: usize, hint: u64) -> Option<&Shortcut<P>> {
        let table = &self.tables.get(cpu)?.items;
        // SAFETY: the shift leaves a place in the table, by the invariant.
        Some(unsafe { table.get_unchecked((hint >> self.shift) as usize) })
    }

    /// Takes the way that the shortcut leads to, if that is free and seems to hold the bytes.
    #[inline(always)]
    pub(super) fn take(&self, cpu: usize, hint: u64) -> Option<Held<'_, P>> {
        // SAFETY: it leads to a live record, which was initialized before the tables were shared.
        let record = unsafe { &*self.of(cpu, hint)?.load(Relaxed) };
        if record.hint.load(Relaxed) != hint {
            return None;
        }
        // SAFETY: by the invariant the record has a cell.
        let loan = unsafe { record.cell().unwrap_unchecked() }.take()?;
        P::reached("xol: shortcut");
        Some((record, loan))
    }

    /// # Safety
    ///
    /// The record is one of `cpu`'s, has a cell, and outlives the tables.
    #[inline]
    pub(super) unsafe fn point(&self, cpu: usize, hint: u64, record: &Record<P>) {
        if let Some(shortcut) = self.of(cpu, hint) {
            shortcut.store(ptr::from_ref(record).cast_mut(), Relaxed);
        }
    }
}

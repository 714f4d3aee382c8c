//! All the sets: where each lies, and the search that goes from one to the next.
//!
//! CPU `c` has the strides from `c * per_cpu` on. A stride's slots are neighbours in memory, so
//! that CPUs seldom write to one line of code.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::record::{Fields, Record};
use super::set::Directory;
use super::shortcuts::Shortcuts;
use crate::freelist::geometry::Geometry;
use crate::freelist::layout::lay_out;
use crate::freelist::stride::{Loan, PackedLoan, Stride};
use crate::freelist::strides::Strides;
use crate::platform::{Block, Platform, Word};
use crate::{Error, MAX_CPUS};

/// Invariant: each stride has a `Directory` in its annex, and a `Record` for each slot.
pub(super) struct Sets<P: Platform> {
    block: Block<P>,
    geometry: Geometry,
    /// The bytes from one record to the next.
    pitch: usize,
    per_cpu: usize,
    pub(super) cpus: usize,
}

impl<P: Platform> Sets<P> {
    /// For `slots` slots from `address` on, all free.
    pub(super) fn new(
        address: usize,
        slot_size: usize,
        slots: usize,
        cpus: usize,
    ) -> Result<Self, Error> {
        // Past the most strides, the slots that have no way lie on their stride's stack.
        let per_cpu = slots.div_ceil(P::XOL_WAYS * cpus).min(MAX_CPUS / cpus);
        let record = Fields::<P>::layout(slot_size).ok_or(Error::SizeOverflow)?;
        const { assert!(size_of::<Directory<P>>().is_multiple_of(align_of::<Fields<P>>())) };
        let (block, geometry) = lay_out(slots, cpus * per_cpu, size_of::<Directory<P>>(), record)?;
        let sets = Self {
            block,
            geometry,
            pitch: record.size(),
            per_cpu,
            cpus,
        };
        let mut number = 0;
        for index in 0..geometry.cpus {
            let stride = sets.strides().of(index);
            let count = slots / geometry.cpus + usize::from(index < slots % geometry.cpus);
            // SAFETY: the block is ours alone, with aligned room for these. The stride has `count`
            // slots, which count as out until they are put.
            unsafe {
                sets.directory_at(stride)
                    .write(Directory::new(index / per_cpu, count));
                for slot in 0..count {
                    sets.record_at(stride, slot).write(Fields::new(
                        stride,
                        slot,
                        address + number * slot_size,
                    ));
                    stride.loan_of(slot).put();
                    number += 1;
                }
            }
        }
        Ok(sets)
    }

    /// # Safety
    ///
    /// They are not used once this is dropped.
    pub(super) unsafe fn shortcuts(&self) -> Result<Shortcuts<P>, Error> {
        let cpus = self.geometry.stocked().div_ceil(self.per_cpu);
        // SAFETY: these CPUs' first strides have a slot, and a stride's first slot has a cell.
        unsafe {
            Shortcuts::new(cpus, self.per_cpu, |cpu| {
                self.record_at(self.strides().of(cpu * self.per_cpu), 0)
            })
        }
    }

    #[inline(always)]
    pub(super) fn strides(&self) -> Strides<'_, P> {
        // SAFETY: `lay_out` made the block and the geometry together.
        unsafe { Strides::new(self.block.start(), &self.geometry) }
    }

    /// # Safety
    ///
    /// The stride is ours, and has this slot or the slot is 0.
    #[inline(always)]
    unsafe fn record_at(&self, stride: Stride<'_, P>, slot: usize) -> NonNull<Fields<P>> {
        let offset = self.geometry.objects_offset + slot * self.pitch;
        // SAFETY: the caller's promise.
        unsafe { stride.start().add(offset).cast() }
    }

    /// # Safety
    ///
    /// The stride is ours.
    #[inline(always)]
    unsafe fn directory_at(&self, stride: Stride<'_, P>) -> NonNull<Directory<P>> {
        // SAFETY: the annex ends where the records start.
        unsafe { self.record_at(stride, 0).cast().sub(1) }
    }

    /// # Safety
    ///
    /// The stride is ours.
    #[inline(always)]
    pub(super) unsafe fn directory(&self, stride: Stride<'_, P>) -> &Directory<P> {
        // SAFETY: the invariant.
        unsafe { self.directory_at(stride).as_ref() }
    }

    /// # Safety
    ///
    /// The stride is ours, and has this slot.
    #[inline(always)]
    pub(super) unsafe fn record(&self, stride: Stride<'_, P>, slot: usize) -> Record<'_, P> {
        // SAFETY: the invariant.
        unsafe { Record::new(self.record_at(stride, slot)) }
    }

    /// The stride, the slot in it and the record of the `number`th slot in memory.
    pub(super) fn find(&self, number: usize) -> Option<(Stride<'_, P>, usize, Record<'_, P>)> {
        let Geometry {
            capacity,
            cpus: strides,
            ..
        } = self.geometry;
        if number >= capacity {
            return None;
        }
        let (narrow, wide) = (capacity / strides, capacity % strides);
        let (index, slot) = match number.checked_sub(wide * (narrow + 1)) {
            Some(past_wide) => (wide + past_wide / narrow, past_wide % narrow),
            None => (number / (narrow + 1), number % (narrow + 1)),
        };
        let stride = self.strides().of(index);
        // SAFETY: this is the inverse of the numbering in `new`.
        Some((stride, slot, unsafe { self.record(stride, slot) }))
    }

    /// The index of the set in which `cpu`, which may be any number, keeps the bytes of `hint`.
    #[inline(always)]
    pub(super) fn choose(&self, cpu: usize, hint: u64) -> usize {
        let cpu = if cpu < self.cpus { cpu } else { self.fold(cpu) };
        cpu * self.per_cpu + (((hint >> 32) * self.per_cpu as u64) >> 32) as usize
    }

    #[cold]
    #[inline(never)]
    fn fold(&self, cpu: usize) -> usize {
        P::reached("xol: CPU past the count");
        cpu % self.cpus
    }

    /// Takes a way of this set that seems to hold the bytes of `hint`, or else the one that is best
    /// to overwrite. A failure proves nothing.
    #[inline(always)]
    pub(super) fn take_way(&self, index: usize, hint: u64, epoch: &Word<P>) -> Option<Loan<'_, P>> {
        let stride = self.strides().of(index);
        // SAFETY: the stride is ours.
        let directory = unsafe { self.directory(stride) };
        // SAFETY: the directory asks only about its ways, which the stride has.
        let was_reused = |way| unsafe { self.record(stride, way) }.fields().was_reused();
        directory
            .take_match(stride, hint)
            .or_else(|| directory.take_victim(stride, epoch.load(Relaxed), was_reused))
    }

    /// Takes a slot of this CPU's, or else of another's, or proves that all are held.
    #[inline(never)]
    pub(super) fn take_any(&self, index: usize) -> Option<PackedLoan<'_, P>> {
        let (strides, cpu) = (self.strides(), index / self.per_cpu);
        let own = cpu * self.per_cpu..(cpu + 1) * self.per_cpu;
        for sibling in (index..own.end).chain(own.start..index) {
            if let Ok(loan) = strides.of(sibling).take(self.geometry.slots) {
                return Some(loan.pack());
            }
        }
        let loan = strides.steal(strides.of(index))?.unpack();
        // SAFETY: the loan is of one of our strides.
        unsafe {
            if self.directory(loan.stride()).cpu != cpu {
                P::reached("xol: steal");
                self.record(loan.stride(), loan.slot())
                    .fields()
                    .steals
                    .raise();
            }
        }
        Some(loan.pack())
    }
}

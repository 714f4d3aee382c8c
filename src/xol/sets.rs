//! All the sets, and the search that goes from one to the next. This is XOL's side of the shards.
//!
//! A set is a shard, a directory and some records. CPU `c` has the sets from `c * per_cpu` on. A
//! set's slots are neighbours in memory, so that CPUs seldom write to one line of code. A slot
//! always goes back to its own set.

use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::key::SHORT;
use super::record::Record;
use super::set::{Directory, Ways};
use super::shortcuts::Shortcuts;
use crate::platform::{Block, PerCpu, Platform, Word};
use crate::shards::{Link, Links, Loan, Shard, Shards};
use crate::{Error, MAX_CPUS};

/// A slot that is out: its record, and the loan of its index.
pub(super) type Held<'a, P> = (&'a Record<P>, Loan<'a, P>);

/// Way `w` of set `s` has the index `s * width + w`.
pub(super) struct Sets<P: Platform> {
    shards: PerCpu<Shard<P>, (), P>,
    /// In one part.
    links: PerCpu<(), Link<P>, P>,
    /// Only for the sets that have slots: the first ones. The last record of some is never lent.
    stocked: PerCpu<Directory<P>, Record<P>, P>,
    /// What the records' copies point into.
    _copies: Block<P>,
    pub(super) slots: usize,
    /// The most slots in a set.
    width: usize,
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
        // Past the most shards, the slots that have no way lie on their shard's stack.
        let per_cpu = slots.div_ceil(P::XOL_WAYS * cpus).min(MAX_CPUS / cpus);
        let count = cpus * per_cpu;
        let (stocked, width) = (count.min(slots), slots.div_ceil(count));
        let first_of = |set: usize| set * (slots / count) + set.min(slots % count);
        let len_of = |set: usize| first_of(set + 1) - first_of(set);

        let copy = if slot_size > SHORT { slot_size } else { 0 };
        let line = align_of::<Shard<P>>();
        let set_of_copies = (width.checked_mul(copy))
            .and_then(|bytes| bytes.checked_next_multiple_of(line))
            .ok_or(Error::SizeOverflow)?;
        let copies = Block::new(set_of_copies.saturating_mul(stocked), line)?;
        let shards = PerCpu::headers(count, Shard::new)?;
        let directory = |set| Directory::new(set / per_cpu, len_of(set));
        // SAFETY: the shards and the copies are dropped with the records, and the block has room
        // at this offset for each way of each stocked set.
        let record = |set: usize, way: usize| unsafe {
            let address = address.wrapping_add((first_of(set) + way).wrapping_mul(slot_size));
            let cell = shards.as_slice()[set].cells().get(way);
            let copy = copies.start().add(set * set_of_copies + way * copy);
            Record::new((set, way), address, cell, copy)
        };
        let sets = Self {
            stocked: PerCpu::new(stocked, width, directory, record)?,
            links: PerCpu::new(1, stocked * width, |_| (), |_, _| Link::new())?,
            shards,
            _copies: copies,
            slots,
            width,
            per_cpu,
            cpus,
        };
        for (set, shard) in sets.shards.as_slice()[..stocked].iter().enumerate() {
            for way in 0..len_of(set) {
                // SAFETY: each index has a link and is adopted once. Cells fill in order, so each
                // record names the right one.
                unsafe { shard.adopt(set * width + way).put(sets.links()) };
            }
        }
        Ok(sets)
    }

    /// # Safety
    ///
    /// They are not used once this is dropped.
    pub(super) unsafe fn shortcuts(&self) -> Result<Shortcuts<P>, Error> {
        let cpus = self.stocked.cpus().div_ceil(self.per_cpu);
        let first = |cpu: usize| &self.stocked[cpu * self.per_cpu].items[0];
        // SAFETY: a set's first slot has a cell, and its record lasts as long as this does.
        unsafe { Shortcuts::new(cpus, self.per_cpu, first) }
    }

    #[inline(always)]
    pub(super) fn links(&self) -> Links<'_, P> {
        // SAFETY: the links are shared for as long as `self` is.
        unsafe { Links::new(NonNull::from(&self.links.for_cpu(0).items).cast()) }
    }

    #[inline(always)]
    fn shards(&self) -> Shards<'_, P> {
        // SAFETY: `new` numbered the shards by position, and gave each index a link.
        unsafe { Shards::new(self.shards.as_slice(), self.links()) }
    }

    #[inline]
    pub(super) fn directory(&self, record: &Record<P>) -> &Directory<P> {
        &self.stocked.for_cpu(record.set as usize).header
    }

    /// The record of the `number`th slot in memory.
    pub(super) fn find(&self, number: usize) -> Option<&Record<P>> {
        if number >= self.slots {
            return None;
        }
        let count = self.shards.cpus();
        let (narrow, wide) = (self.slots / count, self.slots % count);
        let (set, way) = match number.checked_sub(wide * (narrow + 1)) {
            Some(past_wide) => (wide + past_wide / narrow, past_wide % narrow),
            None => (number / (narrow + 1), number % (narrow + 1)),
        };
        self.stocked.get(set)?.items.get(way)
    }

    /// # Safety
    ///
    /// `token` is from the last loan of this record's slot, and is given to no other call.
    #[inline]
    pub(super) unsafe fn unpark(&self, record: &Record<P>, token: u64) -> Loan<'_, P> {
        let index = record.set as usize * self.width + record.way as usize;
        // SAFETY: that is the slot's index, and the shards never move.
        unsafe { self.shards().unpark(token, index) }
    }

    pub(super) fn free_estimate(&self) -> usize {
        self.shards().free_estimate().min(self.slots)
    }

    /// The set in which `cpu`, which may be any number, keeps the bytes of `hint`.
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
    pub(super) fn take_way(&self, set: usize, hint: u64, epoch: &Word<P>) -> Option<Held<'_, P>> {
        let part = self.stocked.get(set)?;
        let ways = Ways {
            records: &part.items,
            cells: self.shards.as_slice().get(set)?.cells(),
        };
        let directory = &part.header;
        (directory.take_match(&ways, hint))
            .or_else(|| directory.take_victim(&ways, epoch.load(Relaxed)))
    }

    /// Takes a slot of this CPU's, or else of another's, or proves that all are held.
    #[inline(never)]
    pub(super) fn take_any(&self, set: usize) -> Option<Held<'_, P>> {
        let (shards, cpu) = (self.shards(), set / self.per_cpu);
        let own = cpu * self.per_cpu..(cpu + 1) * self.per_cpu;
        let mut siblings = (set..own.end).chain(own.start..set);
        let loan = (siblings.find_map(|sibling| shards.borrow_from(sibling)))
            .or_else(|| shards.borrow(set, self.stocked.cpus()))?;
        let (set, way) = (loan.index() / self.width, loan.index() % self.width);
        let record = &self.stocked.for_cpu(set).items[way];
        if !own.contains(&set) {
            P::reached("xol: steal");
            record.steals.raise();
        }
        Some((record, loan))
    }
}

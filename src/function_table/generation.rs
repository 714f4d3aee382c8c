//! One size and seed of the table, in one allocation.
//!
//! Slots come in groups of eight. Each group has a word of tags, a byte a slot, so one load says
//! which slots may hold an address and whether the search goes on. A group fills from its first
//! slot, and a removed slot stays dead until its own address comes back (once). Until
//! then it keeps its index too.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicPtr, AtomicU32};

use crossbeam_utils::CachePadded;

use crate::Error;
use crate::platform::{Block, Platform, Word, prefetch};

/// How many groups a search visits, at most.
const PROBES: usize = 8;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const EMPTY: u8 = 0xff;
const DEAD: u8 = 0x80;
const LANES: u64 = 0x0101_0101_0101_0101;

/// What an index holds if it has no live slot. Both have the top bit, which no slot has.
const UNUSED: u32 = u32::MAX;
const RESERVED: u32 = u32::MAX - 1;

struct Slot<P> {
    address: Cell<usize>,
    value: Word<P, AtomicPtr<()>>,
}

/// What only the writer knows of a group. The masks have a bit for each slot.
#[derive(Clone, Copy)]
struct Marks {
    /// Live or dead.
    used: u8,
    live: u8,
    claimed: u8,
}

/// What the writer changes, away from the line that readers load.
pub(super) struct Books<P: Platform> {
    /// How many more slots may be filled.
    room: Cell<usize>,
    /// No index below this is given out again before the next generation.
    cursor: Cell<usize>,
    pub(super) retired_next: Cell<Option<NonNull<Generation<P>>>>,
}

#[repr(C)]
pub(super) struct Generation<P: Platform> {
    pub(super) seed: u64,
    groups: usize,
    slots: NonNull<Slot<P>>,
    tags: NonNull<Word<P>>,
    by_index: NonNull<Word<P, AtomicU32>>,
    pub(super) indices: usize,
    by_slot: NonNull<Cell<u32>>,
    marks: NonNull<Cell<Marks>>,
    pub(super) bytes: usize,
    block: Block<P>,
    pub(super) books: CachePadded<Books<P>>,
}

/// The groups that may hold an address, in order, and its tag.
struct Probe {
    group: usize,
    step: usize,
    tag: u8,
}

impl Probe {
    /// Steps grow, so that full groups do not form runs.
    #[inline(always)]
    fn advance(&mut self, groups: usize) -> Option<()> {
        self.step += 1;
        self.group += self.step;
        while self.group >= groups {
            self.group -= groups;
        }
        (self.step < PROBES).then_some(())
    }
}

/// One reading of a group's tags.
struct Group {
    first: usize,
    /// The top bit of each lane that may hold the address.
    matches: u64,
    /// Whether the address may lie in a later group.
    full: bool,
}

/// A slot that was live when a reader reached it.
pub(super) struct Found<'a, P>(&'a Slot<P>);

impl<P: Platform> Found<'_, P> {
    #[inline(always)]
    pub(super) fn address(&self) -> usize {
        P::reading(self.0.address.as_ptr().cast(), size_of::<usize>());
        self.0.address.get()
    }

    #[inline(always)]
    pub(super) fn value(&self) -> *mut () {
        // ORDER replace: the other half.
        self.0.value.load(Acquire)
    }
}

#[inline(always)]
fn live(slot: u32) -> Option<usize> {
    (slot as i32 >= 0).then_some(slot as usize)
}

pub(super) fn next_seed(seed: u64) -> u64 {
    seed.wrapping_add(1)
        .wrapping_mul(GOLDEN_RATIO)
        .rotate_left(32)
}

impl<P: Platform> Generation<P> {
    /// Slots in a group. The checker narrows it, so that a few functions fill one.
    pub(super) const WIDTH: usize = P::GROUP_WIDTH;

    /// With `capacity` slots filled, five in eight are.
    pub(super) fn new(capacity: usize, indices: usize, seed: u64) -> Result<NonNull<Self>, Error> {
        const { assert!(1 <= Self::WIDTH && Self::WIDTH <= 8 && size_of::<Slot<P>>().is_multiple_of(8)) };
        let groups = (capacity * 8).div_ceil(5 * Self::WIDTH);
        let slots = size_of::<Self>();
        let tags = slots + groups * Self::WIDTH * size_of::<Slot<P>>();
        let by_index = tags + groups * size_of::<Word<P>>();
        let by_slot = by_index + indices * size_of::<u32>();
        let marks = by_slot + groups * Self::WIDTH * size_of::<u32>();
        let bytes = marks + groups * size_of::<Marks>();
        let block = Block::new(bytes, Layout::new::<Self>().align())?;
        let start = block.start();
        // SAFETY: the block is fresh, and has room for each part at an aligned offset.
        unsafe {
            start.write_bytes(0, bytes);
            start.add(tags).write_bytes(EMPTY, by_slot - tags); // And `UNUSED`.
            start.cast().write(Self {
                seed,
                groups,
                slots: start.add(slots).cast(),
                tags: start.add(tags).cast(),
                by_index: start.add(by_index).cast(),
                indices,
                by_slot: start.add(by_slot).cast(),
                marks: start.add(marks).cast(),
                bytes,
                block,
                books: CachePadded::new(Books {
                    room: Cell::new(capacity),
                    cursor: Cell::new(0),
                    retired_next: Cell::new(None),
                }),
            });
        }
        Ok(start.cast())
    }

    /// Frees it, but not its values.
    ///
    /// # Safety
    ///
    /// It came from `new`, and is not used again.
    pub(super) unsafe fn free(this: NonNull<Self>) {
        // SAFETY: the caller's promise.
        drop(unsafe { this.read() }.block);
    }

    #[inline(always)]
    fn slots(&self) -> &[Slot<P>] {
        // SAFETY: `new` initialized so many, here and below.
        unsafe { NonNull::slice_from_raw_parts(self.slots, self.groups * Self::WIDTH).as_ref() }
    }

    #[inline(always)]
    fn tags(&self) -> &[Word<P>] {
        // SAFETY: as for `slots`.
        unsafe { NonNull::slice_from_raw_parts(self.tags, self.groups).as_ref() }
    }

    #[inline(always)]
    fn by_index(&self) -> &[Word<P, AtomicU32>] {
        // SAFETY: as for `slots`.
        unsafe { NonNull::slice_from_raw_parts(self.by_index, self.indices).as_ref() }
    }

    #[inline(always)]
    fn by_slot(&self) -> &[Cell<u32>] {
        // SAFETY: as for `slots`.
        unsafe { NonNull::slice_from_raw_parts(self.by_slot, self.slots().len()).as_ref() }
    }

    fn marks(&self) -> &[Cell<Marks>] {
        // SAFETY: as for `slots`.
        unsafe { NonNull::slice_from_raw_parts(self.marks, self.groups).as_ref() }
    }

    #[inline(always)]
    fn probe(&self, address: usize) -> Probe {
        let product = u128::from(address as u64 ^ self.seed) * u128::from(GOLDEN_RATIO);
        let hash = product as u64 ^ (product >> 64) as u64;
        Probe {
            group: ((u128::from(hash) * self.groups as u128) >> 64) as usize,
            step: 0,
            tag: hash as u8 & !DEAD,
        }
    }

    #[inline(always)]
    fn group(&self, probe: &Probe) -> Group {
        // SAFETY: a probe's group is below `groups`.
        let tags = unsafe { self.tags().get_unchecked(probe.group) };
        // ORDER tag: the other half.
        let tags = tags.load(Acquire);
        // A borrow can flag a live slot with another tag, but never a dead or empty one.
        let differences = tags ^ (LANES * u64::from(probe.tag));
        Group {
            first: probe.group * Self::WIDTH,
            matches: differences.wrapping_sub(LANES) & !differences & (LANES << 7),
            full: (tags >> (8 * (Self::WIDTH - 1))) as u8 != EMPTY,
        }
    }

    #[inline(always)]
    fn next_match(&self, group: &mut Group) -> Option<Found<'_, P>> {
        let bit = (group.matches != 0).then(|| group.matches.trailing_zeros() as usize)?;
        group.matches &= group.matches - 1;
        // Lane n's bit is 8n + 7. Scaling that spares the shifts that would divide it.
        let offset = (bit - 7) * (size_of::<Slot<P>>() / 8);
        // SAFETY: lanes past the width stay empty, so this one is in the group.
        Some(Found(unsafe {
            self.slots.add(group.first).byte_add(offset).as_ref()
        }))
    }

    /// Nearly every lookup ends at its first group's first match, or at having none.
    #[inline(always)]
    pub(super) fn lookup(&self, address: usize) -> Option<Found<'_, P>> {
        let mut group = self.group(&self.probe(address));
        match self.next_match(&mut group) {
            Some(found) if found.address() == address => Some(found),
            None if !group.full => None,
            _ => self.lookup_further(address, group.matches, group.full),
        }
    }

    /// Inlined, this loop is unrolled, and costs every caller its registers.
    #[cold]
    #[inline(never)]
    fn lookup_further(&self, address: usize, matches: u64, full: bool) -> Option<Found<'_, P>> {
        let mut probe = self.probe(address);
        let first = probe.group * Self::WIDTH;
        let mut group = Group {
            first,
            matches,
            full,
        };
        loop {
            while let Some(found) = self.next_match(&mut group) {
                if found.address() == address {
                    return Some(found);
                }
            }
            group.full.then(|| probe.advance(self.groups))??;
            group = self.group(&probe);
        }
    }

    #[inline(always)]
    pub(super) fn lookup_index(&self, index: usize) -> Option<Found<'_, P>> {
        // ORDER index: the other half.
        let slot = live(self.by_index().get(index)?.load(Acquire))?;
        // SAFETY: `publish` stored the number of a slot.
        Some(Found(unsafe { self.slots().get_unchecked(slot) }))
    }

    /// The index of a slot that a lookup in this generation found.
    #[inline(always)]
    pub(super) fn index_of(&self, found: &Found<'_, P>) -> u32 {
        let offset = NonNull::from(found.0).addr().get() - self.slots.addr().get();
        let index = &self.by_slot()[offset / size_of::<Slot<P>>()];
        P::reading(index.as_ptr().cast(), size_of::<u32>());
        index.get()
    }

    // The rest is for the writer.

    /// Asks for the lines that a write of this address is likely to touch.
    pub(super) fn prefetch(&self, address: usize) {
        let group = self.probe(address).group;
        let first = group * Self::WIDTH;
        prefetch(&self.marks()[group]);
        prefetch(&self.tags()[group]);
        prefetch(&self.slots()[first]);
        prefetch(&self.slots()[first + Self::WIDTH / 2]);
        prefetch(&self.by_slot()[first]);
    }

    fn set_tag(&self, slot: usize, tag: u8) {
        let (tags, shift) = (&self.tags()[slot / Self::WIDTH], 8 * (slot % Self::WIDTH));
        let new = tags.load(Relaxed) & !(0xff << shift) | u64::from(tag) << shift;
        // ORDER tag: a reader who sees a live tag sees its slot.
        tags.store(new, Release);
    }

    fn set_index(&self, index: u32, slot: u32) {
        // ORDER index: a reader who finds a slot by its index sees its address.
        self.by_index()[index as usize].store(slot, Release);
    }

    fn mark<R>(&self, slot: usize, change: impl FnOnce(&mut Marks, u8) -> R) -> R {
        let cell = &self.marks()[slot / Self::WIDTH];
        let mut marks = cell.get();
        let result = change(&mut marks, 1 << (slot % Self::WIDTH));
        cell.set(marks);
        result
    }

    /// The live or claimed slot with this address; or else the one that it would take, if any.
    ///
    /// That is its own dead slot if it has one. Otherwise an address that comes and goes would
    /// use up its 64 places, and force a rebuild each time.
    pub(super) fn find(&self, address: usize) -> Result<usize, Option<usize>> {
        let mut probe = self.probe(address);
        loop {
            let (marks, first) = (self.marks()[probe.group].get(), probe.group * Self::WIDTH);
            let filled = (marks.used | marks.claimed).count_ones() as usize;
            for lane in 0..filled {
                if self.slots()[first + lane].address.get() == address {
                    return match (marks.live | marks.claimed) & 1 << lane {
                        0 => Err(Some(first + lane)),
                        _ => Ok(first + lane),
                    };
                }
            }
            if filled < Self::WIDTH {
                return Err(Some(first + filled));
            }
            probe.advance(self.groups).ok_or(None)?;
        }
    }

    pub(super) fn address_in(&self, slot: usize) -> usize {
        self.slots()[slot].address.get()
    }

    pub(super) fn value_in(&self, slot: usize) -> *mut () {
        self.slots()[slot].value.load(Relaxed)
    }

    pub(super) fn slot_at(&self, index: usize) -> Option<usize> {
        live(self.by_index()[index].load(Relaxed))
    }

    fn is_used(&self, slot: usize) -> bool {
        self.mark(slot, |marks, bit| marks.used & bit != 0)
    }

    pub(super) fn is_live(&self, slot: usize) -> bool {
        self.mark(slot, |marks, bit| marks.live & bit != 0)
    }

    /// Marks a slot as named by this batch. False if it was already.
    pub(super) fn claim(&self, slot: usize) -> bool {
        self.mark(slot, |marks, bit| {
            let fresh = marks.claimed & bit == 0;
            marks.claimed |= bit;
            fresh
        })
    }

    /// Claims the vacancy that `find` gave, if there is room. Readers see nothing yet.
    pub(super) fn fill(&self, slot: usize, address: usize) -> bool {
        // A dead slot has the address already, and a reader may be comparing it.
        if !self.is_used(slot) {
            let Some(room) = self.books.room.get().checked_sub(1) else {
                return false;
            };
            self.books.room.set(room);
            let place = &self.slots()[slot].address;
            P::writing(place.as_ptr().cast(), size_of::<usize>());
            place.set(address);
        }
        self.claim(slot)
    }

    /// Undoes `claim` or `fill`. A batch undoes all its fills or none.
    pub(super) fn unclaim(&self, slot: usize) {
        let filled = !self.is_used(slot);
        self.mark(slot, |marks, bit| marks.claimed &= !bit);
        self.books.room.update(|room| room + usize::from(filled));
    }

    /// A claimed slot's index. There are no fewer than slots to fill, so the cursor never runs out.
    pub(super) fn index_for(&self, slot: usize) -> u32 {
        if self.is_used(slot) {
            return self.by_slot()[slot].get();
        }
        let mut index = self.books.cursor.get();
        while self.by_index()[index].load(Relaxed) != UNUSED {
            index += 1;
        }
        self.books.cursor.set(index + 1);
        index as u32
    }

    /// Shows readers the value in a claimed slot.
    pub(super) fn publish(&self, slot: usize, index: u32, value: *mut ()) {
        if !self.is_used(slot) {
            let place = &self.by_slot()[slot];
            P::writing(place.as_ptr().cast(), size_of::<u32>());
            place.set(index);
        }
        // ORDER replace: a reader who finds a new value in an old slot sees what it points to.
        self.slots()[slot].value.store(value, Release);
        if !self.is_live(slot) {
            self.set_index(index, slot as u32);
            self.set_tag(slot, self.probe(self.address_in(slot)).tag);
        }
        self.mark(slot, |marks, bit| {
            marks.used |= bit;
            marks.live |= bit;
            marks.claimed &= !bit;
        });
    }

    /// The slot keeps its value's word, but no longer owns it.
    pub(super) fn unpublish(&self, slot: usize) {
        self.set_tag(slot, DEAD);
        self.set_index(self.by_slot()[slot].get(), RESERVED);
        self.mark(slot, |marks, bit| {
            marks.live &= !bit;
            marks.claimed &= !bit;
        });
    }
}

//! One size and seed of the table, in one allocation.
//!
//! Slots come in groups of eight. Each group has a word of tags, a byte a slot, so one load says
//! which slots may hold an address and whether the search goes on. A group fills from its first
//! slot, and a removed slot stays dead, and keeps its index, until its own address is inserted
//! again. So a slot's address never changes (once).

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

struct TableSlot<P> {
    address: Cell<usize>,
    value: Word<P, AtomicPtr<()>>,
}

/// What only the writer knows of a group. The masks have a bit for each slot.
#[derive(Clone, Copy)]
struct SlotMasks {
    /// Live or dead.
    used: u8,
    live: u8,
    claimed: u8,
}

/// What the writer changes, away from the line that readers load.
pub(super) struct GenerationState<P: Platform> {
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
    slots: NonNull<TableSlot<P>>,
    tags: NonNull<Word<P>>,
    by_index: NonNull<Word<P, AtomicU32>>,
    pub(super) indices: usize,
    by_slot: NonNull<Cell<u32>>,
    masks: NonNull<Cell<SlotMasks>>,
    pub(super) bytes: usize,
    block: Block<P>,
    pub(super) state: CachePadded<GenerationState<P>>,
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

/// Where an address is, or would go, as the writer sees it.
#[derive(Clone, Copy)]
pub(super) enum Find {
    /// This live or claimed slot has the address.
    Occupied(usize),
    /// The address would take this slot.
    Vacant(usize),
    /// Every group within a lookup's reach is full.
    NoRoom,
}

impl Find {
    pub(super) fn occupied(self) -> Option<usize> {
        match self {
            Self::Occupied(slot) => Some(slot),
            Self::Vacant(_) | Self::NoRoom => None,
        }
    }

    pub(super) fn vacant(self) -> Option<usize> {
        match self {
            Self::Vacant(slot) => Some(slot),
            Self::Occupied(_) | Self::NoRoom => None,
        }
    }
}

/// A slot that was live when a reader reached it.
pub(super) struct LiveSlot<'a, P>(&'a TableSlot<P>);

impl<P: Platform> LiveSlot<'_, P> {
    #[inline(always)]
    pub(super) fn address(&self) -> usize {
        P::reading(self.0.address.as_ptr().cast(), size_of::<usize>());
        self.0.address.get()
    }

    #[inline(always)]
    pub(super) fn value(&self) -> *mut () {
        // ORDER replace: acquires the store in `publish`, so the value's contents are visible.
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
        const {
            assert!(
                1 <= Self::WIDTH && Self::WIDTH <= 8 && size_of::<TableSlot<P>>().is_multiple_of(8)
            )
        };
        let groups = (capacity * 8).div_ceil(5 * Self::WIDTH);
        let slots = size_of::<Self>();
        let tags = slots + groups * Self::WIDTH * size_of::<TableSlot<P>>();
        let by_index = tags + groups * size_of::<Word<P>>();
        let by_slot = by_index + indices * size_of::<u32>();
        let masks = by_slot + groups * Self::WIDTH * size_of::<u32>();
        let bytes = masks + groups * size_of::<SlotMasks>();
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
                masks: start.add(masks).cast(),
                bytes,
                block,
                state: CachePadded::new(GenerationState {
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
        // SAFETY: `new` wrote a generation here, and the caller never uses it again.
        drop(unsafe { this.read() }.block);
    }

    #[inline(always)]
    fn slots(&self) -> &[TableSlot<P>] {
        // SAFETY: `new` initialized `WIDTH` slots for each group, in the block that `self` owns.
        unsafe { NonNull::slice_from_raw_parts(self.slots, self.groups * Self::WIDTH).as_ref() }
    }

    #[inline(always)]
    fn tags(&self) -> &[Word<P>] {
        // SAFETY: `new` initialized a word of tags for each group, in the block that `self` owns.
        unsafe { NonNull::slice_from_raw_parts(self.tags, self.groups).as_ref() }
    }

    #[inline(always)]
    fn by_index(&self) -> &[Word<P, AtomicU32>] {
        // SAFETY: `new` initialized `indices` of these, in the block that `self` owns.
        unsafe { NonNull::slice_from_raw_parts(self.by_index, self.indices).as_ref() }
    }

    #[inline(always)]
    fn by_slot(&self) -> &[Cell<u32>] {
        // SAFETY: `new` initialized an index for each slot, in the block that `self` owns.
        unsafe { NonNull::slice_from_raw_parts(self.by_slot, self.slots().len()).as_ref() }
    }

    fn masks(&self) -> &[Cell<SlotMasks>] {
        // SAFETY: `new` initialized the masks of each group, in the block that `self` owns.
        unsafe { NonNull::slice_from_raw_parts(self.masks, self.groups).as_ref() }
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
        // ORDER tag: acquires the store in `set_tag`, so a live tag's slot is visible.
        let tags = tags.load(Acquire);
        // The subtraction below finds zero bytes. Its borrow can also flag a live slot that has
        // another tag, but never a dead or empty one.
        let differences = tags ^ (LANES * u64::from(probe.tag));
        Group {
            first: probe.group * Self::WIDTH,
            matches: differences.wrapping_sub(LANES) & !differences & (LANES << 7),
            full: (tags >> (8 * (Self::WIDTH - 1))) as u8 != EMPTY,
        }
    }

    #[inline(always)]
    fn next_match(&self, group: &mut Group) -> Option<LiveSlot<'_, P>> {
        let bit = (group.matches != 0).then(|| group.matches.trailing_zeros() as usize)?;
        group.matches &= group.matches - 1;
        // Lane n's bit is 8n + 7. Scale that to a byte offset, without dividing it by 8 first.
        let offset = (bit - 7) * (size_of::<TableSlot<P>>() / 8);
        // SAFETY: lanes past the width stay empty, so this one is in the group.
        Some(LiveSlot(unsafe {
            self.slots.add(group.first).byte_add(offset).as_ref()
        }))
    }

    /// Nearly every lookup ends at its first group's first match, or at having none.
    #[inline(always)]
    pub(super) fn lookup(&self, address: usize) -> Option<LiveSlot<'_, P>> {
        let mut group = self.group(&self.probe(address));
        match self.next_match(&mut group) {
            Some(found) if found.address() == address => Some(found),
            None if !group.full => None,
            _ => self.lookup_further(address, group.matches, group.full),
        }
    }

    /// The rest of a lookup. Out of line, because inlined it is unrolled and spills every caller's
    /// registers.
    #[cold]
    #[inline(never)]
    fn lookup_further(&self, address: usize, matches: u64, full: bool) -> Option<LiveSlot<'_, P>> {
        if matches != 0 {
            P::reached("function table: second match");
        }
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
    pub(super) fn lookup_index(&self, index: usize) -> Option<LiveSlot<'_, P>> {
        // ORDER index: acquires the store in `set_index`, so the slot's address is visible.
        let slot = live(self.by_index().get(index)?.load(Acquire))?;
        // SAFETY: `publish` stored the number of a slot.
        Some(LiveSlot(unsafe { self.slots().get_unchecked(slot) }))
    }

    /// The index of a slot that a lookup in this generation found.
    #[inline(always)]
    pub(super) fn index_of(&self, found: &LiveSlot<'_, P>) -> u32 {
        let offset = NonNull::from(found.0).addr().get() - self.slots.addr().get();
        let index = &self.by_slot()[offset / size_of::<TableSlot<P>>()];
        P::reading(index.as_ptr().cast(), size_of::<u32>());
        index.get()
    }

    // The rest is for the writer.

    /// Asks for the lines that a write of this address is likely to touch.
    pub(super) fn prefetch(&self, address: usize) {
        let group = self.probe(address).group;
        let first = group * Self::WIDTH;
        prefetch(&self.masks()[group]);
        prefetch(&self.tags()[group]);
        prefetch(&self.slots()[first]);
        prefetch(&self.slots()[first + Self::WIDTH / 2]);
        prefetch(&self.by_slot()[first]);
    }

    fn set_tag(&self, slot: usize, tag: u8) {
        let (tags, shift) = (&self.tags()[slot / Self::WIDTH], 8 * (slot % Self::WIDTH));
        if shift != 0 {
            P::reached("function table: shared group");
        }
        let new = tags.load(Relaxed) & !(0xff << shift) | u64::from(tag) << shift;
        // ORDER tag: a reader who sees a live tag sees its slot.
        tags.store(new, Release);
    }

    fn set_index(&self, index: u32, slot: u32) {
        // ORDER index: a reader who finds a slot by its index sees its address.
        self.by_index()[index as usize].store(slot, Release);
    }

    fn with_masks<R>(&self, slot: usize, change: impl FnOnce(&mut SlotMasks, u8) -> R) -> R {
        let cell = &self.masks()[slot / Self::WIDTH];
        let mut masks = cell.get();
        let result = change(&mut masks, 1 << (slot % Self::WIDTH));
        cell.set(masks);
        result
    }

    /// Searches for an address. Its vacancy is its own dead slot, if it has one: otherwise an
    /// address that comes and goes would use up its 64 places, and force a rebuild each time.
    pub(super) fn find(&self, address: usize) -> Find {
        let mut probe = self.probe(address);
        loop {
            let (masks, first) = (self.masks()[probe.group].get(), probe.group * Self::WIDTH);
            let filled = (masks.used | masks.claimed).count_ones() as usize;
            for lane in 0..filled {
                if self.slots()[first + lane].address.get() == address {
                    return match (masks.live | masks.claimed) & 1 << lane {
                        0 => Find::Vacant(first + lane),
                        _ => Find::Occupied(first + lane),
                    };
                }
            }
            if filled < Self::WIDTH {
                return Find::Vacant(first + filled);
            }
            if probe.advance(self.groups).is_none() {
                return Find::NoRoom;
            }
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
        self.with_masks(slot, |masks, bit| masks.used & bit != 0)
    }

    pub(super) fn is_live(&self, slot: usize) -> bool {
        self.with_masks(slot, |masks, bit| masks.live & bit != 0)
    }

    /// Reserves a slot for the current batch. False if the batch has it already.
    pub(super) fn claim(&self, slot: usize) -> bool {
        self.with_masks(slot, |masks, bit| {
            let fresh = masks.claimed & bit == 0;
            masks.claimed |= bit;
            fresh
        })
    }

    /// Claims the vacancy that `find` gave, if there is room. Readers see nothing yet.
    pub(super) fn fill(&self, slot: usize, address: usize) -> bool {
        // A dead slot has the address already, and a reader may be comparing it.
        if !self.is_used(slot) {
            let Some(room) = self.state.room.get().checked_sub(1) else {
                return false;
            };
            self.state.room.set(room);
            let place = &self.slots()[slot].address;
            P::writing(place.as_ptr().cast(), size_of::<usize>());
            place.set(address);
        }
        self.claim(slot)
    }

    /// Undoes `claim` or `fill`. A batch undoes all its fills or none.
    pub(super) fn unclaim(&self, slot: usize) {
        let filled = !self.is_used(slot);
        self.with_masks(slot, |masks, bit| masks.claimed &= !bit);
        self.state.room.update(|room| room + usize::from(filled));
    }

    /// A claimed slot's index. The cursor never runs out: there is one for each slot to fill.
    pub(super) fn index_for(&self, slot: usize) -> u32 {
        if self.is_used(slot) {
            return self.by_slot()[slot].get();
        }
        let mut index = self.state.cursor.get();
        while self.by_index()[index].load(Relaxed) != UNUSED {
            index += 1;
        }
        self.state.cursor.set(index + 1);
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
        self.with_masks(slot, |masks, bit| {
            masks.used |= bit;
            masks.live |= bit;
            masks.claimed &= !bit;
        });
    }

    /// The slot keeps its value's word, but no longer owns it.
    pub(super) fn unpublish(&self, slot: usize) {
        self.set_tag(slot, DEAD);
        self.set_index(self.by_slot()[slot].get(), RESERVED);
        self.with_masks(slot, |masks, bit| {
            masks.live &= !bit;
            masks.claimed &= !bit;
        });
    }
}

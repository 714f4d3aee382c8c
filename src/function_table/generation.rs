//! One size and seed of the table, in one allocation.
//!
//! Slots come in groups of eight. Each group has a word of tags, a byte a slot, so one load says
//! which slots may hold an address and whether the search goes on. A group fills from its first
//! slot, and a removed slot stays dead, and keeps its index, until its own address is inserted
//! again. So a slot's address never changes (once).
//!
//! ```text
//! | header | direct values | slots | tags | slot of each index | index of each slot | masks |
//! ```
//!
//! Only a dispatcher's table has direct values: a copy of each value's word, by its index.

use core::alloc::Layout;
use core::cell::Cell;
use core::num::NonZeroU64;
use core::ptr::{self, NonNull};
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

type ValueWord<P> = Word<P, AtomicPtr<()>>;

struct TableSlot<P> {
    address: Cell<usize>,
    value: ValueWord<P>,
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
    multiplier: u64,
    groups: usize,
    slots: NonNull<TableSlot<P>>,
    tags: NonNull<Word<P>>,
    /// How many direct values follow this header: `indices`, or none.
    pub(super) directs: usize,
    by_index: NonNull<Word<P, AtomicU32>>,
    pub(super) indices: usize,
    by_slot: NonNull<Cell<u32>>,
    masks: NonNull<Cell<SlotMasks>>,
    pub(super) seed: u64,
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
#[derive(Clone, Copy)]
struct Tags(u64);

impl Tags {
    /// The top bit of each lane that may hold an address with this tag.
    #[inline(always)]
    fn matches(self, tag: u8) -> u64 {
        // The subtraction finds zero bytes. Its borrow can also flag a live slot that has another
        // tag, but never a dead or empty one.
        let differences = self.0 ^ (LANES * u64::from(tag));
        differences.wrapping_sub(LANES) & !differences & (LANES << 7)
    }

    /// Whether an address may lie in a later group.
    #[inline(always)]
    fn is_full(self, width: usize) -> bool {
        (self.0 >> (8 * (width - 1))) as u8 != EMPTY
    }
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
    pub(super) fn new(
        capacity: usize,
        indices: usize,
        has_directs: bool,
        seed: u64,
    ) -> Result<NonNull<Self>, Error> {
        const {
            assert!(
                1 <= Self::WIDTH && Self::WIDTH <= 8 && size_of::<TableSlot<P>>().is_multiple_of(8)
            )
        };
        let groups = (capacity * 8).div_ceil(5 * Self::WIDTH);
        let directs = if has_directs { indices } else { 0 };
        let slots = size_of::<Self>() + directs * size_of::<ValueWord<P>>();
        let slots = slots.next_multiple_of(align_of::<Self>());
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
                multiplier: (seed ^ GOLDEN_RATIO) | 1,
                groups,
                slots: start.add(slots).cast(),
                tags: start.add(tags).cast(),
                directs,
                by_index: start.add(by_index).cast(),
                indices,
                by_slot: start.add(by_slot).cast(),
                masks: start.add(masks).cast(),
                seed,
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

    /// Multiply-shift hashing. The group is the whole part of the scaled hash, and the tag is the
    /// top of its fraction.
    #[inline(always)]
    fn probe(&self, address: usize) -> Probe {
        let hash = (address as u64).wrapping_mul(self.multiplier);
        let scaled = u128::from(hash) * self.groups as u128;
        Probe {
            group: (scaled >> 64) as usize,
            step: 0,
            tag: (scaled as u64 >> 57) as u8,
        }
    }

    #[inline(always)]
    fn load_tags(&self, probe: &Probe) -> Tags {
        // SAFETY: a probe's group is below `groups`.
        let tags = unsafe { self.tags().get_unchecked(probe.group) };
        // ORDER tag: acquires the store in `set_tag`, so a live tag's slot is visible.
        Tags(tags.load(Acquire))
    }

    /// The slot of the first of some matches in the probe's group.
    #[inline(always)]
    fn first_match(&self, probe: &Probe, matches: NonZeroU64) -> LiveSlot<'_, P> {
        // Lane n's bit is 8n + 7. Scale that to a byte offset, without dividing it by 8 first.
        let offset = (matches.trailing_zeros() as usize - 7) * (size_of::<TableSlot<P>>() / 8);
        // SAFETY: lanes past the width stay empty, so this one is in the group.
        LiveSlot(unsafe {
            let first = self.slots.add(probe.group * Self::WIDTH);
            first.byte_add(offset).as_ref()
        })
    }

    /// What `read` makes of an address's slot. Nearly every lookup ends at its first group's first
    /// match, or at having none; a slot that was returned would be tested once more.
    #[inline(always)]
    pub(super) fn lookup<'a, R>(
        &'a self,
        address: usize,
        read: impl FnOnce(LiveSlot<'a, P>) -> R,
    ) -> Option<R> {
        let probe = self.probe(address);
        let tags = self.load_tags(&probe);
        match NonZeroU64::new(tags.matches(probe.tag)) {
            Some(matches) => {
                let found = self.first_match(&probe, matches);
                if found.address() == address {
                    return Some(read(found));
                }
            }
            None if !tags.is_full(Self::WIDTH) => return None,
            None => {}
        }
        self.lookup_further(tags, address).map(read)
    }

    /// The rest of a lookup, given its first group's tags. Out of line, because inlined it is
    /// unrolled and spills every caller's registers.
    #[cold]
    #[inline(never)]
    fn lookup_further(&self, mut tags: Tags, address: usize) -> Option<LiveSlot<'_, P>> {
        let mut probe = self.probe(address);
        let mut matches = tags.matches(probe.tag);
        matches &= matches.wrapping_sub(1);
        if matches != 0 {
            P::reached("function table: second match");
        }
        loop {
            while let Some(some) = NonZeroU64::new(matches) {
                let found = self.first_match(&probe, some);
                if found.address() == address {
                    return Some(found);
                }
                matches &= matches - 1;
            }
            (tags.is_full(Self::WIDTH)).then(|| probe.advance(self.groups))??;
            tags = self.load_tags(&probe);
            matches = tags.matches(probe.tag);
        }
    }

    #[inline(always)]
    pub(super) fn lookup_index(&self, index: usize) -> Option<LiveSlot<'_, P>> {
        // ORDER index: acquires the store in `set_index`, so the slot's address is visible.
        let slot = live(self.by_index().get(index)?.load(Acquire))?;
        // SAFETY: `publish` stored the number of a slot.
        Some(LiveSlot(unsafe { self.slots().get_unchecked(slot) }))
    }

    /// The value of the function that has this index, or null.
    ///
    /// # Safety
    ///
    /// `this` came from `new`, and is not freed meanwhile. A reference would not reach past the
    /// header, and a pointer in the header would be one more load for a traced call to wait for.
    #[inline(always)]
    pub(super) unsafe fn lookup_direct(this: *const Self, index: usize) -> *mut () {
        // SAFETY: `new` initialized `directs` of these after the header, in the same block.
        let directs: &[ValueWord<P>] =
            unsafe { &*ptr::slice_from_raw_parts(this.add(1).cast(), (*this).directs) };
        // ORDER direct: acquires the store in `publish`, so the value's contents are visible.
        (directs.get(index)).map_or(ptr::null_mut(), |value| value.load(Acquire))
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

    fn direct(&self, index: u32) -> Option<&ValueWord<P>> {
        // SAFETY: `new` initialized `directs` of these after the header, in the block.
        let directs = unsafe {
            let first = self.block.start().add(size_of::<Self>());
            NonNull::slice_from_raw_parts(first.cast(), self.directs).as_ref()
        };
        directs.get(index as usize)
    }

    /// Whether the multiplier suits these addresses badly, as about one in ten does: twice the
    /// usual share of lookups would go past their first match.
    pub(super) fn is_crowded(&self) -> bool {
        let (mut all, mut slow) = (0, 0);
        for (group, masks) in self.masks().iter().map(Cell::get).enumerate() {
            let (filled, mut tags) = ((masks.used | masks.claimed).count_ones() as usize, 0u128);
            for lane in 0..filled {
                let probe = self.probe(self.address_in(group * Self::WIDTH + lane));
                slow += usize::from(probe.group != group || tags >> probe.tag & 1 != 0);
                tags |= 1 << probe.tag;
            }
            all += filled;
        }
        slow > all / 32 + 4
    }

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
        if let Some(direct) = self.direct(index) {
            // ORDER direct: a reader who finds a value by its index sees what it points to.
            direct.store(value, Release);
        }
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
        let index = self.by_slot()[slot].get();
        self.set_tag(slot, DEAD);
        self.set_index(index, RESERVED);
        if let Some(direct) = self.direct(index) {
            direct.store(ptr::null_mut(), Relaxed);
        }
        self.with_masks(slot, |masks, bit| {
            masks.live &= !bit;
            masks.claimed &= !bit;
        });
    }
}

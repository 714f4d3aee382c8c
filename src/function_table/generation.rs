//! One size and seed of the table, in one allocation.
//!
//! Slots come in groups of eight. Each group has a word of tags, a byte a slot, so one load says
//! which slots may hold an address and whether the search goes on. A group fills from its first
//! slot, and a removed slot stays dead until its own address comes back (once).

use core::alloc::Layout;
use core::cell::Cell;
use core::ops::ControlFlow::{self, Break, Continue};
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;

use super::node::Node;
use crate::Error;
use crate::platform::{Block, Platform, Word};

/// How many groups a search visits, at most.
const PROBES: usize = 8;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
const EMPTY: u8 = 0xff;
const DEAD: u8 = 0x80;
const LANES: u64 = 0x0101_0101_0101_0101;

type Pointer<V, P> = Word<P, AtomicPtr<Node<V>>>;

struct Slot<V, P> {
    address: Cell<usize>,
    node: Pointer<V, P>,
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
pub(super) struct Books<V, P: Platform> {
    /// How many more slots may be filled.
    pub(super) room: Cell<usize>,
    /// No index below this is given out again before the next generation.
    cursor: Cell<usize>,
    pub(super) retired_next: Cell<Option<NonNull<Generation<V, P>>>>,
}

#[repr(C)]
pub(super) struct Generation<V, P: Platform> {
    pub(super) seed: u64,
    groups: usize,
    slots: NonNull<Slot<V, P>>,
    tags: NonNull<Word<P>>,
    by_index: NonNull<Pointer<V, P>>,
    pub(super) indices: usize,
    marks: NonNull<Cell<Marks>>,
    pub(super) bytes: usize,
    block: Block<P>,
    pub(super) books: CachePadded<Books<V, P>>,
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

pub(super) fn next_seed(seed: u64) -> u64 {
    seed.wrapping_add(1)
        .wrapping_mul(GOLDEN_RATIO)
        .rotate_left(32)
}

impl<V, P: Platform> Generation<V, P> {
    /// Slots in a group. The checker narrows it, so that a few functions fill one.
    pub(super) const WIDTH: usize = P::HOME_CELLS;

    /// With `capacity` slots filled, five in eight are.
    pub(super) fn new(capacity: usize, indices: usize, seed: u64) -> Result<NonNull<Self>, Error> {
        const { assert!(1 <= Self::WIDTH && Self::WIDTH <= 8) };
        let groups = (capacity * 8).div_ceil(5 * Self::WIDTH);
        let slots = size_of::<Self>();
        let tags = slots + groups * Self::WIDTH * size_of::<Slot<V, P>>();
        let by_index = tags + groups * size_of::<Word<P>>();
        let marks = by_index + indices * size_of::<Pointer<V, P>>();
        let bytes = marks + groups * size_of::<Marks>();
        let block = Block::new(bytes, Layout::new::<Self>().align())?;
        let start = block.start();
        // SAFETY: the block is fresh, and has room for each part at an aligned offset.
        unsafe {
            start.write_bytes(0, bytes);
            start.add(tags).write_bytes(EMPTY, by_index - tags);
            start.cast().write(Self {
                seed,
                groups,
                slots: start.add(slots).cast(),
                tags: start.add(tags).cast(),
                by_index: start.add(by_index).cast(),
                indices,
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

    /// Frees it, but not its nodes.
    ///
    /// # Safety
    ///
    /// It came from `new`, and is not used again.
    pub(super) unsafe fn free(this: NonNull<Self>) {
        // SAFETY: the caller's promise.
        drop(unsafe { this.read() }.block);
    }

    #[inline(always)]
    fn slots(&self) -> &[Slot<V, P>] {
        // SAFETY: `new` initialized so many, here and below.
        unsafe { NonNull::slice_from_raw_parts(self.slots, self.groups * Self::WIDTH).as_ref() }
    }

    #[inline(always)]
    fn tags(&self) -> &[Word<P>] {
        // SAFETY: as for `slots`.
        unsafe { NonNull::slice_from_raw_parts(self.tags, self.groups).as_ref() }
    }

    #[inline(always)]
    fn by_index(&self) -> &[Pointer<V, P>] {
        // SAFETY: as for `slots`.
        unsafe { NonNull::slice_from_raw_parts(self.by_index, self.indices).as_ref() }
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
            group: (((hash >> 32) * self.groups as u64) >> 32) as usize,
            step: 0,
            tag: hash as u8 & !DEAD,
        }
    }

    /// Breaks with the answer, unless the group is full and does not have the address.
    #[inline(always)]
    fn search(&self, probe: &Probe, address: usize) -> ControlFlow<Option<NonNull<Node<V>>>> {
        // SAFETY: a probe's group is below `groups`.
        let tags = unsafe { self.tags().get_unchecked(probe.group) };
        // ORDER tag: the other half.
        let tags = tags.load(Acquire);
        // A borrow can flag a live slot with another tag, but never a dead or empty one.
        let differences = tags ^ (LANES * u64::from(probe.tag));
        let mut matches = differences.wrapping_sub(LANES) & !differences & (LANES << 7);
        while matches != 0 {
            let slot = probe.group * Self::WIDTH + matches.trailing_zeros() as usize / 8;
            // SAFETY: lanes past the width stay empty, so this one is in the group.
            let slot = unsafe { self.slots().get_unchecked(slot) };
            P::reading(slot.address.as_ptr().cast(), size_of::<usize>());
            if slot.address.get() == address {
                // ORDER replace: the other half.
                let node = slot.node.load(Acquire);
                // SAFETY: a slot has its node before its tag, and keeps one.
                return Break(Some(unsafe { NonNull::new_unchecked(node) }));
            }
            matches &= matches - 1;
        }
        match (tags >> (8 * (Self::WIDTH - 1))) as u8 {
            EMPTY => Break(None),
            _ => Continue(()),
        }
    }

    #[inline(always)]
    pub(super) fn lookup(&self, address: usize) -> Option<NonNull<Node<V>>> {
        match self.search(&self.probe(address), address) {
            Break(answer) => answer,
            Continue(()) => self.lookup_further(address),
        }
    }

    /// Inlined, this loop is unrolled, and costs every caller its registers.
    #[cold]
    #[inline(never)]
    fn lookup_further(&self, address: usize) -> Option<NonNull<Node<V>>> {
        let mut probe = self.probe(address);
        loop {
            probe.advance(self.groups)?;
            if let Break(answer) = self.search(&probe, address) {
                return answer;
            }
        }
    }

    #[inline(always)]
    pub(super) fn lookup_index(&self, index: usize) -> Option<NonNull<Node<V>>> {
        // ORDER index: the other half.
        NonNull::new(self.by_index().get(index)?.load(Acquire))
    }

    // The rest is for the writer.

    fn set_tag(&self, slot: usize, tag: u8) {
        let (tags, shift) = (&self.tags()[slot / Self::WIDTH], 8 * (slot % Self::WIDTH));
        let new = tags.load(Relaxed) & !(0xff << shift) | u64::from(tag) << shift;
        // ORDER tag: a reader who sees a live tag sees its slot and its node.
        tags.store(new, Release);
    }

    fn set_index(&self, index: u32, node: *mut Node<V>) {
        // ORDER index: a reader who finds a node by its index sees its value.
        self.by_index()[index as usize].store(node, Release);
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

    pub(super) fn node_in(&self, slot: usize) -> NonNull<Node<V>> {
        NonNull::new(self.slots()[slot].node.load(Relaxed)).expect("a live slot has a node")
    }

    pub(super) fn node_at(&self, index: usize) -> Option<NonNull<Node<V>>> {
        NonNull::new(self.by_index()[index].load(Relaxed))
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

    /// Claims the vacancy that `find` gave. Readers see nothing yet.
    ///
    /// A dead slot costs room too, since its function takes a new index.
    pub(super) fn fill(&self, slot: usize, address: usize) {
        // A dead slot has the address already, and a reader may be comparing it.
        if self.mark(slot, |marks, bit| marks.used & bit == 0) {
            let place = &self.slots()[slot].address;
            P::writing(place.as_ptr().cast(), size_of::<usize>());
            place.set(address);
        }
        self.claim(slot);
        self.books.room.update(|room| room - 1);
    }

    /// Undoes `claim` or `fill`. A batch undoes all its fills or none.
    pub(super) fn unclaim(&self, slot: usize) {
        let filled = !self.is_live(slot);
        self.mark(slot, |marks, bit| marks.claimed &= !bit);
        self.books.room.update(|room| room + usize::from(filled));
    }

    /// There are no fewer indices than slots to fill, so the cursor never runs out.
    pub(super) fn take_index(&self) -> u32 {
        let mut index = self.books.cursor.get();
        while self.node_at(index).is_some() {
            index += 1;
        }
        self.books.cursor.set(index + 1);
        index as u32
    }

    /// Shows readers the node in a claimed slot.
    pub(super) fn publish(&self, slot: usize, index: u32, node: NonNull<Node<V>>) {
        let Slot {
            address,
            node: pointer,
        } = &self.slots()[slot];
        // ORDER replace: a reader who finds a new node in an old slot sees its value.
        pointer.store(node.as_ptr(), Release);
        self.set_index(index, node.as_ptr());
        if !self.is_live(slot) {
            self.set_tag(slot, self.probe(address.get()).tag);
        }
        self.mark(slot, |marks, bit| {
            marks.used |= bit;
            marks.live |= bit;
            marks.claimed &= !bit;
        });
    }

    pub(super) fn unpublish(&self, slot: usize, index: u32) {
        self.set_tag(slot, DEAD);
        self.set_index(index, ptr::null_mut());
        self.mark(slot, |marks, bit| {
            marks.live &= !bit;
            marks.claimed &= !bit;
        });
    }
}

//! The memory that models allocate from.
//!
//! Each thread has a region of its own and nothing is reused within an execution. So an address
//! does not depend on the schedule, and a use after free is always seen. After the regions comes
//! each thread's area for frames, which is always live.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::native::page_size;
use crate::data::{Site, freeze};

pub(crate) const REGION: usize = 16 << 20;
pub(crate) const FRAME_AREA: usize = 1 << 20;
const WORD: usize = 8;
/// Left between blocks, to catch a small overrun.
const GAP: usize = 32;
const GARBAGE: u8 = 0xa5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Checker,
    State,
    Heap,
    /// From a `kvmalloc()` that may have fallen back to `vmalloc()`.
    Vmalloc,
    /// What stands for one of the checker's atomics, cells or locks.
    Slot,
    /// The checker's `Box`.
    Boxed,
    /// The checker's `Arc`.
    Shared,
    /// A copy for each CPU, this many bytes apart.
    PerCpu(usize),
}

impl Purpose {
    /// Whether code could still refer to such a block after its execution.
    pub(crate) fn must_be_freed(self) -> bool {
        !matches!(self, Self::Checker | Self::Slot)
    }

    /// Whether such a block may be [watched](super::native), and so has its pages to itself.
    pub(crate) fn is_watched(self) -> bool {
        matches!(self, Self::State | Self::Boxed | Self::Shared)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) start: usize,
    pub(crate) size: usize,
    pub(crate) purpose: Purpose,
    pub(crate) site: Site,
    /// The thread that freed it.
    pub(crate) freed_by: Option<usize>,
}

pub(crate) struct Arena {
    memory: NonNull<u8>,
    layout: Layout,
    /// The bytes taken from each region.
    used: Vec<usize>,
    /// For each word of the regions, how many of its bytes are in a live block.
    live: Vec<u8>,
    pub(crate) blocks: Vec<Block>,
    /// The boxes that there has been a raw pointer to, by their indices.
    pub(crate) raw: Vec<usize>,
    /// Differs for each execution of the process.
    pub(crate) generation: u64,
}

impl Arena {
    pub(super) fn new(threads: usize) -> Self {
        let layout = Layout::from_size_align(threads.max(1) * (REGION + FRAME_AREA), 1 << 16)
            .expect("a few regions");
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(layout) });
        let memory = memory.unwrap_or_else(|| alloc::handle_alloc_error(layout));
        Self {
            memory,
            layout,
            used: vec![0; threads],
            live: vec![0; threads * REGION / WORD],
            blocks: Vec::new(),
            raw: Vec::new(),
            generation: 0,
        }
    }

    #[inline]
    fn base(&self) -> usize {
        self.memory.as_ptr().expose_provenance()
    }

    pub(super) fn reset(&mut self) {
        while let Some(block) = self.blocks.pop() {
            self.mark(&block, false);
        }
        self.used.fill(0);
        self.raw.clear();
        static GENERATIONS: AtomicU64 = AtomicU64::new(1);
        self.generation = GENERATIONS.fetch_add(1, Relaxed);
    }

    fn mark(&mut self, block: &Block, live: bool) {
        let first = (block.start - self.base()) / WORD;
        self.live[first..first + block.size.div_ceil(WORD)].fill(u8::from(live) * WORD as u8);
        if live && !block.size.is_multiple_of(WORD) {
            self.live[first + block.size / WORD] = (block.size % WORD) as u8;
        }
    }

    /// Memory full of zeros or garbage, or `None` if the thread's region has no room.
    pub(crate) fn allocate(
        &mut self,
        thread: usize,
        layout: Layout,
        purpose: Purpose,
        zeroed: bool,
        site: Site,
    ) -> Option<*mut u8> {
        let region = self.base() + thread * REGION;
        let unit = if purpose.is_watched() { page_size() } else { 1 };
        let start = (region + self.used[thread].max(GAP))
            .checked_next_multiple_of(layout.align().max(WORD).max(unit))?;
        self.used[thread] = (start - region)
            .checked_add((layout.size() + GAP).next_multiple_of(unit))
            .filter(|&end| end <= REGION)?;
        let block = Block {
            start,
            size: layout.size(),
            purpose,
            site,
            freed_by: None,
        };
        self.mark(&block, true);
        self.blocks.push(block);
        let memory = self.memory.as_ptr().with_addr(start);
        // SAFETY: the block lies within the thread's region.
        unsafe { memory.write_bytes(if zeroed { 0 } else { GARBAGE }, layout.size()) };
        Some(memory)
    }

    /// What the block with this index holds, with arbitrary bytes for its padding.
    #[inline]
    pub(crate) fn contents(&self, index: usize) -> &[u8] {
        let Block { start, size, .. } = self.blocks[index];
        let memory = self.memory.as_ptr().with_addr(start);
        freeze(memory);
        // SAFETY: the block lies in the arena, and no code of the model runs while that is borrowed.
        unsafe { std::slice::from_raw_parts(memory, size) }
    }

    #[inline]
    pub(crate) fn frame_area(&self, thread: usize) -> Range<usize> {
        let start = self.base() + self.used.len() * REGION + thread * FRAME_AREA;
        start..start + FRAME_AREA
    }

    #[inline]
    pub(crate) fn is_in_frames(&self, address: usize) -> bool {
        address.wrapping_sub(self.frame_area(0).start) < self.used.len() * FRAME_AREA
    }

    /// Fills a new local with garbage, so that no execution sees what the last one left.
    pub(super) fn scrub(&mut self, start: usize, size: usize) {
        assert!(size == 0 || self.is_in_frames(start) && self.is_in_frames(start + size - 1));
        // SAFETY: both ends are in the frame areas, which are part of the arena's allocation.
        unsafe {
            self.memory
                .as_ptr()
                .with_addr(start)
                .write_bytes(GARBAGE, size)
        };
    }

    /// There is a raw pointer to `address`, which may be in a box.
    pub(crate) fn note_raw(&mut self, address: usize) {
        let is_new = |&index: &usize| {
            self.blocks[index].purpose == Purpose::Boxed && !self.raw.contains(&index)
        };
        let found = self.find(address).filter(is_new);
        self.raw.extend(found);
    }

    pub(crate) fn free(&mut self, index: usize, thread: usize) {
        self.blocks[index].freed_by = Some(thread);
        self.mark(&self.blocks[index].clone(), false);
    }

    #[inline]
    pub(crate) fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.base()) < self.layout.size()
    }

    /// Whether these bytes, which start in the arena, are all in live blocks or in frames.
    #[inline]
    pub(crate) fn is_live(&self, address: usize, len: usize) -> bool {
        if self.is_in_frames(address) {
            return self.is_in_frames(address.saturating_add(len.max(1) - 1));
        }
        let offset = address - self.base();
        let last = offset.saturating_add(len.max(1) - 1);
        let words = self.live.get(offset / WORD..=last / WORD);
        words
            .and_then(<[u8]>::split_last)
            .is_some_and(|(&tail, rest)| {
                usize::from(tail) > last % WORD
                    && rest.iter().all(|&live| usize::from(live) == WORD)
            })
    }

    /// The index of the block that holds `address`, or whose gap does.
    pub(crate) fn find(&self, address: usize) -> Option<usize> {
        self.blocks
            .iter()
            .position(|block| address.wrapping_sub(block.start) < block.size + GAP)
    }

    /// The index of the model's last block that starts before `address`, in the same region.
    pub(super) fn before(&self, address: usize) -> Option<usize> {
        let region = |address: usize| address.wrapping_sub(self.base()) / REGION;
        self.blocks.iter().rposition(|block| {
            block.purpose != Purpose::Checker
                && block.start <= address
                && region(block.start) == region(address)
        })
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // Whatever a model has not freed, it may have smuggled out and still be using.
        if self
            .blocks
            .iter()
            .all(|block| block.freed_by.is_some() || !block.purpose.must_be_freed())
        {
            // SAFETY: `new` allocated it with this layout, and no block is in use.
            unsafe { alloc::dealloc(self.memory.as_ptr(), self.layout) }
        }
    }
}

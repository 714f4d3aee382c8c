//! The memory that models allocate from.
//!
//! Each thread has a region of its own and nothing is reused within an execution. So an address
//! does not depend on the schedule, and a use after free is always seen.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use super::MAX_THREADS;
use crate::step::Site;

pub(super) const REGION: usize = 4 << 20;
const REGIONS: usize = MAX_THREADS + 1;
const WORD: usize = 8;
/// Left between blocks, to catch a small overrun.
const GAP: usize = 32;
const GARBAGE: u8 = 0xa5;
const LAYOUT: Layout = match Layout::from_size_align(REGION * REGIONS, 1 << 16) {
    Ok(layout) => layout,
    Err(_) => unreachable!(),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Checker,
    State,
    Heap,
    /// A copy for each CPU, this many bytes apart.
    PerCpu(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) start: usize,
    pub(crate) size: usize,
    pub(crate) purpose: Purpose,
    pub(crate) site: Site,
    pub(crate) freed: bool,
}

pub(crate) struct Arena {
    memory: NonNull<u8>,
    used: [usize; REGIONS],
    /// For each word, 1 if it is in a live block.
    live: Vec<u8>,
    pub(crate) blocks: Vec<Block>,
}

impl Arena {
    pub(super) fn new() -> Self {
        // SAFETY: the size is not zero.
        let memory = NonNull::new(unsafe { alloc::alloc(LAYOUT) });
        let memory = memory.unwrap_or_else(|| alloc::handle_alloc_error(LAYOUT));
        Self {
            memory,
            used: [0; REGIONS],
            live: vec![0; LAYOUT.size() / WORD],
            blocks: Vec::new(),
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
        self.used = [0; REGIONS];
    }

    fn mark(&mut self, block: &Block, live: bool) {
        let first = (block.start - self.base()) / WORD;
        self.live[first..first + block.size.div_ceil(WORD)].fill(live.into());
    }

    /// Memory full of garbage, or `None` if the thread's region has no room.
    pub(super) fn allocate(
        &mut self,
        thread: usize,
        layout: Layout,
        purpose: Purpose,
        site: Site,
    ) -> Option<*mut u8> {
        let region = self.base() + thread * REGION;
        let start = (region + self.used[thread] + GAP)
            .checked_next_multiple_of(layout.align().max(WORD))?;
        self.used[thread] = (start - region)
            .checked_add(layout.size())
            .filter(|&end| end <= REGION)?;
        let block = Block {
            start,
            size: layout.size(),
            purpose,
            site,
            freed: false,
        };
        self.mark(&block, true);
        self.blocks.push(block);
        let memory = self.memory.as_ptr().with_addr(start);
        // SAFETY: the block lies within the thread's region.
        unsafe { memory.write_bytes(GARBAGE, layout.size()) };
        Some(memory)
    }

    pub(super) fn free(&mut self, index: usize) {
        self.blocks[index].freed = true;
        self.mark(&self.blocks[index].clone(), false);
    }

    #[inline]
    pub(crate) fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.base()) < LAYOUT.size()
    }

    /// Whether these bytes, which start in the arena, are all in live blocks.
    #[inline]
    pub(super) fn is_live(&self, address: usize, len: usize) -> bool {
        let offset = address - self.base();
        let words = self
            .live
            .get(offset / WORD..offset.saturating_add(len).div_ceil(WORD));
        words.is_some_and(|words| words.iter().all(|&live| live != 0))
    }

    /// The index of the block that holds `address`, or whose gap does.
    pub(crate) fn find(&self, address: usize) -> Option<usize> {
        self.blocks
            .iter()
            .position(|block| address.wrapping_sub(block.start) < block.size + GAP)
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // Whatever a model has not freed, it may have smuggled out and still be using.
        if self
            .blocks
            .iter()
            .all(|block| block.freed || block.purpose == Purpose::Checker)
        {
            // SAFETY: `new` allocated it with this layout, and no block is in use.
            unsafe { alloc::dealloc(self.memory.as_ptr(), LAYOUT) }
        }
    }
}

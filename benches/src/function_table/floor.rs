//! The least that a lookup's atomic loads can cost: the same three, each waiting for the last, on
//! arrays of the table's sizes. It has one multiplication for a hash, and compares nothing.

use std::sync::atomic::Ordering::Acquire;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::FUNCTIONS;

/// As many as a table has after one batch of `FUNCTIONS`.
const GROUPS: usize = FUNCTIONS * 3 / 10;

#[repr(align(128))]
struct Group([[AtomicU64; 2]; 8]);

pub(super) struct LookupFloor {
    /// Stands for the generation.
    groups: AtomicUsize,
    tags: Box<[AtomicU64]>,
    slots: Box<[Group]>,
}

impl LookupFloor {
    pub(super) fn new() -> Self {
        let group = |_| Group([(); 8].map(|()| [0, 1].map(AtomicU64::new)));
        Self {
            groups: AtomicUsize::new(GROUPS),
            tags: (0..GROUPS as u64).map(AtomicU64::new).collect(),
            slots: (0..GROUPS).map(group).collect(),
        }
    }

    /// 1 for a hit. A miss reads no slot.
    #[inline(always)]
    pub(super) fn get(&self, key: usize, hits: bool) -> Option<u64> {
        let hash = (key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let group = ((hash * self.groups.load(Acquire) as u64) >> 32) as usize;
        // SAFETY: the hash is below 2^32, so the group is below `GROUPS`.
        let (tags, slots) = unsafe {
            (
                self.tags.get_unchecked(group),
                self.slots.get_unchecked(group),
            )
        };
        let lane = tags.load(Acquire) as usize % 4;
        hits.then(|| slots.0[lane][1].load(Acquire))
    }
}

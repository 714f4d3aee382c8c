//! Where an allocated list puts each object.
//!
//! An object's *index* finds both its link, at `8 * index`, and the object, at `scale * index`. CPU
//! `c` starts with the objects numbered `c`, `c + cpus` and so on. Some indices are left unused, to
//! keep CPUs off each other's cache lines:
//!
//! | layout | for | unused indices |
//! |---|---|---|
//! | spread | small shares, whose objects are the likeliest to move | between any two objects |
//! | packed | the rest | between two CPUs' shares |

use core::alloc::Layout;

use crossbeam_utils::CachePadded;

use crate::shards::INDICES;

const LINE: usize = align_of::<CachePadded<u64>>();
const LINKS_A_LINE: usize = LINE / size_of::<u64>();
/// The most objects for each CPU that are always spread.
const SMALL_SHARE: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub(super) capacity: usize,
    cpus: usize,
    /// From one of a CPU's indices to its next.
    step: usize,
    /// The unused indices after a CPU's last step.
    gap: usize,
    /// The bytes of objects for each index.
    pub(super) scale: usize,
}

impl Placement {
    /// For objects of at least one byte. `cpus` is not 0.
    pub(super) fn new(capacity: usize, cpus: usize, object: Layout) -> Self {
        let (size, share) = (object.size(), capacity.div_ceil(cpus));
        // A gap of large objects would cost more than spreading them does.
        let spread = share <= SMALL_SHARE.max(size / LINKS_A_LINE);
        let (step, gap, scale) = if spread && capacity * LINKS_A_LINE <= INDICES {
            (LINKS_A_LINE, 0, size.next_multiple_of(LINE) / LINKS_A_LINE)
        } else {
            let ends_a_line = |size: usize| (share * (size % LINE)).is_multiple_of(LINE);
            match capacity.is_multiple_of(cpus) && ends_a_line(size) && ends_a_line(8) {
                true => (1, 0, size),
                false => (1, LINE.div_ceil(size).max(LINKS_A_LINE), size),
            }
        };
        Self {
            capacity,
            cpus,
            step,
            gap,
            scale,
        }
    }

    /// One more than the highest index, and at least 1.
    pub(super) fn indices(&self) -> usize {
        (self.capacity * self.step + (self.cpus - 1) * self.gap).max(1)
    }

    /// The bytes that the objects take, unless that overflows.
    pub(super) fn bytes(&self) -> Option<usize> {
        match self.capacity {
            0 => Some(0),
            _ => (self.indices().checked_mul(self.scale)?).checked_next_multiple_of(LINE),
        }
    }

    /// The index of the object that is added `number`th.
    #[inline]
    pub(super) fn index(&self, number: usize) -> usize {
        let (cpu, nth) = (number % self.cpus, number / self.cpus);
        let before = cpu * (self.capacity / self.cpus) + cpu.min(self.capacity % self.cpus);
        (before + nth) * self.step + cpu * self.gap
    }
}

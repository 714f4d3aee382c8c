//! What the timed workloads need of a pool.

use std::mem;

use crossbeam_utils::CachePadded;

/// What is lent out.
pub type Object = CachePadded<u64>;

/// A pool of padded `u64`s that start at 0.
pub trait Pool: Send + Sync + 'static {
    /// The name in the results.
    const NAME: &'static str;
    /// Whether a get can fail. The others allocate, and so are never empty.
    const BOUNDED: bool = true;
    /// Whether it needs each CPU to have one caller at a time, as a kernel can arrange.
    const NEEDS_A_CPU_EACH: bool = false;

    /// An object that is out.
    type Held<'a>: Send;

    /// A full pool. Those with per-CPU state lay it out for `cpus`.
    fn new(capacity: usize, cpus: usize) -> Self;

    /// Does, before the timing, what a thread's first calls would do within it.
    fn warm_thread(&self) {}

    /// Gets an object and lets `write` at it. An allocator's and objpool's read as 0, so that those
    /// make only the store that is timed.
    fn get(&self, write: impl FnOnce(&mut u64)) -> Option<Self::Held<'_>>;

    /// Puts an object back.
    #[inline(always)]
    fn put<'a>(&'a self, held: Self::Held<'a>) {
        drop(held);
    }

    /// Fills the first places of a vacant `batch`, writes `stamp` to each object, and returns how
    /// many it got. A pool that has a batch call uses that.
    #[inline(always)]
    fn get_batch<'a>(&'a self, stamp: u64, batch: &mut [Option<Self::Held<'a>>]) -> usize {
        fill(batch, || self.get(|object| *object = stamp))
    }

    /// Puts objects back, likewise.
    #[inline(always)]
    fn put_batch<'a>(&'a self, batch: impl Iterator<Item = Self::Held<'a>>) {
        batch.for_each(|held| self.put(held));
    }

    /// Keeps an object out for good, without leaking its memory.
    fn retire(held: Self::Held<'_>) {
        mem::forget(held);
    }
}

/// Fills vacant places until `next` fails, and returns how many.
#[inline(always)]
pub(super) fn fill<T>(places: &mut [Option<T>], mut next: impl FnMut() -> Option<T>) -> usize {
    for (filled, place) in places.iter_mut().enumerate() {
        let Some(object) = next() else {
            return filled;
        };
        // An assignment would test whether the place is vacant, for the guard types alone.
        mem::forget(place.replace(object));
    }
    places.len()
}

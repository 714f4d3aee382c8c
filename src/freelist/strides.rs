//! All the strides of a list: the get that goes from one to the next, and the proof of empty.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed};

use super::geometry::Geometry;
use super::stride::{Loan, PackedLoan, Stride};
use crate::platform::Platform;

/// A list's strides, borrowed for `'a`.
///
/// Invariant: each stride that `geometry` places from `start` meets `Stride`'s (layout).
pub(crate) struct Strides<'a, P> {
    start: NonNull<u8>,
    geometry: &'a Geometry,
    platform: PhantomData<fn() -> P>,
}

impl<P> Clone for Strides<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Strides<'_, P> {}

impl<'a, P: Platform> Strides<'a, P> {
    /// # Safety
    ///
    /// The invariant holds for `'a`.
    #[inline(always)]
    pub(crate) unsafe fn new(start: NonNull<u8>, geometry: &'a Geometry) -> Self {
        Self {
            start,
            geometry,
            platform: PhantomData,
        }
    }

    #[inline(always)]
    pub(crate) fn geometry(self) -> &'a Geometry {
        self.geometry
    }

    /// The stride of `cpu`, which may be any number.
    #[inline(always)]
    pub(crate) fn of(self, cpu: usize) -> Stride<'a, P> {
        let geometry = self.geometry;
        let offset = if cpu < geometry.wide {
            geometry.wide_offset(cpu)
        } else if cpu < geometry.cpus {
            geometry.narrow_offset(cpu)
        } else {
            self.folded_offset(cpu)
        };
        // SAFETY: the offset is that of a CPU below the count, so the invariant covers its stride.
        unsafe { Stride::new(self.start.add(offset)) }
    }

    #[cold]
    #[inline(never)]
    fn folded_offset(self, cpu: usize) -> usize {
        P::reached("freelist: CPU past the count");
        self.geometry.stride_offset(cpu % self.geometry.cpus)
    }

    /// The stride that holds `address`, which is inside the list.
    #[inline]
    pub(crate) fn containing(self, address: NonNull<u8>) -> Stride<'a, P> {
        self.of(self
            .geometry
            .stride_at(address.addr().get() - self.start.addr().get()))
    }

    #[inline(always)]
    pub(crate) fn take(self, cpu: usize) -> Option<Loan<'a, P>> {
        let own = self.of(cpu);
        match own.take_routed() {
            Some(loan) => Some(loan),
            None => Some(self.search(own)?.unpack()),
        }
    }

    /// Goes on with a `take` whose route led to nothing.
    #[cold]
    #[inline(never)]
    fn search(self, own: Stride<'a, P>) -> Option<PackedLoan<'a, P>> {
        match own.turn() {
            Some(loan) => Some(loan.pack()),
            None => self.steal(own),
        }
    }

    /// Tries every stride, and gives up only after two passes that saw the same counts: then no
    /// object came or went between them, and all were out at once.
    #[inline(always)]
    pub(crate) fn steal(self, own: Stride<'a, P>) -> Option<PackedLoan<'a, P>> {
        let notes = &own.header().notes;
        let (stocked, slots) = (self.geometry.stocked(), self.geometry.slots);
        let lucky = notes.lucky.load(Relaxed) as usize;
        let first = if lucky < stocked {
            lucky
        } else {
            lucky % stocked.max(1)
        };
        loop {
            let mut seen = 0u64;
            for step in first..first + stocked {
                let cpu = if step < stocked { step } else { step - stocked };
                match self.of(cpu).take(slots) {
                    Ok(loan) => {
                        if cpu != lucky {
                            notes.lucky.store(cpu as u64, Relaxed);
                        }
                        P::reached("freelist: steal");
                        return Some(loan.pack());
                    }
                    Err(sum) => seen = seen.wrapping_add(sum),
                }
            }
            // ORDER second-pass: acquires the `claim` of each cell seen out, so that the second
            // pass cannot miss a put that came before one of them.
            P::fence(Acquire);
            let again = (0..stocked).map(|cpu| self.of(cpu).sum(slots));
            if again.fold(0, u64::wrapping_add) == seen {
                notes.misses.fetch_add(1, Relaxed);
                P::reached("freelist: empty");
                return None;
            }
            P::reached("freelist: passes differ");
        }
    }

    pub(crate) fn free_estimate(self) -> usize {
        let free: usize = (0..self.geometry.stocked())
            .map(|cpu| self.of(cpu).free_estimate())
            .sum();
        free.min(self.geometry.capacity)
    }

    pub(crate) fn misses(self) -> u64 {
        let misses = |cpu| self.of(cpu).header().notes.misses.load(Relaxed);
        (0..self.geometry.cpus)
            .map(misses)
            .fold(0, u64::wrapping_add)
    }
}

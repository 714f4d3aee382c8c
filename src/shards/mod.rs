//! Per-CPU shards of free indices: what the freelist is built on.
//!
//! ```text
//!            shard of CPU 0                    shard of CPU 1
//!   cells    [ 0 | out | vacant | 3 ]          [ 7 | 2 | unused | unused ]
//!   first    6 -> 5                            (empty)
//!   second   4                                 (empty)
//! ```
//!
//! A shard lends from its [cells](cell), where a put is one store, and then from its two
//! [stacks](stack). A CPU that has nothing takes from another's shard, and the index then
//! [moves](Shards::get). A word that one CPU has to itself may be [reserved](reserve) for it, and
//! then changes with no locked instruction.
//!
//! A client numbers its objects, and knows nothing of the words. It sees [`Shards`], [`Shard`],
//! [`Link`] and [`Loan`].
//!
//! Inlining is forced only without debug assertions. Unoptimized, each inlined copy would keep its
//! own stack slots, and a get would overflow a signal handler's stack.
//!
//! Invariant (owner): each index that was adopted is free in one word, or in exactly one `Loan`.
//! Invariant (range): index 0 and each index that was adopted have a link.

mod cell;
mod loan;
mod reserve;
mod route;
mod routed;
mod search;
mod shard;
mod stack;
mod tagged;

use core::sync::atomic::Ordering::Relaxed;

pub(crate) use loan::{Batch, Loan};
use reserve::Owner;
pub(crate) use shard::Shard;
pub(crate) use stack::{Link, Links};
pub(crate) use tagged::INDICES;

use crate::platform::{Platform, RseqArea, cold_path};

/// Whether a get that fails is counted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Miss {
    Counts,
    /// Its caller will sleep and try again.
    #[cfg(feature = "std")]
    Waits,
}

/// All the shards of one structure, and the links of their stacks.
pub(crate) struct Shards<'a, P> {
    all: &'a [Shard<P>],
    links: Links<'a, P>,
}

impl<P> Clone for Shards<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Shards<'_, P> {}

impl<'a, P: Platform> Shards<'a, P> {
    /// # Safety
    ///
    /// There is at least one shard, each was built with its position as its number, and they are
    /// only ever used with these links, which meet (range).
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn new(all: &'a [Shard<P>], links: Links<'a, P>) -> Self {
        Self { all, links }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn all(self) -> &'a [Shard<P>] {
        self.all
    }

    /// The shard that serves `cpu`, which may be past the count.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn of(self, cpu: usize) -> &'a Shard<P> {
        #[cold]
        #[inline(never)]
        fn fold<P: Platform>(all: &[Shard<P>], cpu: usize) -> &Shard<P> {
            P::reached("shards: CPU past the count");
            // SAFETY: there is at least one shard, and the remainder is below the count.
            unsafe { all.get_unchecked(cpu.checked_rem(all.len()).unwrap_unchecked()) }
        }
        self.all.get(cpu).unwrap_or_else(|| fold(self.all, cpu))
    }

    /// Takes an index for `cpu`, or proves that all were out at once. One that comes from another
    /// shard moves to `cpu`'s.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get(self, cpu: usize, miss: Miss) -> Option<Loan<'a, P>> {
        let own = self.of(cpu);
        own.take_routed(own.owner(), || self.links)
            .or_else(|| Self::get_slowly(self.all, self.links, own, miss))
    }

    /// The same, for the caller's CPU. This is the hot path: one comparison stands for all that can
    /// be wrong with the number in the rseq area, and each branch loads only what it needs of `this`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn get_here(
        this: impl Fn() -> Self,
        area: RseqArea,
        miss: Miss,
    ) -> Option<Loan<'a, P>> {
        #[cold]
        #[inline(never)]
        fn ask_the_platform<'a, P: Platform>(
            all: &'a [Shard<P>],
            links: Links<'a, P>,
            miss: Miss,
        ) -> Option<Loan<'a, P>> {
            Shards { all, links }.get(P::cpu(), miss)
        }
        if !(P::CPU_IS_RSEQS && P::has_sequences()) {
            return this().get(P::cpu(), miss);
        }
        let cpu = area.cpu_id();
        let Some(own) = this().all.get(cpu) else {
            return ask_the_platform(this().all, this().links, miss);
        };
        if let Some(loan) = own.take_routed(Owner { cpu, area }, || this().links) {
            return Some(loan);
        }
        cold_path();
        Self::get_slowly(this().all, this().links, own, miss)
    }

    /// It takes the fields one by one, so that they are passed in registers.
    #[inline(never)]
    fn get_slowly(
        all: &'a [Shard<P>],
        links: Links<'a, P>,
        own: &'a Shard<P>,
        miss: Miss,
    ) -> Option<Loan<'a, P>> {
        own.take_rerouted(links)
            .or_else(|| Self::steal(all, links, own, miss))
    }

    #[inline(never)]
    fn steal(
        all: &'a [Shard<P>],
        links: Links<'a, P>,
        own: &'a Shard<P>,
        miss: Miss,
    ) -> Option<Loan<'a, P>> {
        let shards = Self { all, links };
        let Some((loan, victim)) = shards.search(own) else {
            if miss == Miss::Counts {
                own.local.misses.fetch_add(1, Relaxed);
            }
            return None;
        };
        let Some(victim) = victim else {
            return Some(loan);
        };
        victim.note_theft();
        // SAFETY: the steal left the index in no word, and this ends its only loan.
        Some(unsafe { own.adopt(loan.index()) })
    }

    /// Takes up to `wanted` indices as [`get`](Self::get) would, but a whole run of a stack at once.
    #[inline]
    pub(crate) fn get_many(
        self,
        cpu: usize,
        wanted: usize,
        mut each: impl FnMut(Loan<'a, P>),
    ) -> usize {
        let (own, mut got) = (self.of(cpu), 0);
        while got < wanted {
            got += match own.take_run(self.links, wanted - got, &mut each) {
                0 => match Self::get_slowly(self.all, self.links, own, Miss::Counts) {
                    Some(loan) => {
                        each(loan);
                        1
                    }
                    None => break,
                },
                taken => taken,
            };
        }
        got
    }

    /// Counts a wait that failed, on a line of `cpu`'s own.
    #[cfg(feature = "std")]
    #[cold]
    pub(crate) fn count_miss(self, cpu: usize) {
        self.of(cpu).local.misses.fetch_add(1, Relaxed);
    }

    pub(crate) fn misses(self) -> u64 {
        let misses = self
            .all
            .iter()
            .map(|shard| shard.local.misses.load(Relaxed));
        misses.fold(0, u64::wrapping_add)
    }

    /// Exact if no other call is under way.
    pub(crate) fn free_estimate(self) -> usize {
        let free = self.all.iter().map(|shard| shard.free_estimate(self.links));
        free.fold(0, usize::saturating_add)
    }
}

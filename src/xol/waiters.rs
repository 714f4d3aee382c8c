//! Sleeping until a slot is free, at almost no cost to a release until somebody first does.
//!
//! A release frees its slot and looks for sleepers; a waiter counts itself and looks for a slot.
//! Each needs a full fence in between, which would double the cost of a release. So releases skip
//! theirs until the first waiter *arms* them, for good, and makes up for it with a heavy barrier.
//!
//! Each release wakes one sleeper, who always looks again before it gives up. A waiter can sleep
//! through a release only if it stalls while a multiple of 2<sup>32</sup> others are made.

#![cfg_attr(not(feature = "std"), allow(dead_code, unused_imports))]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use crossbeam_utils::CachePadded;

use crate::platform::{Platform, Word};

const UNARMED: u64 = 0;
/// Releases must fence, but some that did not may still be unseen.
const ARMING: u64 = 1;
const ARMED: u64 = 2;

pub(super) struct Waiters<P> {
    state: Word<P>,
    queue: CachePadded<Queue<P>>,
}

struct Queue<P> {
    sleepers: Word<P>,
    /// Changes with each release that finds a sleeper.
    wakes: Word<P, AtomicU32>,
    waits: Word<P>,
}

impl<P: Platform> Waiters<P> {
    pub(super) fn new() -> Self {
        // Until a process's first heavy barrier, its light ones are full fences.
        #[cfg(feature = "std")]
        Self::interrupt_releases();
        Self {
            state: Word::new(UNARMED),
            queue: CachePadded::new(Queue {
                sleepers: Word::new(0),
                wakes: Word::from_atomic(AtomicU32::new(u32::MAX)),
                waits: Word::new(0),
            }),
        }
    }

    pub(super) fn waits(&self) -> u64 {
        self.queue.waits.load(Relaxed)
    }

    /// Follows the freeing of a slot. Without `std`, nobody can wait.
    #[inline(always)]
    pub(super) fn notify(&self) {
        #[cfg(feature = "std")]
        {
            // ORDER unarmed: with `arm`, either this release sees the state, or the waiter sees
            // its slot.
            P::light_barrier();
            if self.state.load(Relaxed) != UNARMED {
                self.wake_one();
            }
        }
    }
}

#[cfg(feature = "std")]
impl<P: Platform> Waiters<P> {
    fn interrupt_releases() {
        // ORDER arm: stands in for the fence that releases have skipped; pairs with `unarmed`.
        P::heavy_barrier();
    }

    #[cold]
    #[inline(never)]
    fn wake_one(&self) {
        // ORDER freed: with `counted`, either this release sees the sleeper, or the sleeper sees
        // its slot. It also releases the slot to whoever sees `wakes` change.
        P::fence(SeqCst);
        if self.queue.sleepers.load(Relaxed) == 0 {
            return;
        }
        let wakes = &self.queue.wakes;
        let mut seen = wakes.load(Relaxed);
        while let Err(found) = wakes.compare_exchange(seen, seen.wrapping_add(1), Relaxed) {
            seen = found;
        }
        P::reached("xol: wake");
        P::wake(wakes.raw(), 1);
    }

    /// Repeats `take`, asleep in between, until it succeeds or the deadline passes.
    #[cold]
    pub(super) fn wait<T>(
        &self,
        deadline: Option<std::time::Instant>,
        take: impl Fn() -> Option<T>,
    ) -> Option<T> {
        let queue = &*self.queue;
        queue.waits.fetch_add(1, Relaxed);
        let armed = self.state.load(Relaxed) == ARMED;
        if !armed {
            self.state.store(ARMING, Relaxed);
            Self::interrupt_releases();
        }
        queue.sleepers.fetch_add(1, Relaxed);
        // ORDER counted: pairs with `freed`, and passes `arm` on to those who see ARMED.
        P::fence(SeqCst);
        if !armed {
            self.state.store(ARMED, Relaxed);
        }
        let taken = loop {
            // A look fails only after its `second-pass` fence, so it sees the slot of this wake-up.
            let seen = queue.wakes.load(Relaxed);
            let taken = take();
            if taken.is_some() || !P::wait(queue.wakes.raw(), seen, deadline) {
                break taken;
            }
            P::reached("xol: slept");
        };
        queue.sleepers.fetch_add(u64::MAX, Relaxed);
        taken
    }
}

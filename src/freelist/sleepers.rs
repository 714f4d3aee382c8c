//! Sleeping until an object is free, at the cost of one load to a put while nobody does.
//!
//! A put frees its object and looks for sleepers; a sleeper counts itself and looks for an object.
//! Each needs a full fence in between. The sleeper makes both, with a heavy barrier. If the system
//! has none, a put may miss the sleeper, who therefore polls.
//!
//! Each put wakes one sleeper, who always looks again before it gives up. A thread can sleep
//! through a put only if it stalls while a multiple of 2<sup>32</sup> others are made.

#![cfg_attr(
    not(feature = "std"),
    allow(dead_code, unused_imports, unused_variables)
)]

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use crate::platform::{Platform, Word};

pub(super) struct Sleepers<P> {
    count: Word<P>,
    /// Changes with each put that finds a sleeper.
    wakes: Word<P, AtomicU32>,
}

impl<P: Platform> Sleepers<P> {
    pub(super) const fn new() -> Self {
        Self {
            count: Word::new(0),
            wakes: Word::from_atomic(AtomicU32::new(u32::MAX)),
        }
    }

    /// Follows the freeing of this many objects. Without `std`, nobody can sleep.
    #[inline(always)]
    pub(super) fn notify(&self, objects: usize) {
        #[cfg(feature = "std")]
        {
            // ORDER freed: with `counted`, either this put sees the sleeper, or the sleeper sees
            // its object.
            P::compiler_barrier();
            if self.count.load(Relaxed) != 0 {
                self.wake(objects);
            }
        }
    }
}

#[cfg(feature = "std")]
impl<P: Platform> Sleepers<P> {
    const POLL: Duration = Duration::from_millis(1);

    #[cold]
    #[inline(never)]
    fn wake(&self, objects: usize) {
        let (wakes, mut seen) = (&self.wakes, self.wakes.load(Relaxed));
        // ORDER wake: releases the objects to whoever sees `wakes` change; pairs with `woken`.
        while let Err(found) = wakes.compare_exchange(seen, seen.wrapping_add(1), Release) {
            seen = found;
        }
        P::reached("freelist: wake");
        P::wake(wakes.raw(), objects as u32);
    }

    /// Repeats `take`, asleep in between, until it succeeds or the deadline passes.
    #[cold]
    pub(super) fn wait<T>(
        &self,
        deadline: Option<Instant>,
        take: impl Fn() -> Option<T>,
    ) -> Option<T> {
        self.count.fetch_add(1, Relaxed);
        // ORDER counted: stands in for the fence that puts skip; pairs with `freed`.
        let puts_will_wake = P::try_heavy_barrier();
        let taken = loop {
            // ORDER woken: acquires `wake`, so a look that follows a wake-up sees its objects.
            let seen = self.wakes.load(Acquire);
            let taken = take();
            if taken.is_some() || !self.sleep(seen, deadline, puts_will_wake) {
                break taken;
            }
            P::reached("freelist: slept");
        };
        self.count.fetch_add(u64::MAX, Relaxed);
        taken
    }

    /// False, without having slept, once the deadline has passed.
    fn sleep(&self, seen: u32, deadline: Option<Instant>, puts_will_wake: bool) -> bool {
        let poll = (!puts_will_wake).then(|| Instant::now() + Self::POLL);
        match poll.filter(|&poll| deadline.is_none_or(|deadline| poll < deadline)) {
            Some(poll) => {
                P::wait(self.wakes.raw(), seen, Some(poll));
                true
            }
            None => P::wait(self.wakes.raw(), seen, deadline),
        }
    }
}

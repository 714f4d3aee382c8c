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
use std::{process, time::Duration, time::Instant};

use crate::platform::{Platform, Word};

pub(super) struct Sleepers<P> {
    /// 0, or the number of sleepers below the id of their process. A fork leaves its parent's
    /// behind, and the child's puts must not go on waking them.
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
            let count = self.count.load(Relaxed);
            if count != 0 {
                self.wake(count, objects);
            }
        }
    }
}

#[cfg(feature = "std")]
impl<P: Platform> Sleepers<P> {
    const POLL: Duration = Duration::from_millis(1);

    #[cold]
    #[inline(never)]
    fn wake(&self, count: u64, mut objects: usize) {
        if Self::process_of(count) != process::id() {
            _ = self.count.compare_exchange(count, 0, Relaxed);
            // The thread that forked may be one of them, if it did so in a signal handler.
            objects = u32::MAX as usize;
        }
        let (wakes, mut seen) = (&self.wakes, self.wakes.load(Relaxed));
        // ORDER wake: releases the objects to whoever sees `wakes` change; pairs with `woken`.
        while let Err(found) = wakes.compare_exchange(seen, seen.wrapping_add(1), Release) {
            seen = found;
        }
        P::reached("freelist: wake");
        P::wake(wakes.raw(), objects as u32);
    }

    fn process_of(count: u64) -> u32 {
        (count >> u32::BITS) as u32
    }

    /// Adds to the sleepers of this process.
    fn add(&self, process: u32, sleepers: i32) {
        let mut count = self.count.load(Relaxed);
        loop {
            let ours = Self::process_of(count) == process;
            let new = match (if ours { count as u32 } else { 0 }).wrapping_add_signed(sleepers) {
                0 => 0,
                left => u64::from(process) << u32::BITS | u64::from(left),
            };
            match self.count.compare_exchange(count, new, Relaxed) {
                Ok(()) => return,
                Err(found) => count = found,
            }
        }
    }

    /// Repeats `take`, asleep in between, until it succeeds or the deadline passes.
    #[cold]
    pub(super) fn wait<T>(
        &self,
        deadline: Option<Instant>,
        take: impl Fn() -> Option<T>,
    ) -> Option<T> {
        let (mut counted_in, mut puts_will_wake) = (None, false);
        let taken = loop {
            let process = process::id();
            if counted_in.replace(process) != Some(process) {
                self.add(process, 1);
                // ORDER counted: stands in for the fence that puts skip; pairs with `freed`.
                puts_will_wake = P::try_heavy_barrier();
            }
            // ORDER woken: acquires `wake`, so a look that follows a wake-up sees its objects.
            let seen = self.wakes.load(Acquire);
            let taken = take();
            if taken.is_some() || !self.sleep(seen, deadline, puts_will_wake) {
                break taken;
            }
            P::reached("freelist: slept");
        };
        if let Some(process) = counted_in.filter(|&counted_in| counted_in == process::id()) {
            self.add(process, -1);
        }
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

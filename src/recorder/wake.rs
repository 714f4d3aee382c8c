//! Sleeping until a buffer fills, at the cost of one load to a write while nobody does.
//!
//! A write commits and looks for a watermark; a sleeper sets one and looks at the head. Each needs a
//! full fence in between. The sleeper makes both, with a heavy barrier. If the system has none, a
//! write may miss the sleeper, who therefore polls.

#![cfg_attr(not(feature = "std"), allow(unused_imports, unused_variables))]

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use super::buffer::{Buffer, Buffers};
use super::record::Record;
use super::shape::Position;
use crate::platform::Platform;

impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    /// Follows a write that ends there, or with `None` a drop. Without `std`, nobody can sleep.
    #[inline(always)]
    pub(super) fn notify(self, end: Option<Position>) {
        #[cfg(feature = "std")]
        {
            // ORDER filled: with `watched`, either this write sees the watermark, or the sleeper sees
            // the write.
            P::compiler_barrier();
            let watermark = self.header.writer.watermark.load(Relaxed);
            if watermark != 0 && end.is_none_or(|end| !end.is_before(Position::of(watermark))) {
                self.aside(Self::wake);
            }
        }
    }
}

#[cfg(feature = "std")]
impl<T: Record + ?Sized, P: Platform> Buffer<'_, T, P> {
    /// Wakes every sleeper. Those who go on waiting set their watermarks again.
    fn wake(self) {
        if self.header.writer.watermark.swap(0, Relaxed) == 0 {
            return;
        }
        let wakes = &self.all.for_cpu(0).header.writer.wakes;
        let mut seen = wakes.load(Relaxed);
        // ORDER wake: whoever sees `wakes` change sees the write, and the watermark gone.
        while let Err(found) = wakes.compare_exchange(seen, seen.wrapping_add(1), Release) {
            seen = found;
        }
        P::reached("recorder: wake");
        P::wake(wakes.raw(), u32::MAX);
    }

    fn watermark(self, size: u64) -> Position {
        let tail = Position::of(self.header.reader.tail.load(Relaxed));
        self.shape().advance(tail, size)
    }

    fn holds(self, size: u64) -> bool {
        let (writer, watermark) = (&self.header.writer, self.watermark(size));
        !Position::of(writer.head.load(Relaxed)).is_before(watermark)
            || writer.drops.load(Relaxed) != self.header.reader.told.load(Relaxed)
    }

    /// Sets the watermark, unless an earlier one is set.
    fn watch(self, size: u64) {
        let (word, wanted) = (&self.header.writer.watermark, self.watermark(size));
        let mut seen = word.load(Relaxed);
        while seen == 0 || wanted.is_before(Position::of(seen)) {
            match word.compare_exchange(seen, wanted.0 + 1, Relaxed) {
                Ok(()) => break,
                Err(found) => seen = found,
            }
        }
    }
}

#[cfg(feature = "std")]
impl<T: Record + ?Sized, P: Platform> Buffers<T, P> {
    /// Sleeps until some buffer holds `size` granules, or has dropped a record. False if the deadline
    /// passes first.
    pub(super) fn wait(&self, size: u64, deadline: Option<Instant>) -> bool {
        const POLL: Duration = Duration::from_millis(1);
        let all = || (0..self.cpus()).map(|cpu| self.for_cpu(cpu));
        let is_ready = || all().any(|buffer| buffer.holds(size));
        let wakes = &self.for_cpu(0).header.writer.wakes;
        while !is_ready() {
            // ORDER wake: a watermark that this wake-up took away is seen to be gone.
            let seen = wakes.load(Acquire);
            all().for_each(|buffer| buffer.watch(size));
            // ORDER watched: stands in for the fence that writes skip; pairs with `filled`.
            let poll = (!P::try_heavy_barrier()).then(|| Instant::now() + POLL);
            if is_ready() {
                break;
            }
            match poll.filter(|&poll| deadline.is_none_or(|deadline| poll < deadline)) {
                Some(poll) => _ = P::wait(wakes.raw(), seen, Some(poll)),
                None if !P::wait(wakes.raw(), seen, deadline) => return false,
                None => P::reached("recorder: slept"),
            }
        }
        true
    }
}

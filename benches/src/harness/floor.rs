//! The least that a claim and a release can cost.

use std::hint::black_box;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::threads::timed;

/// The floor's name as a contender.
pub const FLOOR: &str = "floor";

/// A runner in which each thread does one uncontended compare-and-swap, a write to an object of
/// its own, and a release store. It knows the word's value, so it does not even load it.
pub fn floor(threads: usize) -> impl FnMut(u64) -> Duration {
    move |count| {
        timed(0..threads, |_| {
            move || {
                let mut lines = (CachePadded::new(AtomicU64::new(0)), CachePadded::new(0));
                let (word, object) = black_box((&*lines.0, &mut *lines.1));
                for free in (0..count).map(|turn| turn * 2) {
                    let claim = word.compare_exchange(free, free + 1, AcqRel, Relaxed);
                    assert!(claim.is_ok());
                    *object = free;
                    word.store(free + 2, Release);
                }
            }
        })
    }
}

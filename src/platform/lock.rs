//! The native sleeping lock, in one word.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::sleep;

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held, and some thread may be asleep on it.
const WANTED: u32 = 2;

#[inline]
pub(super) fn try_lock(word: &AtomicU32) -> bool {
    word.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
}

#[inline]
pub(super) fn lock(word: &AtomicU32) {
    if !try_lock(word) {
        lock_contended(word);
    }
}

#[cold]
fn lock_contended(word: &AtomicU32) {
    // Most holders are done sooner than a sleep and a wake-up would be.
    const SPINS: u32 = 64;
    for _ in 0..SPINS {
        if word.load(Relaxed) == FREE && try_lock(word) {
            return;
        }
        core::hint::spin_loop();
    }
    while word.swap(WANTED, Acquire) != FREE {
        sleep::wait(word, WANTED, None);
    }
}

#[inline]
pub(super) fn unlock(word: &AtomicU32) {
    if word.swap(FREE, Release) == WANTED {
        sleep::wake(word, 1);
    }
}

//! Sleeping, and locks that make the native ones' accesses where the simulator can see them.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use kslots::platform::Atomics;

use crate::Sim;
use crate::run::{Pause, catch_up, pause};
use crate::state::with;

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held, and some CPU may be asleep on it.
const WANTED: u32 = 2;
const SPINS: u32 = 64;

pub(crate) fn wait(word: &AtomicU32, expected: u32) {
    with(|state| state.spend(state.machine.costs.system_call));
    Sim::load(word, Relaxed);
    // The comparison and the sleep are one step, at the end of that load.
    catch_up();
    if word.load(Relaxed) == expected {
        with(|state| {
            let queue = state.sleepers.entry(ptr::from_ref(word).addr());
            queue.or_default().push_back(state.cpu);
            state.counts.sleeps += 1;
        });
        pause(Pause::Asleep);
    }
}

pub(crate) fn wake(word: &AtomicU32, most: u32) {
    catch_up();
    with(|state| state.wake(ptr::from_ref(word).addr(), most as usize));
}

pub(crate) fn try_lock(word: &AtomicU32) -> bool {
    Sim::compare_exchange(word, FREE, HELD, Acquire).is_ok()
}

/// One turn of a spin for the lock.
fn poll(word: &AtomicU32) -> bool {
    let taken = Sim::load(word, Relaxed) == FREE && try_lock(word);
    if !taken {
        Sim::relax();
    }
    taken
}

pub(crate) fn lock(word: &AtomicU32) {
    if try_lock(word) || (0..SPINS).any(|_| poll(word)) {
        return;
    }
    while Sim::swap(word, WANTED, Acquire) != FREE {
        wait(word, WANTED);
    }
}

pub(crate) fn unlock(word: &AtomicU32) {
    if Sim::swap(word, FREE, Release) == WANTED {
        wake(word, 1);
    }
}

/// No holder is ever preempted here, so this never naps.
pub(crate) fn spin_lock(word: &AtomicU32) {
    if !try_lock(word) {
        while !poll(word) {}
    }
}

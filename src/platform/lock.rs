//! A platform's locks, each in one word.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;

use super::machine::job;
use super::{Atomics, sleep};

job! {
    /// The locks of every [`Platform`](super::Platform). No hot path takes one.
    pub trait Locks: Atomics {
        /// Takes the lock that `word` stands for, and may sleep. The word is 0 while it is free.
        fn lock(word: &AtomicU32) {
            lock(word);
        }

        /// Takes that lock if it is free, and never waits.
        fn try_lock(word: &AtomicU32) -> bool {
            try_lock(word)
        }

        /// Releases that lock.
        fn unlock(word: &AtomicU32) {
            unlock(word);
        }

        /// Takes the spinlock that `word` stands for, which guards a few instructions and is cheaper
        /// to release than a [`Locks::lock`]. The word is 0 while it is free.
        fn spin_lock(word: &AtomicU32) {
            if !Self::try_spin_lock(word) {
                spin_contended::<Self>(word);
            }
        }

        /// Takes that spinlock if it is free, and never waits.
        fn try_spin_lock(word: &AtomicU32) -> bool {
            Self::compare_exchange(word, FREE, HELD, Acquire).is_ok()
        }

        /// Releases that spinlock.
        fn spin_unlock(word: &AtomicU32) {
            Self::store(word, FREE, Release);
        }

        /// A number that no other live thread has, or 0 if this machine cannot tell them apart.
        #[doc(hidden)]
        fn thread() -> usize {
            0
        }
    }
}

const FREE: u32 = 0;
const HELD: u32 = 1;
/// Held, and some thread may be asleep on it.
const WANTED: u32 = 2;

/// Most holders are done sooner than a sleep and a wake-up would be.
const SPINS: u32 = 64;

#[inline]
fn try_lock(word: &AtomicU32) -> bool {
    word.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
}

#[inline]
fn lock(word: &AtomicU32) {
    if !try_lock(word) {
        lock_contended(word);
    }
}

#[cold]
fn lock_contended(word: &AtomicU32) {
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
fn unlock(word: &AtomicU32) {
    if word.swap(FREE, Release) == WANTED {
        sleep::wake(word, 1);
    }
}

/// A holder that outlasts the spins was preempted, perhaps by this very thread. Its release wakes
/// nobody, so this naps; a yield would not let a holder of lower priority run.
#[cold]
fn spin_contended<P: Locks + ?Sized>(word: &AtomicU32) {
    const NAP: Duration = Duration::from_micros(20);
    loop {
        for _ in 0..SPINS {
            if P::load(word, Relaxed) == FREE && P::try_spin_lock(word) {
                return;
            }
            P::relax();
        }
        sleep::wait(word, HELD, Some(NAP));
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn holders_exclude_each_other_and_sleepers_are_woken() {
        const THREADS: u32 = 6;
        const TURNS: u32 = 200;
        let (word, count, slept) = (AtomicU32::new(FREE), AtomicU32::new(0), AtomicU32::new(0));
        let increment = || {
            lock(&word);
            assert!(!try_lock(&word));
            let before = count.load(Relaxed);
            thread::sleep(core::time::Duration::from_micros(10));
            slept.fetch_add((word.load(Relaxed) == WANTED).into(), Relaxed);
            count.store(before + 1, Relaxed);
            unlock(&word);
        };
        thread::scope(|scope| {
            (0..THREADS).for_each(|_| drop(scope.spawn(|| (0..TURNS).for_each(|_| increment()))))
        });
        assert_eq!(
            (count.into_inner(), word.into_inner()),
            (THREADS * TURNS, FREE)
        );
        assert!(slept.into_inner() > 0);
    }
}

//! Which thread last used something, in a form that outlasts a `fork`.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::{Platform, fork};

/// An address that no other live thread has, or 0 where there is none. Safe in a signal handler.
#[inline(always)]
#[allow(
    unreachable_code,
    reason = "the first form that the target has returns"
)]
pub(super) fn current() -> usize {
    #[cfg(all(
        feature = "std",
        target_os = "linux",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(miri)
    ))]
    // SAFETY: each reads the thread pointer, where the ABI keeps it.
    unsafe {
        let pointer;
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, preserves_flags));
        return pointer;
    }
    // Here a loaded library's thread-local storage would be allocated at its first use.
    #[cfg(all(feature = "std", unix, not(miri)))]
    {
        unsafe extern "C" {
            safe fn pthread_self() -> usize;
        }
        return pthread_self();
    }
    #[cfg(all(feature = "std", any(not(unix), miri)))]
    {
        std::thread_local!(static PLACE: u8 = const { 0 });
        return PLACE.with(|place| core::ptr::from_ref(place).addr());
    }
    0
}

/// The last thread to claim something: 0, or the thread above its process's [`fork::stamp`].
pub(crate) struct Occupant(AtomicU64);

const FORK_BITS: u32 = 15;

impl Occupant {
    pub(crate) const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline(always)]
    pub(crate) fn claim<P: Platform>(&self) {
        let word = (P::thread() as u64) << 16 | fork::stamp();
        self.0.store(word, Relaxed);
    }

    pub(crate) fn is_this_thread<P: Platform>(&self) -> bool {
        let word = self.0.load(Relaxed);
        is_thread(word, P::thread()) && !is_left_behind(word)
    }

    /// Whether it is a thread that a `fork` did not copy.
    pub(crate) fn is_left_behind(&self) -> bool {
        is_left_behind(self.0.load(Relaxed))
    }
}

fn is_thread(word: u64, thread: usize) -> bool {
    thread != 0 && word >> 16 == (thread as u64) << 16 >> 16
}

fn is_left_behind(word: u64) -> bool {
    let forks_since = fork::count().wrapping_sub(word as u32 >> 1) % (1 << FORK_BITS);
    let (survivor, forks_survived) = fork::survivor();
    let survived = is_thread(word, survivor) && forks_since <= forks_survived;
    word >> 16 != 0 && forks_since != 0 && !survived
}

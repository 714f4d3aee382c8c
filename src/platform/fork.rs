//! Telling a forked child from its parent, with no system call.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// How many calls of `fork()` lie between this process and the first that called [`watch`].
#[inline]
pub(crate) fn count() -> u32 {
    FORKS.load(Relaxed)
}

/// For constructors. Racing callers may each register, which only makes the count rise faster.
pub(crate) fn watch() {
    #[cfg(all(feature = "std", target_os = "linux", not(miri)))]
    {
        use core::sync::atomic::AtomicBool;
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);

        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }

        // SAFETY: the handler is safe in a forked child, and libc forgets it if this library goes.
        if !IS_WATCHING.load(Relaxed)
            && unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0
        {
            IS_WATCHING.store(true, Relaxed);
        }
    }
}

//! Telling a forked child from its parent, with no system call.

use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

static FORKS: AtomicU32 = AtomicU32::new(0);
static STAMP: AtomicU64 = AtomicU64::new(1);
static SURVIVOR: AtomicUsize = AtomicUsize::new(0);
static SURVIVED: AtomicU32 = AtomicU32::new(0);

/// How many calls of `fork()` lie between this process and the first that called [`watch`].
#[inline]
pub(crate) fn count() -> u32 {
    FORKS.load(Relaxed)
}

/// The low 15 bits of [`count`], above a set bit. It is kept ready for every traced call.
#[inline(always)]
pub(super) fn stamp() -> u64 {
    STAMP.load(Relaxed)
}

/// The thread that made the last fork, and how many in a row it has made.
pub(super) fn survivor() -> (usize, u32) {
    (SURVIVOR.load(Relaxed), SURVIVED.load(Relaxed))
}

/// A child that finds a store from after this call finds those from before it.
pub(crate) fn keep_order() {
    core::sync::atomic::fence(Release);
}

/// Runs a repair once in each process that inherits it. It holds twice the count of the last
/// process that began one, plus 1 until that has ended.
pub(crate) struct OnceInChild(AtomicU64);

impl OnceInChild {
    pub(crate) fn new() -> Self {
        watch();
        Self(AtomicU64::new(2 * u64::from(count())))
    }

    /// For a static. Its repair may also run before its first use, and [`watch`] must come first.
    pub(crate) const fn in_static() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Returns after this process's repair, which must be brief and not unwind.
    pub(crate) fn call(&self, repair: impl FnOnce()) {
        let done = 2 * u64::from(count());
        loop {
            match self.0.load(Acquire) {
                seen if seen == done => return,
                seen if seen == done + 1 => {
                    let nap = core::time::Duration::from_micros(20);
                    super::sleep::wait(&0.into(), 0, Some(nap));
                }
                seen => {
                    if (self.0.compare_exchange(seen, done + 1, Acquire, Relaxed)).is_ok() {
                        repair();
                        return self.0.store(done, Release);
                    }
                }
            }
        }
    }
}

/// Whether the locks that a process inherited were all free. It holds twice the count of the last
/// process that looked, plus 1 if one was held.
pub(crate) struct Inherited(AtomicU64);

impl Inherited {
    pub(crate) fn new() -> Self {
        watch();
        Self(AtomicU64::new(2 * u64::from(count())))
    }

    /// Must come before any of the locks is taken, so that a child's first look finds them as the
    /// fork left them. It never waits.
    #[inline(always)]
    pub(crate) fn is_whole(&self, any_held: impl FnOnce() -> bool) -> bool {
        let (seen, whole) = (self.0.load(Acquire), 2 * u64::from(count()));
        seen == whole || self.decide(seen, whole, any_held)
    }

    /// Of the child's threads, the first to finish looking decides: it saw no lock of the others'.
    #[cold]
    fn decide(&self, seen: u64, whole: u64, any_held: impl FnOnce() -> bool) -> bool {
        if seen % 2 == 1 {
            return false;
        }
        let found = whole + u64::from(any_held());
        let decided = self.0.compare_exchange(seen, found, AcqRel, Acquire);
        decided.err().unwrap_or(found) == whole
    }
}

/// For constructors. Racing callers may each register, which only makes the count rise faster.
pub(crate) fn watch() {
    #[cfg(all(feature = "std", target_os = "linux", not(miri)))]
    {
        use core::sync::atomic::AtomicBool;
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);

        extern "C" fn in_child() {
            let thread = super::thread::current();
            if SURVIVOR.swap(thread, Relaxed) != thread {
                SURVIVED.store(0, Relaxed);
            }
            SURVIVED.fetch_add(1, Relaxed);
            FORKS.fetch_add(1, Relaxed);
            STAMP.store(u64::from((count() << 1 | 1) as u16), Relaxed);
        }

        // SAFETY: the handler is safe in a forked child, and libc forgets it if this library goes.
        let register = || unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        if !IS_WATCHING.load(Relaxed) && register() == 0 {
            IS_WATCHING.store(true, Relaxed);
        }
    }
}

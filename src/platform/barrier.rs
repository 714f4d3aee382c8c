//! The native barrier pair: `membarrier` on Linux, and full fences where that cannot be had.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, compiler_fence, fence};

/// Whether `heavy` interrupts every running thread. It is set at most once, and never cleared.
static EXPEDITED: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn light() {
    if EXPEDITED.load(Relaxed) {
        compiler_fence(SeqCst);
    } else {
        fence(SeqCst);
    }
}

/// The first call registers the process, and light barriers are full fences until then. So a
/// structure that uses the pair makes one heavy barrier as it is built.
pub(super) fn heavy() {
    fence(SeqCst);
    if interrupt_all() {
        if !EXPEDITED.load(Relaxed) {
            EXPEDITED.store(true, Relaxed);
        }
    } else {
        // Light barriers may have been skipped, and nothing else can make up for them.
        assert!(
            !EXPEDITED.load(Relaxed),
            "membarrier worked before, and is refused now"
        );
    }
    fence(SeqCst);
}

#[cfg(all(feature = "std", target_os = "linux", not(miri)))]
fn interrupt_all() -> bool {
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;
    // SAFETY: these commands take no pointer.
    let membarrier =
        |command: libc::c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 };
    membarrier(PRIVATE_EXPEDITED)
        || membarrier(REGISTER_PRIVATE_EXPEDITED) && membarrier(PRIVATE_EXPEDITED)
}

#[cfg(not(all(feature = "std", target_os = "linux", not(miri))))]
fn interrupt_all() -> bool {
    false
}

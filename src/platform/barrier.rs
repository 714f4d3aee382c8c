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
        super::cold_path();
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

/// A heavy barrier for those whose light ones are never fences. False if it is refused.
pub(super) fn try_heavy() -> bool {
    fence(SeqCst);
    let done = interrupt_all();
    fence(SeqCst);
    done
}

#[cfg(all(feature = "std", target_os = "linux"))]
fn interrupt_all() -> bool {
    use super::syscall::membarrier;
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;
    membarrier(PRIVATE_EXPEDITED, None)
        || membarrier(REGISTER_PRIVATE_EXPEDITED, None) && membarrier(PRIVATE_EXPEDITED, None)
}

#[cfg(not(all(feature = "std", target_os = "linux")))]
fn interrupt_all() -> bool {
    false
}

#[cfg(all(test, feature = "std", target_os = "linux", not(miri)))]
mod tests {
    use super::*;

    #[test]
    fn light_barriers_lose_their_fence_only_where_the_kernel_makes_up_for_it() {
        // SAFETY: the query takes no pointer.
        let commands =
            unsafe { libc::syscall(libc::SYS_membarrier, libc::MEMBARRIER_CMD_QUERY, 0, 0) };
        let expedited = libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED as libc::c_long;
        heavy();
        assert_eq!(
            EXPEDITED.load(Relaxed),
            commands > 0 && commands & expedited != 0
        );
    }
}

//! The native barrier pair: `membarrier` on Linux, and full fences where that cannot be had.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, compiler_fence, fence};

/// It only rises. Light barriers are full fences in every mode but `EXPEDITED`.
static MODE: AtomicU8 = AtomicU8::new(UNTRIED);
const UNTRIED: u8 = 0;
/// `heavy` interrupts every running thread.
const EXPEDITED: u8 = 1;
/// That has been refused since, and some light barriers that made no fence may still be unseen.
const DRAINING: u8 = 2;
const FENCED: u8 = 3;

#[inline(always)]
pub(super) fn light() {
    // The mode is read after the caller's stores are issued, as `drain` needs.
    compiler_fence(SeqCst);
    if MODE.load(Relaxed) == EXPEDITED {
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
    let mode = MODE.load(Relaxed);
    if mode != FENCED {
        if !interrupt_all() {
            fall_back_to_fences();
        } else if mode == UNTRIED {
            _ = MODE.compare_exchange(UNTRIED, EXPEDITED, Relaxed, Relaxed);
        }
    }
    fence(SeqCst);
}

/// For good, since a filter may refuse one thread and allow another.
#[cold]
fn fall_back_to_fences() {
    if MODE
        .compare_exchange(UNTRIED, FENCED, SeqCst, SeqCst)
        .is_err()
        && MODE.fetch_max(DRAINING, SeqCst) != FENCED
    {
        drain();
        MODE.store(FENCED, SeqCst);
    }
}

/// Waits for the stores of those who skipped their fence. Each was issued before the mode changed,
/// so it is in a store buffer at worst. No architecture bounds its stay there, but processors take
/// microseconds, and this outlasts two ticks of the slowest timer.
fn drain() {
    #[cfg(feature = "std")]
    {
        use std::time::{Duration, Instant};
        let end = Instant::now() + Duration::from_millis(25);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            super::sleep::wait(&0.into(), 0, Some(left));
        }
    }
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
    use super::syscall::{keeping_errno, membarrier};
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;
    keeping_errno(|| {
        membarrier(PRIVATE_EXPEDITED, None)
            || membarrier(REGISTER_PRIVATE_EXPEDITED, None) && membarrier(PRIVATE_EXPEDITED, None)
    })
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
            MODE.load(Relaxed) == EXPEDITED,
            commands > 0 && commands & expedited != 0
        );
    }
}

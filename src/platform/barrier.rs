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

#[cfg(all(test, feature = "std"))]
mod tests {
    use core::sync::atomic::AtomicU32;
    use std::vec::Vec;

    use super::*;

    /// Each side stores its round and loads the other's, as fast as it can. If the light side saw
    /// nothing of the heavy side's round `h` after storing `l`, the heavy side must have seen `l`.
    #[test]
    fn neither_side_of_the_pair_misses_the_other() {
        const ROUNDS: u32 = 5000;
        let [light_round, heavy_round] =
            [const { crossbeam_utils::CachePadded::new(AtomicU32::new(0)) }; 2];
        heavy();
        let (seen_by_heavy, last_before) = std::thread::scope(|scope| {
            let light_side = scope.spawn(|| {
                let mut last_before = std::vec![0; ROUNDS as usize + 1];
                for round in 1.. {
                    light_round.store(round, Relaxed);
                    light();
                    match heavy_round.load(Relaxed) {
                        ROUNDS => break,
                        seen => last_before[seen as usize] = round,
                    }
                }
                last_before
            });
            while light_round.load(Relaxed) == 0 {
                std::thread::yield_now();
            }
            let round = |round| {
                heavy_round.store(round, Relaxed);
                heavy();
                light_round.load(Relaxed)
            };
            (
                (1..=ROUNDS).map(round).collect::<Vec<_>>(),
                light_side.join().unwrap(),
            )
        });
        assert!(
            seen_by_heavy
                .iter()
                .zip(last_before)
                .all(|(&seen, stored)| seen >= stored)
        );
    }
}

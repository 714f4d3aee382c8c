//! Restartable sequences, as the structures see them.

use core::sync::atomic::{AtomicU64, Ordering};

use super::machine::job;

/// Where each thread's rseq area is, if that is known. A hot path looks it up once.
#[derive(Clone, Copy, Debug)]
pub struct RseqArea(
    /// Invariant: it is glibc's `__rseq_offset`, or 0.
    #[allow(dead_code, reason = "only some targets have an area")]
    pub(super) isize,
);

impl RseqArea {
    /// The kernel's number of the caller's CPU. It is past any CPU count if there is no area, or
    /// this thread has none registered.
    #[inline(always)]
    pub(crate) fn cpu_id(self) -> usize {
        super::rseq::cpu_id(self)
    }
}

job! {
    /// Changing a word with no locked instruction, on one CPU. The defaults are those of a machine
    /// that cannot.
    pub trait Sequences {
        /// Whether this machine could have sequences at all. It is a constant.
        fn has_sequences() -> bool {
            false
        }

        /// What [`replace_on`](Self::replace_on) needs.
        fn rseq_area() -> RseqArea {
            RseqArea(0)
        }

        /// Readies the process, and tells whether sequences work. Not for a signal handler.
        fn prepare_sequences() -> bool {
            false
        }

        /// Whether the caller is on `cpu`, and [`restart_barrier`](Self::restart_barrier) is cheap.
        fn may_reserve_for(cpu: usize) -> bool {
            let _ = cpu;
            false
        }

        /// Checks that the caller is on `cpu`, compares `word` with `current`, and stores `new`,
        /// with nothing else running on that CPU in between. Another CPU's write may be lost.
        ///
        /// It fails, and stores nothing, if either check does or if it is interrupted.
        fn replace_on(
            area: RseqArea,
            cpu: usize,
            word: &AtomicU64,
            current: u64,
            new: u64,
            order: Ordering,
        ) -> bool {
            let _ = (area, cpu, word, current, new, order);
            false
        }

        /// Each sequence on `cpu` either ends before this returns, with its store visible or not
        /// made, or sees what the caller did before this call. False if the system refuses.
        fn restart_barrier(cpu: usize) -> bool {
            let _ = cpu;
            false
        }
    }
}

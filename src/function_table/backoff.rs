//! Waiting for a reader, who wakes nobody as it leaves.

use crate::platform::Platform;

const SPINS: u32 = 256;
/// About a second of naps, or with no clock, of spins.
const PATIENCE: u32 = if cfg!(feature = "std") {
    SPINS + 1500
} else {
    1 << 26
};

/// The turns of one wait: spins at first, and then naps that grow to a millisecond.
#[derive(Default)]
pub(super) struct Backoff(u32);

impl Backoff {
    /// Takes a turn. False once the spins are used up.
    pub(super) fn spin<P: Platform>(&mut self) -> bool {
        P::relax();
        self.0 = self.0.saturating_add(1);
        // The reader has been preempted, perhaps by this thread.
        #[cfg(feature = "std")]
        if self.0 > SPINS {
            let nap = core::time::Duration::from_micros(u64::from(self.0 - SPINS).min(1000));
            P::wait(&0.into(), 0, Some(std::time::Instant::now() + nap));
        }
        self.has_spins_left()
    }

    pub(super) fn has_spins_left(&self) -> bool {
        self.0 <= SPINS
    }

    /// Whether a wait that may never end should be given up.
    pub(super) fn is_exhausted(&self) -> bool {
        self.0 > PATIENCE
    }
}

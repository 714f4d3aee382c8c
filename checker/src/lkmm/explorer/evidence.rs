//! What the executions so far say of the promises that could be offered.
//!
//! A promise is offered only if an execution bears out the earlier ones. Otherwise each false
//! promise would breed more, and a retry loop would take one after another without end.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

/// A load, and the value of a store that was shown to it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub(super) load: usize,
    pub(super) value: u64,
    /// How many steps had been taken by then.
    pub(super) steps: usize,
}

/// The thread, address and value of each promise that some execution has kept.
pub(super) type Kept = FxHashSet<(usize, u64, u64)>;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Evidence {
    pub(super) postponed: Vec<Sighting>,
    /// The promises whose value has been shown, even by a store that could not keep them.
    pub(super) met: Vec<Sighting>,
    pub(super) kept: Kept,
}

impl Evidence {
    /// Forgets what was shown after the step that has changed, the last of `steps`.
    pub(super) fn backtrack(&mut self, steps: usize) {
        self.postponed.retain(|sighting| sighting.steps < steps);
        self.met.retain(|sighting| sighting.steps < steps);
    }
}

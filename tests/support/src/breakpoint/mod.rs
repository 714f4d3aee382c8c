//! The specification, and the Rust and the C in its terms. The native tests, the models and the
//! fuzz target share it.

pub mod c;
pub mod play;
pub mod rust;
pub mod spec;

use spec::{Outcome, Request};

/// How many tasks a subject has, and how many breakpoints it can name.
pub const TASKS: usize = 4;
pub const NAMES: usize = 16;

/// A ledger with its tasks and breakpoints, which requests name by number.
pub trait Subject {
    /// With `wait` false, it is the `try_` form. Overlapping requests may share a breakpoint only
    /// as a parent.
    fn run(&self, request: &Request, wait: bool) -> Outcome;
}

//! The function table under the checker. Each scenario is written once, and runs on the Rust and
//! the C, with one slot in a group and with two. A new table has room for two groups' worth.

mod grace;
mod groups;
mod links;
mod map;
mod ordering;
mod widths;

use kslots_check::Model;

/// A model in which each language may reclaim memory and pin links in its own way.
fn model<S: 'static>(setup: impl Fn() -> S + 'static) -> Model<S> {
    Model::new("", setup)
        .drift_except("function_table/grace.rs")
        .drift_except("function_table/registry.rs")
        // Only the registry of readers unlocks there.
        .drift_except("platform/locked.rs")
        .drift_except("function_table_cpu.h")
}

/// The two kinds of grace period end at different steps, so the C cannot follow every schedule of
/// one. Other scenarios make the same calls under the drift check, with no reader to wait for.
const GRACE: &str = "a grace period overlaps a reader";

//! The function table under the checker. Each scenario is written once, and runs on the Rust and
//! the C. A group has one slot here, and a new table has room for two functions.

mod grace;
mod links;
mod map;

use std::sync::OnceLock;

use kslots_c::function_table::Api;
use kslots_check::Model;
use kslots_check::c::Source;

enum CheckedC {}

impl kslots_support::function_table::Build for CheckedC {
    fn api() -> &'static Api {
        static BUILD: OnceLock<&Api> = OnceLock::new();
        BUILD.get_or_init(|| {
            let source = Source::new(kslots_c::glue("function_table")).include(kslots_c::include());
            // SAFETY: `Api` mirrors the glue's table, and the glue has no globals.
            unsafe {
                source
                    .define("__KS_FT_WIDTH=1U")
                    .export("ks_glue_function_table")
            }
            .unwrap()
        })
    }
}

/// A model in which each language may reclaim memory and pin links in its own way.
fn model<S: 'static>(setup: impl Fn() -> S + 'static) -> Model<S> {
    Model::new("", setup)
        .drift_except("function_table/grace.rs")
        // Only the registry of readers unlocks there.
        .drift_except("platform/locked.rs")
        .drift_except("function_table_cpu.h")
}

/// The two kinds of grace period end at different steps, so the C cannot follow every schedule of
/// one. Other scenarios make the same calls under the drift check, with no reader to wait for.
const GRACE: &str = "a grace period overlaps a reader";

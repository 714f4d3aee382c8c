//! The ledger and the histogram under the checker. Each scenario runs on the Rust and the C.

mod history;

mod histogram;
mod ledger;

use std::sync::LazyLock;

use kslots_c::breakpoint::Api;
use kslots_check::c::Source;

/// The headers, built on the checker.
static API: LazyLock<&Api> = LazyLock::new(|| {
    let source = Source::new(kslots_c::glue("breakpoint")).include(kslots_c::include());
    // SAFETY: `Api` mirrors the glue's table, and the glue has no globals.
    unsafe { source.export("ks_glue_breakpoint") }.unwrap()
});

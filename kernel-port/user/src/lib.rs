// SPDX-License-Identifier: GPL-2.0 OR MIT
//! The C headers, built for user space so that tests and benchmarks can call them.
//!
//! Each structure has a file of glue that exports one table of functions. This crate links the
//! glue built on the shim's native backend. The models build the same glue on the checker's
//! backend, and hand its table to the same wrappers.

pub mod breakpoint;
pub mod freelist;
pub mod freelist_raw;
pub mod function_table;
pub mod recorder;
pub mod script;
pub mod xol;

use std::path::{Path, PathBuf};

/// The glue's source for a structure, such as `"freelist"`.
#[must_use]
pub fn glue(structure: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("glue/{structure}.c"))
}

/// The directory that holds `kslots/*.h`.
#[must_use]
pub fn include() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("include")
}

/// A C function's result: the positive `errno` if it failed.
fn status(code: std::ffi::c_int) -> Result<(), i32> {
    if code == 0 { Ok(()) } else { Err(-code) }
}

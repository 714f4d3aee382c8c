//! `cargo xtask kernel --integrated`: Linux's own probes and breakpoints, on our headers.

use anyhow::Result;

use crate::kernel::arch::Arch;
use crate::kernel::source;

/// The stock kernel that the grafts go into, and that they are compared with.
const FRAGMENTS: &[&str] = &["kunit", "lockdep"];

pub fn main(arch: Option<Arch>) -> Result<()> {
    for arch in arch.map_or(Arch::ALL.to_vec(), |arch| vec![arch]) {
        println!("{}", source::build(arch, FRAGMENTS)?.build_dir.display());
    }
    Ok(())
}

//! `cargo xtask lint`: every linter, on every file.

use anyhow::Result;

use crate::util::{cargo, progress, run};

pub fn main() -> Result<()> {
    progress("rustfmt");
    run(cargo().args(["fmt", "--all", "--check"]))?;
    progress("clippy");
    run(cargo().args([
        "clippy",
        "--workspace",
        "--all-targets",
        "--",
        "-D",
        "warnings",
    ]))
}

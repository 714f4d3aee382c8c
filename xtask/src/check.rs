//! `cargo xtask check FILE.c`: the `kslots-check` command, built from this checkout.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{self, Command};

use anyhow::{Context, Result};

use crate::util::{cargo, root, run, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// The C file, and any of kslots-check's options
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// The path of `kslots-check`.
pub fn build() -> Result<PathBuf> {
    // The development profile optimizes the checker. Its tests need the command, and asking for one
    // of them keeps the features of `cargo test`, so that nothing is built twice.
    run(cargo().args(["test", "--quiet", "--no-run", "--test=litmus"]))?;
    Ok(target_dir()
        .join("debug")
        .join(format!("kslots-check{}", env::consts::EXE_SUFFIX)))
}

pub fn main(args: &Args) -> Result<()> {
    let mut checker = Command::new(build()?);
    let status = checker
        .arg("-I")
        .arg(root().join("kernel-port/include"))
        .args(&args.arguments)
        .status();
    process::exit(
        status
            .context("cannot start kslots-check")?
            .code()
            .unwrap_or(1),
    )
}

//! `cargo xtask check FILE.c`: the `kslots-check` command, built from this checkout.

use std::env;
use std::ffi::OsString;
use std::process::{self, Command};

use anyhow::{Context, Result};

use crate::util::{cargo, root, run, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// The C file, and any of kslots-check's options
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn main(args: &Args) -> Result<()> {
    // The development profile optimizes the checker, and `cargo test` has built most of it.
    run(cargo().args([
        "build",
        "--quiet",
        "--package",
        "kslots-check",
        "--bin",
        "kslots-check",
    ]))?;
    let program = target_dir()
        .join("debug")
        .join(format!("kslots-check{}", env::consts::EXE_SUFFIX));
    let mut checker = Command::new(program);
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

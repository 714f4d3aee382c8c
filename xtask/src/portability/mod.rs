//! The library as users build it. `cargo xtask portability` tries other machines, linkers, systems
//! and compilers, and `cargo xtask package` the ways to come by the crates.

mod glibc;
mod guest;
pub mod package;
mod programs;
mod suite;
mod user_crate;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;

use crate::rows;
use crate::util::{output, root, run, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    checks: Vec<Check>,
    /// The user-mode emulator for aarch64 [default: qemu-aarch64 10 or later, fetched on Debian]
    #[arg(long, value_name = "PROGRAM")]
    qemu: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// The tests and examples, for aarch64 under qemu-user
    Aarch64,
    /// The tests of reserved words and of sleeping, on an arm64 kernel in a guest
    Aarch64Guest,
    /// The checker's tests of C, for aarch64 under qemu-user
    Aarch64Checker,
    /// The tests and examples, with glibc's rseq turned off
    NoRseq,
    /// The tests and examples, linked statically
    Static,
    /// Every hot path, in a signal handler, from a library that was loaded late
    Dlopen,
    /// No symbol needs a newer glibc than Rust does
    Glibc,
    /// A program that uses all five structures runs on musl
    Musl,
    /// A program with no std and no allocator links
    Bare,
    /// The library compiles for other systems, and their CPU hint tells threads apart
    Systems,
    /// The library works with the manifest's rust-version
    Oldest,
}

pub fn main(args: &Args) -> Result<()> {
    rows::run(rows::chosen(&args.checks, |check| match check {
        Check::Aarch64 => suite::on_aarch64(args.qemu.as_deref()),
        Check::Aarch64Guest => guest::reserved_words(),
        Check::Aarch64Checker => suite::checker_on_aarch64(args.qemu.as_deref()),
        Check::NoRseq => suite::without_rseq(),
        Check::Static => suite::linked_statically(),
        Check::Dlopen => programs::dlopen(),
        Check::Glibc => glibc::check(),
        Check::Musl => programs::musl(),
        Check::Bare => programs::bare(),
        Check::Systems => programs::systems(),
        Check::Oldest => programs::oldest(),
    }))
}

fn build_dir() -> PathBuf {
    target_dir().join("portability")
}

/// This machine's target, with that C library.
fn host_target(libc: &str) -> String {
    format!("{}-unknown-linux-{libc}", std::env::consts::ARCH)
}

/// Has rustup install the target's standard library, unless it is there.
fn require_target(target: &str) -> Result<()> {
    let libraries = output(Command::new("rustc").current_dir(root()).args([
        "--print=target-libdir",
        "--target",
        target,
    ]))?;
    if Path::new(libraries.trim()).exists() {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", target]))
        .with_context(|| format!("Rust's standard library for {target} is missing"))
}

//! `cargo xtask sanitize`: the native tests and a short soak, under each sanitizer.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::util::{STRUCTURES, output, progress, root, run, target_dir};

/// It reads the counts of glibc's `malloc`, which the sanitizers replace.
const COUNTS_MALLOC: &str = "a_fresh_threads_first_calls_allocate_nothing";

#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    tools: Vec<Tool>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    /// ThreadSanitizer, on the Rust, its standard library and the C
    Thread,
    /// AddressSanitizer on both languages, and UndefinedBehaviorSanitizer on the C
    Address,
    /// Miri, on the soak without its signals and forks
    Miri,
}

pub fn main(args: &Args) -> Result<()> {
    let tools = if args.tools.is_empty() {
        Tool::value_variants()
    } else {
        &args.tools
    };
    let host = output(Command::new("rustc").args(["+nightly", "--print", "host-tuple"])).context(
        "this needs: rustup toolchain install nightly --component rust-src --component miri",
    )?;
    let mut failed = Vec::new();
    for tool in tools {
        let value = tool.to_possible_value().expect("no variant is skipped");
        progress(value.get_name());
        if let Err(error) = tool.check(value.get_name(), host.trim()) {
            eprintln!("{error:#}");
            failed.push(value.get_name().to_owned());
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

impl Tool {
    fn check(self, name: &str, host: &str) -> Result<()> {
        // Naming the target keeps the flags from build scripts and macros.
        let nightly = |command: &[&str]| {
            let mut cargo = Command::new("cargo");
            cargo.current_dir(root()).arg("+nightly").args(command);
            cargo.args(["--package", "kslots-stress", "--target", host]);
            cargo.env("CARGO_TARGET_DIR", target_dir().join(name));
            cargo
        };
        let (build_std, c_flags) = match self {
            // Unless the standard library is instrumented too, its locks order nothing. gcc warns
            // that fences order nothing either, which can only add reports.
            Self::Thread => (Some("-Zbuild-std"), "-fsanitize=thread -Wno-tsan"),
            Self::Address => (
                None,
                "-fsanitize=address,undefined -fno-sanitize-recover=all",
            ),
            Self::Miri => {
                return run(nightly(&["miri", "run"])
                    .env("MIRIFLAGS", "-Zmiri-disable-isolation -Zmiri-num-cpus=2")
                    .args(["--", "2000"]));
            }
        };
        let sanitized = |command| {
            let mut cargo = nightly(&[command]);
            cargo.args(build_std);
            cargo.env("RUSTFLAGS", format!("-Zsanitizer={name}"));
            cargo.env("CFLAGS", c_flags);
            // Tests ask for more memory than there is, and expect an error.
            cargo.env("ASAN_OPTIONS", "allocator_may_return_null=1");
            cargo.env("TSAN_OPTIONS", "allocator_may_return_null=1");
            cargo
        };
        let tests = STRUCTURES.map(|test| format!("--test={test}"));
        run(sanitized("test").arg("--no-fail-fast").args(tests).args([
            "--",
            "--skip",
            COUNTS_MALLOC,
        ]))?;
        run(sanitized("run").args(["--", "1000000"]))
    }
}

//! `cargo xtask sanitize`: the native tests and a short soak, under each sanitizer.

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::rows;
use crate::util::{STRUCTURES, in_rust, nightly_host, root, run, target_dir};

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
    let host = &nightly_host()?;
    rows::run(rows::chosen(&args.tools, |tool| {
        tool.check(host).map(|()| String::new())
    }))
}

impl Tool {
    fn check(self, host: &str) -> Result<()> {
        let value = self.to_possible_value().expect("no variant is skipped");
        let name = value.get_name();
        // Naming the target keeps the flags from build scripts and macros.
        let nightly = |command: &[&str]| {
            let mut cargo = Command::new("cargo");
            cargo.current_dir(root()).arg("+nightly").args(command);
            cargo.args(["--target", host]);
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
                return run(nightly(&["miri", "run", "--package=kslots-soak"])
                    .env("MIRIFLAGS", "-Zmiri-num-cpus=2")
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
        let tests = STRUCTURES.map(|test| format!("--test={}", in_rust(test)));
        run(sanitized("test")
            .args(["--package=kslots", "--no-fail-fast"])
            .args(tests)
            .args(["--", "--skip", COUNTS_MALLOC]))?;
        run(sanitized("run").args(["--package=kslots-soak", "--", "1000000"]))
    }
}

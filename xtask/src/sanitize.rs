//! `cargo xtask sanitize` and `cargo xtask soak`: the native tests and the soak, built in other ways.

use std::process::Command;

use anyhow::Result;
use clap::ValueEnum;

use crate::rows::{self, Row};
use crate::util::{
    cargo, cpus, native_tests, nightly_host, progress, root, run, run_tests, target_dir,
};

/// It reads the counts of glibc's `malloc`, which the sanitizers replace.
const COUNTS_MALLOC: &str = "a_fresh_threads_first_calls_allocate_nothing";

/// Doc tests that make an `xol::Area`, whose executable memory Miri cannot map.
const MAKE_AN_AREA: [&str; 3] = ["xol::area::", "xol::builder::", "docs/xol.md"];

#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    tools: Vec<Tool>,
}

#[derive(clap::Args)]
pub struct SoakArgs {
    /// Stop after about this many calls, on all the structures together
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    operations: u64,
}

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    /// ThreadSanitizer, on the Rust, its standard library and the C
    Thread,
    /// AddressSanitizer on both languages, and UndefinedBehaviorSanitizer on the C
    Address,
    /// Miri, on the soak without its signals and forks
    Miri,
    /// Miri, on the doc tests and the single-threaded native tests
    MiriTests,
}

pub fn main(args: &Args) -> Result<()> {
    let host = &nightly_host()?;
    rows::run(rows::chosen(&args.tools, |tool| {
        match tool {
            // Unless the standard library is instrumented too, its locks order nothing. gcc warns
            // that fences order nothing either, which can only add reports.
            Tool::Thread => sanitizer(host, "thread", &["-Zbuild-std"], "-Wno-tsan"),
            Tool::Address => {
                let c_flags = "-fsanitize=undefined -fno-sanitize-recover=all";
                sanitizer(host, "address", &[], c_flags)
            }
            Tool::Miri => {
                let mut cargo = miri("run");
                run(with_soak(cargo.env("MIRIFLAGS", "-Zmiri-num-cpus=2"), 2000))
            }
            Tool::MiriTests => miri_tests(),
        }?;
        Ok(String::new())
    }))
}

pub fn soak(args: &SoakArgs) -> Result<()> {
    progress(format_args!("soaking for {} operations", args.operations));
    run(with_soak(
        cargo().args(["run", "--quiet", "--release"]),
        args.operations,
    ))
}

fn with_soak(cargo_run: &mut Command, operations: u64) -> &mut Command {
    cargo_run.args(["--package=kslots-soak", "--", &operations.to_string()])
}

/// Nightly cargo, with a build directory for this tool.
fn nightly(tool: &str) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(root()).arg("+nightly");
    cargo.env("CARGO_TARGET_DIR", target_dir().join(tool));
    cargo
}

fn sanitizer(host: &str, name: &str, options: &[&str], c_flags: &str) -> Result<()> {
    let cargo = |subcommand| {
        let mut cargo = nightly(name);
        // Naming the target keeps the flags from build scripts and macros.
        cargo.args([subcommand, "--target", host]).args(options);
        cargo.env("RUSTFLAGS", format!("-Zsanitizer={name}"));
        cargo.env("CFLAGS", format!("-fsanitize={name} {c_flags}"));
        // Tests ask for more memory than there is, and expect an error.
        cargo.env("ASAN_OPTIONS", "allocator_may_return_null=1");
        cargo.env("TSAN_OPTIONS", "allocator_may_return_null=1");
        cargo
    };
    run(cargo("test")
        .args(["--package=kslots", "--no-fail-fast"])
        .args(native_tests())
        .args(["--", "--skip", COUNTS_MALLOC]))?;
    run(with_soak(&mut cargo("run"), 1_000_000))
}

fn miri(subcommand: &str) -> Command {
    let mut cargo = nightly("miri");
    cargo.args(["miri", subcommand]);
    cargo
}

/// Miri interprets a program on one CPU, so each test program is a row, and several run at once.
fn miri_tests() -> Result<()> {
    run(&mut miri("setup"))?;
    let row = |target: String| {
        Row::new(target.clone(), move || {
            let mut cargo = miri("test");
            cargo.args(["--package=kslots", "--package=kslots-manual", &target, "--"]);
            cargo.args(MAKE_AN_AREA.map(|test| format!("--skip={test}")));
            // Miri cannot switch stacks, as the checker does.
            cargo.arg("--skip=docs/checker.md");
            Ok(format!("{} tests", run_tests(&mut cargo)?))
        })
    };
    let targets = ["--doc".into()].into_iter().chain(native_tests());
    rows::run_at_once(targets.map(row).collect(), cpus())
}

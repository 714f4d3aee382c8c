//! The library's own tests and examples, built or run in another way.
//!
//! The models are left out: they never reach the native platform.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{build_dir, host_target, require_target};
use crate::kernel::arch::Arch;
use crate::kernel::host::{self, Need};
use crate::kernel::qemu;
use crate::util::{cargo, native_tests, output, root, run_tests, unoptimized};

pub const AARCH64: &str = "aarch64-unknown-linux-gnu";

/// Tests of what qemu-user does not emulate.
const NOT_EMULATED: [(&str, &str); 1] = [(
    "a_child_with_its_parents_process_id_leaves_what_it_mapped_there_alone",
    "qemu-user refuses seccomp",
)];

pub fn without_rseq() -> Result<String> {
    let configure = |cargo: &mut Command| {
        cargo.env("GLIBC_TUNABLES", "glibc.pthread.rseq=0");
    };
    run_all(configure, &[])
}

pub fn linked_statically() -> Result<String> {
    let target = host_target("gnu");
    let configure = |cargo: &mut Command| {
        for_target(cargo, &target)
            .env_remove("CARGO_ENCODED_RUSTFLAGS")
            .env("RUSTFLAGS", "-C target-feature=+crt-static");
    };
    let report = run_all(configure, &[])?;
    let example = build_dir().join(&target).join("debug/examples/freelist");
    let headers = output(
        Command::new("readelf")
            .arg("--program-headers")
            .arg(example),
    )?;
    ensure!(!headers.contains("INTERP"), "it was linked dynamically");
    Ok(report)
}

/// Runs `check`, which gets a way to make cargo build for aarch64 and run the result under QEMU.
fn emulated(
    qemu: Option<&Path>,
    check: impl FnOnce(&dyn Fn(&mut Command)) -> Result<String>,
) -> Result<String> {
    require_aarch64()?;
    let qemu = &qemu.map_or_else(qemu::user_aarch64, |given| Ok(given.into()))?;
    let version = output(Command::new(qemu).arg("--version"))?;
    let version = version.lines().next().unwrap_or_default();

    let configure = |cargo: &mut Command| {
        for_aarch64(cargo)
            .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", qemu)
            // For the tests that start themselves again.
            .env("KSLOTS_TEST_RUNNER", qemu);
        if std::env::var_os("QEMU_LD_PREFIX").is_none() {
            cargo.env("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu");
        }
    };
    let report = check(&configure).with_context(|| format!("under {version}"))?;
    Ok(format!("{report}\n  emulated by {version}"))
}

pub fn on_aarch64(qemu: Option<&Path>) -> Result<String> {
    emulated(qemu, |configure| run_all(configure, &NOT_EMULATED))
}

/// The checker's tests of C that start no second checker, which would not be emulated.
pub fn checker_on_aarch64(qemu: Option<&Path>) -> Result<String> {
    host::require([Need::program("clang", "clang")])?;
    emulated(qemu, |configure| {
        let mut cargo = cargo();
        configure(cargo.args([
            "test",
            "--quiet",
            "--package=kslots-check",
            "--test=checker",
        ]));
        cargo.env("CLANG", "clang --target=aarch64-linux-gnu");
        let tests = run_tests(cargo.args(["--", "c_files::", "gallery::"]))?;
        Ok(format!("{tests} tests"))
    })
}

/// Gets the tools that build for aarch64.
pub fn require_aarch64() -> Result<()> {
    let mut needs = Vec::new();
    if !Arch::Arm64.is_host() {
        let package = Arch::Arm64.names().cross_package;
        needs.push(Need::program(aarch64_linker(), package));
        needs.push(Need::package("libc6-dev-arm64-cross"));
    }
    host::require(needs)?;
    require_target(AARCH64)
}

fn aarch64_linker() -> String {
    format!("{}gcc", Arch::Arm64.tool_prefix())
}

pub fn for_aarch64(cargo: &mut Command) -> &mut Command {
    let variable = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER";
    for_target(cargo, AARCH64).env(variable, aarch64_linker())
}

fn for_target<'a>(cargo: &'a mut Command, target: &str) -> &'a mut Command {
    cargo
        .args(["--target", target])
        .args(unoptimized())
        .env("CARGO_TARGET_DIR", build_dir())
}

fn run_all(configure: impl Fn(&mut Command), skips: &[(&str, &str)]) -> Result<String> {
    let cargo = |subcommand| {
        let mut cargo = cargo();
        configure(cargo.args([subcommand, "--quiet", "--package", "kslots"]));
        cargo
    };
    let tests = run_tests(
        cargo("test")
            .args(["--no-fail-fast", "--lib"])
            .args(native_tests())
            .arg("--")
            .args(skips.iter().flat_map(|(test, _)| ["--skip", test])),
    )?;

    let mut examples = 0;
    for entry in fs::read_dir(root().join("examples"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "rs") {
            output(cargo("run").arg("--example").args(path.file_stem()))?;
            examples += 1;
        }
    }
    let skips = skips
        .iter()
        .map(|(test, why)| format!("\n  skipped {test}: {why}"));
    Ok(format!(
        "{tests} tests, {examples} examples{}",
        skips.collect::<String>()
    ))
}

//! `cargo xtask lint`: every linter, on every file.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::kernel::arch::Arch;
use crate::kernel::debian::{self, Wanted};
use crate::kernel::host::{self, Need};
use crate::kernel::module::Workspace;
use crate::kernel::packages::Archive;
use crate::kernel::tree::Kernel;
use crate::kernel::{DEFAULT_SERIES, cache};
use crate::rows;
use crate::util::{cargo, repository_files, root, run};

/// The C that runs in a kernel. The rest runs in user space.
const KERNEL_C: [&str; 5] = [
    "kernel-port/include/",
    "kernel-port/module/",
    "kernel-port/integration/glue/",
    "kernel-port/integration/checks/gate/",
    "kernel-port/integration/experiments/module/",
];

/// checkpatch's messages that hold only where the kernel's own API is at hand.
const KERNEL_ONLY_MESSAGES: &[&str] = &[
    // The shim defines the kernel's types and attributes from C's own.
    "BIT_MACRO",
    "CAMELCASE",
    "NEW_TYPEDEFS",
    "PREFER_DEFINED_ATTRIBUTE_MACRO",
    "PREFER_KERNEL_TYPES",
    "VOLATILE",
    // These take the shim's definition of a kernel call for a careless use of it.
    "AVOID_BUG",
    "DATA_RACE",
    "EXPORT_SYMBOL",
    "MEMORY_BARRIER",
    "PRINTK_WITHOUT_KERN_LEVEL",
    "USE_LOCKDEP",
    "WAITQUEUE_ACTIVE",
    // Its macros take the kernel's arguments, whether or not they need them.
    "COMPLEX_MACRO",
    "MACRO_ARG_PRECEDENCE",
    "MACRO_ARG_REUSE",
    "MACRO_ARG_UNUSED",
    // Some of them define functions.
    "MACRO_WITH_FLOW_CONTROL",
    // Some take a statement as an argument.
    "ASSIGN_IN_IF",
    "TRAILING_STATEMENTS",
    // What Rust defines is declared where it is used.
    "AVOID_EXTERNS",
];

#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    linters: Vec<Linter>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Linter {
    Rustfmt,
    Clippy,
    Rustdoc,
    Shellcheck,
    Checkpatch,
    KernelDoc,
    Sparse,
}

pub fn main(args: &Args) -> Result<()> {
    rows::run(rows::chosen(&args.linters, |linter| {
        linter.check().map(|()| String::new())
    }))
}

impl Linter {
    fn check(self) -> Result<()> {
        match self {
            Self::Rustfmt => run(cargo().args(["fmt", "--all", "--check"])),
            Self::Clippy => run(cargo()
                .args(["clippy", "--workspace", "--all-targets"])
                .args(["--", "-D", "warnings"])),
            Self::Rustdoc => run(cargo()
                .args(["doc", "--no-deps", "--lib"])
                .args(["--package=kslots", "--package=kslots-check"])
                .env("RUSTDOCFLAGS", "-D warnings")),
            Self::Shellcheck => shellcheck(),
            Self::Checkpatch => checkpatch(),
            Self::KernelDoc => kernel_doc(),
            Self::Sparse => sparse(),
        }
    }
}

/// Those of the repository's regular files that match one of git's patterns.
fn files(patterns: &[&str]) -> Result<Vec<String>> {
    host::require([Need::program("git", "git")])?;
    let mut files = repository_files(patterns)?;
    files.retain(|name| root().join(name).is_file());
    Ok(files)
}

/// The kernel's C files, and the others.
fn c_files() -> Result<(Vec<String>, Vec<String>)> {
    let in_kernel = |file: &String| KERNEL_C.iter().any(|dir| file.starts_with(dir));
    Ok(files(&["*.c", "*.h"])?.into_iter().partition(in_kernel))
}

fn in_root(program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(root());
    command
}

/// The kernel whose headers and scripts the C is checked with.
fn kernel() -> Result<Kernel> {
    if host::is_debian() {
        debian::kernel(Arch::host()?, Wanted::Series(DEFAULT_SERIES), "cloud")
    } else {
        Kernel::running()
    }
}

fn shellcheck() -> Result<()> {
    host::require([Need::program("shellcheck", "shellcheck")])?;
    let is_shell = |file: &String| {
        let text = std::fs::read_to_string(root().join(file)).unwrap_or_default();
        let first = text.lines().next().unwrap_or_default();
        file.ends_with(".sh") || (first.starts_with("#!") && first.ends_with("sh"))
    };
    run(in_root("shellcheck").args(files(&[])?.into_iter().filter(is_shell)))
}

fn checkpatch() -> Result<()> {
    host::require([Need::package("perl"), Need::program("xz", "xz-utils")])?;
    let script = checkpatch_script()?;
    let (kernel_files, user_files) = c_files()?;
    let mut clean = true;
    for (files, ignored) in [(kernel_files, &[][..]), (user_files, KERNEL_ONLY_MESSAGES)] {
        if !files.is_empty() {
            let mut checkpatch = in_root(&script);
            checkpatch
                .args([
                    "--no-tree",
                    "--strict",
                    "--terse",
                    "--no-summary",
                    "--show-types",
                ])
                .args(ignored.iter().map(|message| format!("--ignore={message}")))
                .arg("--file")
                .args(files);
            clean &= checkpatch
                .status()
                .context("cannot start checkpatch.pl")?
                .success();
        }
    }
    ensure!(clean, "checkpatch found the faults above");
    Ok(())
}

/// Debian packages checkpatch only with the whole source. Others put it with the headers.
fn checkpatch_script() -> Result<PathBuf> {
    if !host::is_debian() {
        return Ok(kernel()?.build_dir.join("scripts/checkpatch.pl"));
    }
    let dir = cache::entry(&format!("checkpatch-{DEFAULT_SERIES}"), |dir| {
        let source = format!("linux-source-{DEFAULT_SERIES}");
        let package = tempfile::tempdir_in(dir)?;
        Archive::open(Arch::host()?)?.unpack(&source, package.path())?;
        let scripts = ["checkpatch.pl", "spelling.txt", "const_structs.checkpatch"];
        run(Command::new("tar")
            .current_dir(dir)
            .args([
                "--strip-components=2",
                "--occurrence",
                "--no-same-owner",
                "-xf",
            ])
            .arg(package.path().join(format!("usr/src/{source}.tar.xz")))
            .args(scripts.map(|script| format!("{source}/scripts/{script}"))))
    })?;
    Ok(dir.join("checkpatch.pl"))
}

fn kernel_doc() -> Result<()> {
    host::require([Need::package("perl")])?;
    let mut kernel_doc = in_root(kernel()?.build_dir.join("scripts/kernel-doc"));
    expect_silence(
        kernel_doc.args(["-none", "-Wall"]).args(c_files()?.0),
        |_| true,
    )
}

fn sparse() -> Result<()> {
    let needs = host::to_build(Arch::host()?);
    host::require(needs.into_iter().chain([Need::program("sparse", "sparse")]))?;
    let kernel = kernel()?;
    let workspace = Workspace::open("lint", &kernel)?;
    // Sparse has things to say of Linux's own headers too.
    expect_silence(workspace.make().args(["C=2", "W=1"]), |line| {
        line.split(':')
            .next()
            .is_some_and(|file| file.contains("kernel-port/"))
            && (line.contains(" warning: ") || line.contains(" error: "))
    })
}

/// For tools that warn and still succeed: fails on any line that `is_ours` picks.
fn expect_silence(command: &mut Command, is_ours: impl Fn(&str) -> bool) -> Result<()> {
    let program = command.get_program().display().to_string();
    let done = command
        .output()
        .with_context(|| format!("cannot start {program}"))?;
    let text = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    ensure!(done.status.success(), "{text}{program} failed");
    let ours: Vec<_> = text.lines().filter(|line| is_ours(line)).collect();
    ensure!(ours.is_empty(), "{}", ours.join("\n"));
    Ok(())
}

//! Tries `kslots-report record` in the guest.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use kslots_report::Metric;

use super::read;
use crate::kernel::arch::Arch;
use crate::kernel::initramfs::Initramfs;
use crate::kernel::program::add_libraries;
use crate::util::{cargo, progress, root, run, target_dir};

/// Adds command.sh, and what it runs. `dir` is for what has to be built.
pub fn add(initramfs: &Initramfs, arch: Arch, dir: &Path) -> Result<()> {
    progress("building kslots-report");
    run(cargo().args(["build", "--quiet", "--package=kslots-report"]))?;
    let report = target_dir().join("debug/kslots-report");
    initramfs.add(&report, "bin/kslots-report")?;
    add_libraries(initramfs, arch, &report)?;

    let (sources, loader) = (root().join("xtask/src/profile"), dir.join("with-sched-ext"));
    let mut gcc = Command::new("gcc");
    gcc.args(["-Wall", "-Werror", "-o"]).arg(&loader);
    run(gcc.arg(sources.join("with_sched_ext.c")))?;
    initramfs.add(&loader, "bin/with-sched-ext")?;

    // Where the command looks for the module's sources.
    let makefile = root().join("kernel-port/Makefile");
    initramfs.add(&makefile, &makefile.to_string_lossy())?;
    initramfs.add(&sources.join("command.sh"), "command.sh")
}

/// Judges the captures that command.sh has left in `dir`.
pub fn check(dir: &Path) -> Result<()> {
    let program = read(dir, "program")?;
    ensure!(
        program.tasks.iter().any(|task| task.name == "profiled"),
        "the capture of a program lacks that program"
    );
    let tells_of_sched_ext = |warning: &String| warning.contains("sched_ext");
    ensure!(!program.warnings.iter().any(tells_of_sched_ext));
    let Ok(report) = fs::read_to_string(dir.join("sched_ext.txt")) else {
        println!("`kslots-report record` works. This kernel has no sched_ext to try it under.");
        return Ok(());
    };
    let waits = read(dir, "sched_ext")?
        .overall(Metric::Wait)
        .durations
        .count();
    ensure!(
        waits > 0 && report.contains("left no load balancing to time"),
        "under sched_ext, the report is:\n{report}"
    );
    println!("`kslots-report record` works, and says when sched_ext leaves no balancing.");
    Ok(())
}

//! The memory model and the litmus tests of the newest Linux that Debian stable offers.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::kernel::arch::Arch;
use crate::kernel::cache;
use crate::kernel::debian::Wanted;
use crate::kernel::host::{self, Need};
use crate::kernel::packages::{Archive, STABLE};
use crate::util::{progress, run};

pub const MODEL: &str = "tools/memory-model";
const MORE_TESTS: &str = "Documentation/litmus-tests";

/// A source tree that has only those two directories.
pub fn fetch() -> Result<PathBuf> {
    let archive = Archive::open_release(STABLE, Arch::host()?)?;
    let series = |package: &String| match package.strip_prefix("linux-source-")?.parse() {
        Ok(Wanted::Series(series)) => Some(series),
        _ => None,
    };
    let packages = archive.names("linux-source-")?;
    let newest = packages.iter().filter_map(series).max();
    let newest = newest.context("Debian stable has no linux-source package")?;
    progress(format_args!("using the memory model of Linux {newest}"));

    cache::entry(&format!("linux-memory-model-{newest}"), |dir| {
        host::require([Need::program("xz", "xz-utils")])?;
        let source = format!("linux-source-{newest}");
        let package = tempfile::tempdir_in(dir)?;
        archive.unpack(&source, package.path())?;
        run(Command::new("tar")
            .current_dir(dir)
            .args(["--strip-components=1", "--no-same-owner", "-xf"])
            .arg(package.path().join(format!("usr/src/{source}.tar.xz")))
            .args([MODEL, MORE_TESTS].map(|part| format!("{source}/{part}"))))
    })
}

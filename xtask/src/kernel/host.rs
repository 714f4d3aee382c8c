//! The programs that the host must have, installed when we may.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::arch::Arch;
use crate::util::{output, progress};

/// Something that the host must have, and the Debian package that brings it.
pub struct Need {
    program: Option<String>,
    package: &'static str,
}

impl Need {
    pub fn program(program: impl Into<String>, package: &'static str) -> Self {
        Self {
            program: Some(program.into()),
            package,
        }
    }

    /// A package with no program to look for. Only Debian is asked for it.
    pub fn package(package: &'static str) -> Self {
        Self {
            program: None,
            package,
        }
    }

    fn is_met(&self) -> bool {
        match &self.program {
            Some(program) => find_program(program).is_some(),
            None => !is_debian() || is_installed(self.package),
        }
    }
}

/// What building a module for `arch` takes.
pub fn to_build(arch: Arch) -> Vec<Need> {
    vec![
        Need::program("make", "make"),
        Need::program(
            format!("{}gcc", arch.tool_prefix()),
            arch.compiler_package(),
        ),
        // objtool links against it. The -dev package keeps its name across releases.
        Need::package("libelf-dev"),
    ]
}

/// What booting a guest takes, beside [QEMU](super::qemu).
pub fn to_boot() -> Vec<Need> {
    vec![Need::program("cpio", "cpio")]
}

/// Installs what is missing when root on Debian. Otherwise the error says how to.
pub fn require(needs: impl IntoIterator<Item = Need>) -> Result<()> {
    let missing: Vec<Need> = needs.into_iter().filter(|need| !need.is_met()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if !is_debian() {
        let programs: Vec<_> = missing
            .into_iter()
            .filter_map(|need| need.program)
            .collect();
        bail!(
            "not on PATH: {}; docs/kernel.md names the packages",
            programs.join(", ")
        );
    }
    let mut packages: Vec<_> = missing.iter().map(|need| need.package).collect();
    packages.sort_unstable();
    packages.dedup();
    let list = packages.join(" ");
    if !fs::metadata("/proc/self").is_ok_and(|process| process.uid() == 0) {
        bail!(
            "some packages are missing. Install them with:\n  \
             sudo sh -c 'apt-get update && apt-get install --no-install-recommends {list}'"
        );
    }
    progress(format_args!("installing {list}"));
    output(Command::new("apt-get").arg("update"))?;
    output(
        Command::new("apt-get")
            .env("DEBIAN_FRONTEND", "noninteractive")
            .args(["-o", "DPkg::Lock::Timeout=300"])
            .args(["install", "--yes", "--no-install-recommends"])
            .args(packages),
    )?;
    Ok(())
}

/// Debian itself: its derivatives package their kernels in other ways.
pub fn is_debian() -> bool {
    fs::read_to_string("/etc/os-release").is_ok_and(|os| os.lines().any(|line| line == "ID=debian"))
}

/// The host's release of Debian, such as trixie.
pub fn codename() -> Result<String> {
    ensure!(
        is_debian(),
        "only a Debian host can fetch Debian's packages"
    );
    fs::read_to_string("/etc/os-release")?
        .lines()
        .find_map(|line| line.strip_prefix("VERSION_CODENAME=").map(String::from))
        .context("/etc/os-release has no VERSION_CODENAME")
}

pub fn find_program(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
}

fn is_installed(package: &str) -> bool {
    output(Command::new("dpkg-query").args(["-W", "-f", "${db:Status-Status}\n", package]))
        .is_ok_and(|states| states.lines().any(|state| state == "installed"))
}

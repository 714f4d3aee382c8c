//! Debian's packages for either architecture, unpacked without installing them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::arch::Arch;
use super::{cache, host};
use crate::util::{output, progress};

/// The host's package sources as a machine of some architecture sees them.
/// Its state is private, so it needs no root and changes nothing on the host.
pub struct Archive {
    arch: Arch,
    state: TempDir,
}

impl Archive {
    pub fn open(arch: Arch) -> Result<Self> {
        ensure!(
            host::is_debian(),
            "only a Debian host can fetch Debian's packages"
        );
        progress(format_args!("reading Debian's package lists for {arch}"));
        let state = TempDir::new()?;
        for dir in ["lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(state.path().join(dir))?;
        }
        fs::write(state.path().join("status"), "")?;
        let archive = Self { arch, state };
        output(archive.apt("apt-get").arg("update"))?;
        Ok(archive)
    }

    /// One control field of the newest version of a package, if both exist.
    pub fn field(&self, package: &str, field: &str) -> Option<String> {
        let control = output(
            self.apt("apt-cache")
                .args(["show", "--no-all-versions", package]),
        );
        let prefix = format!("{field}: ");
        control
            .ok()?
            .lines()
            .find_map(|line| line.strip_prefix(&prefix).map(String::from))
    }

    /// The package that `package` depends on whose name starts with `prefix`.
    pub fn dependency(&self, package: &str, prefix: &str) -> Result<String> {
        self.field(package, "Depends")
            .unwrap_or_default()
            .split([',', ' '])
            .find(|name| name.starts_with(prefix))
            .map(String::from)
            .with_context(|| format!("{package} depends on no {prefix}* package"))
    }

    /// Downloads a package, and unpacks it below `dir`.
    pub fn unpack(&self, package: &str, dir: &Path) -> Result<()> {
        progress(format_args!("fetching {package}"));
        let download = TempDir::new_in(dir)?;
        output(
            self.apt("apt-get")
                .args(["download", package])
                .current_dir(&download),
        )?;
        let deb = fs::read_dir(&download)?
            .next()
            .with_context(|| format!("apt-get downloaded nothing for {package}"))??;
        output(Command::new("dpkg-deb").arg("-x").arg(deb.path()).arg(dir))?;
        Ok(())
    }

    fn apt(&self, program: &str) -> Command {
        let (arch, state) = (self.arch.names().debian, self.state.path().display());
        let mut apt = Command::new(program);
        for option in [
            format!("APT::Architecture={arch}"),
            format!("APT::Architectures={arch}"),
            format!("Dir::State::Lists={state}/lists"),
            format!("Dir::State::status={state}/status"),
            format!("Dir::Cache={state}/cache"),
            "Dir::Cache::pkgcache=pkgcache.bin".into(),
            "Acquire::Languages=none".into(),
            "Acquire::Retries=3".into(),
        ] {
            apt.args(["-o", &option]);
        }
        apt.env("LC_ALL", "C");
        apt
    }
}

/// A statically linked busybox for `arch`: Debian's, or off Debian the host's.
pub fn busybox(arch: Arch) -> Result<PathBuf> {
    if !host::is_debian() {
        ensure!(
            arch.is_host(),
            "off Debian there is no busybox for a {arch} guest"
        );
        // ldd fails on a static program.
        return host::find_program("busybox")
            .filter(|busybox| output(Command::new("ldd").arg(busybox)).is_err())
            .context("no statically linked busybox on PATH; docs/kernel.md names the packages");
    }
    let dir = cache::entry(&format!("busybox-{arch}"), |dir| {
        Archive::open(arch)?.unpack("busybox-static", dir)
    })?;
    ["bin/busybox", "usr/bin/busybox"]
        .into_iter()
        .map(|path| dir.join(path))
        .find(|path| path.is_file())
        .with_context(|| format!("no busybox in {}", dir.display()))
}

//! Debian's packages, of any current release and either architecture, unpacked without
//! installing them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::arch::Arch;
use super::{cache, host};
use crate::util::{output, progress};

/// Debian's current release. Its backports have the newest Linux.
pub const STABLE: &str = "stable";
pub const OLDSTABLE: &str = "oldstable";
pub const UNSTABLE: &str = "sid";

/// One release with its security updates, as a machine of some architecture sees it.
/// Its apt state is private, so it needs no root and changes nothing on the host.
pub struct Archive {
    pub arch: Arch,
    /// As it was asked for.
    release: String,
    codename: String,
    state: TempDir,
}

impl Archive {
    /// The host's own release.
    pub fn open(arch: Arch) -> Result<Self> {
        Self::open_release(&host::codename()?, arch)
    }

    /// `release` is a codename, [`STABLE`], [`OLDSTABLE`] or [`UNSTABLE`].
    pub fn open_release(release: &str, arch: Arch) -> Result<Self> {
        let mirrors = Mirrors::of_host()?;
        progress(format_args!(
            "reading the package lists of Debian {release} for {arch}"
        ));
        let state = TempDir::new()?;
        let dir = state.path();
        for subdir in ["lists/partial", "cache/archives/partial", "empty"] {
            fs::create_dir_all(dir.join(subdir))?;
        }
        fs::write(dir.join("status"), "")?;
        fs::write(dir.join("apt.conf"), configuration(dir, arch))?;
        let mut archive = Self {
            arch,
            release: release.into(),
            codename: release.into(),
            state,
        };
        // The other suites go by codename, since not every mirror keeps their aliases fresh.
        if [STABLE, OLDSTABLE].contains(&release) {
            archive.update(&format!("deb {} {release} main\n", mirrors.main))?;
            let format = "--format=$(CODENAME)";
            let codenames = output(archive.apt("apt-get").args(["indextargets", format]))?;
            let codename = codenames.lines().next();
            archive.codename = codename.context("the mirror gave no codename")?.into();
        }
        archive.update(&mirrors.sources(release, &archive.codename))?;
        Ok(archive)
    }

    fn update(&self, sources: &str) -> Result<()> {
        fs::write(self.state.path().join("sources.list"), sources)?;
        let mut apt = self.apt("apt-get");
        apt.args(["-o", "pkgCacheFile::Generate=false"]);
        output(apt.args(["update", "--error-on=any"])).map(drop)
    }

    /// The same release, for programs that run on the host.
    pub fn for_host(self) -> Result<Self> {
        if self.arch.is_host() {
            return Ok(self);
        }
        Self::open_release(&self.release, Arch::host()?)
    }

    /// Whether its programs run on the host's libraries.
    pub fn is_hosts_release(&self) -> Result<bool> {
        Ok(self.codename == host::codename()?)
    }

    /// The packages whose names start with `prefix`.
    pub fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let names = output(self.apt("apt-cache").args(["pkgnames", prefix]))?;
        Ok(names.lines().map(String::from).collect())
    }

    /// The package that `package` depends on whose name starts with `prefix`.
    pub fn dependency(&self, package: &str, prefix: &str) -> Result<String> {
        let control = output(
            self.apt("apt-cache")
                .args(["show", "--no-all-versions", package]),
        )?;
        (control.lines())
            .filter_map(|line| line.strip_prefix("Depends: "))
            .flat_map(|depends| depends.split([',', ' ']))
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
        extract_all(download.path(), dir)
    }

    /// The same for several packages and all that they depend on, the C library included.
    pub fn unpack_with_dependencies(&self, packages: &[&str], dir: &Path) -> Result<()> {
        progress(format_args!(
            "fetching {}, with their libraries",
            packages.join(", ")
        ));
        let download = TempDir::new_in(dir)?;
        let archives = format!("Dir::Cache::archives={}", download.path().display());
        fs::create_dir(download.path().join("partial"))?;
        output(
            self.apt("apt-get")
                .args(["-o", &archives, "install", "--download-only", "--yes"])
                .arg("--no-install-recommends")
                .args(packages),
        )?;
        extract_all(download.path(), dir)
    }

    fn apt(&self, program: &str) -> Command {
        let mut apt = Command::new(program);
        apt.arg("-c").arg(self.state.path().join("apt.conf"));
        apt.env("LC_ALL", "C");
        apt
    }
}

/// Where the host gets Debian from.
#[derive(Debug)]
struct Mirrors {
    main: String,
    security: Option<String>,
}

impl Mirrors {
    fn of_host() -> Result<Self> {
        let codename = host::codename()?;
        let targets = output(Command::new("apt-get").args([
            "indextargets",
            "--no-release-info",
            "--format=$(REPO_URI) $(RELEASE)",
            "Identifier: Packages",
            "Component: main",
        ]))?;
        Self::parse(&targets, &codename)
    }

    /// Each line of `targets` is a mirror and a suite.
    fn parse(targets: &str, codename: &str) -> Result<Self> {
        let releases = [codename, STABLE, OLDSTABLE, "testing", "unstable", "sid"];
        let mirror_of = |suffix: &str| {
            let targets = targets.lines().filter_map(|line| line.split_once(' '));
            releases.iter().find_map(|release| {
                let wanted = format!("{release}{suffix}");
                let (mirror, _) = targets.clone().find(|(_, suite)| *suite == wanted)?;
                Some(mirror.to_owned())
            })
        };
        Ok(Self {
            // Other vendors name their suites after Debian's too, but have no `-updates`.
            main: (mirror_of("-updates").or_else(|| mirror_of("")))
                .with_context(|| format!("apt's sources name no mirror of Debian {codename}"))?,
            security: mirror_of("-security"),
        })
    }

    /// A `sources.list`. Only stable is sure to have backports, and unstable has no security suite.
    fn sources(&self, release: &str, codename: &str) -> String {
        let mut list = format!("deb {} {release} main\n", self.main);
        if release == STABLE {
            list += &format!("deb {} {codename}-backports main\n", self.main);
        }
        if let Some(mirror) = self.security.as_ref().filter(|_| release != UNSTABLE) {
            list += &format!("deb {mirror} {codename}-security main\n");
        }
        list
    }
}

/// Read after the host's own, whose proxies and keys still apply, but not its pins or hooks.
fn configuration(state: &Path, arch: Arch) -> String {
    let (state, arch) = (state.display(), arch.names().debian);
    format!(
        r#"#clear APT::Architectures;
#clear APT::Default-Release;
#clear APT::Update;
APT::Architecture "{arch}";
APT::Architectures "{arch}";
Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled "false";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
Acquire::GzipIndexes "false";
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Cache "{state}/cache";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Etc::Preferences "{state}/status";
Dir::Etc::PreferencesParts "{state}/empty";
Dir::Etc::SourceList "{state}/sources.list";
Dir::Etc::SourceParts "{state}/empty";
Dir::Log "{state}";
Dir::State "{state}";
Dir::State::Lists "{state}/lists";
Dir::State::status "{state}/status";
"#
    )
}

fn extract_all(downloads: &Path, dir: &Path) -> Result<()> {
    for entry in fs::read_dir(downloads)? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            output(Command::new("dpkg-deb").arg("-x").arg(file).arg(dir))?;
        }
    }
    Ok(())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_release_comes_from_the_hosts_mirrors_and_no_vendors() {
        let targets = "file:/vendor/ bookworm\nfile:/main/ bookworm\n\
                       file:/main/ bookworm-updates\nfile:/fixes/ bookworm-security\n";
        assert_eq!(
            Mirrors::parse(targets, "bookworm")
                .unwrap()
                .sources(STABLE, "trixie"),
            "deb file:/main/ stable main\ndeb file:/main/ trixie-backports main\n\
             deb file:/fixes/ trixie-security main\n"
        );
    }

    #[test]
    fn one_source_is_enough_and_none_is_an_error() {
        assert_eq!(
            Mirrors::parse("file:/main/ trixie\n", "trixie")
                .unwrap()
                .sources(OLDSTABLE, "bookworm"),
            "deb file:/main/ oldstable main\n"
        );
        let error = Mirrors::parse("file:/vendor/ nodistro\n", "trixie").unwrap_err();
        assert!(error.to_string().contains("no mirror of Debian trixie"));
    }
}

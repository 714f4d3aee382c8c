//! Debian's kernels: which series it offers, and fetching one with the tools to build for it.

use std::collections::BTreeSet;
use std::path::Path;
use std::str::FromStr;
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail};

use super::arch::Arch;
use super::packages::{Archive, OLDSTABLE, STABLE};
use super::tree::Kernel;
use super::{cache, host, sysroot};

/// The first two numbers of a Linux version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(pub u32, pub u32);

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// A series as the command line names it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Series(Series),
    Newest,
}

impl FromStr for Wanted {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let series = || {
            let (major, minor) = text.split_once('.')?;
            Some(Series(major.parse().ok()?, minor.parse().ok()?))
        };
        match text {
            "newest" => Ok(Self::Newest),
            _ => series()
                .map(Self::Series)
                .ok_or("give a series of two numbers, such as 6.12, or `newest`"),
        }
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Series(series) => series.fmt(f),
            Self::Newest => f.write_str("newest"),
        }
    }
}

/// Debian's newest build of a series, in a flavour such as cloud or rt.
pub fn kernel(arch: Arch, wanted: Wanted, flavour: &str) -> Result<Kernel> {
    // `newest` is looked up each time, so that a warm cache cannot hold it back.
    let (series, found) = match wanted {
        Wanted::Series(series) => (series, None),
        Wanted::Newest => {
            let archive = Archive::open_release(STABLE, arch)?;
            let build = (builds(&archive, flavour)?.into_iter().max())
                .with_context(|| format!("Debian stable has no {flavour} kernel for {arch}"))?;
            (build.series, Some((archive, build)))
        }
    };
    let host = format!("{}-{}", Arch::host()?, host::codename()?);
    let name = format!("linux-{series}-{flavour}-{arch}-on-{host}");
    let dir = cache::entry(&name, |dir| {
        let (archive, build) = found.map_or_else(|| find(arch, series, flavour), Ok)?;
        fetch(archive, &build.release, dir)
    })?;

    let release = fs::read_to_string(dir.join("release"))?;
    let mut kernel = Kernel::new(
        dir.join(format!("usr/src/linux-headers-{release}")),
        Some(dir.join("vmlinuz")),
    )?;
    kernel.release = release;
    // The headers ask for gcc by its version, which only its alias is sure to have.
    let compiler = format!("{}gcc", arch.tool_prefix());
    let tools = dir.join("usr/bin");
    if tools.join(&compiler).exists() {
        let path = format!("PATH={}:{}", tools.display(), env::var("PATH")?);
        kernel.make_variables.push(path);
    }
    kernel.make_variables.push(format!("CC={compiler}"));
    Ok(kernel)
}

/// One build of a kernel. A later one is greater.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Build {
    series: Series,
    /// The numbers after the series, up to any `+deb13`.
    patch_level: Vec<u32>,
    /// What `uname -r` prints.
    release: String,
}

impl Build {
    /// From the name of its headers' package. A meta-package is no build.
    fn parse(package: &str, flavour: &str, arch: Arch) -> Option<Self> {
        let release = package.strip_prefix("linux-headers-")?;
        let version = release.strip_suffix(&format!("-{flavour}-{}", arch.names().debian))?;
        let numbers = version.split('+').next()?.split(['.', '-']);
        let numbers: Vec<u32> = numbers.map(|n| n.parse().ok()).collect::<Option<_>>()?;
        let (&[major, minor], patch_level) = numbers.split_first_chunk()?;
        (!patch_level.is_empty() || version.contains('+')).then(|| Self {
            series: Series(major, minor),
            patch_level: patch_level.to_vec(),
            release: release.into(),
        })
    }
}

fn builds(archive: &Archive, flavour: &str) -> Result<Vec<Build>> {
    let packages = archive.names("linux-headers-")?;
    let parse = |package: &String| Build::parse(package, flavour, archive.arch);
    Ok(packages.iter().filter_map(parse).collect())
}

/// The host's release comes first, since its kernels need no compiler to be fetched.
fn find(arch: Arch, series: Series, flavour: &str) -> Result<(Archive, Build)> {
    let mut offered = BTreeSet::new();
    for release in [&host::codename()?, STABLE, OLDSTABLE] {
        let archive = Archive::open_release(release, arch)?;
        let builds = builds(&archive, flavour)?;
        offered.extend(builds.iter().map(|build| build.series));
        let in_series = builds.into_iter().filter(|build| build.series == series);
        if let Some(build) = in_series.max() {
            return Ok((archive, build));
        }
    }
    let offered: Vec<_> = offered.iter().map(Series::to_string).collect();
    bail!(
        "Debian offers no {flavour} kernel of Linux {series} for {arch}; it has {}",
        offered.join(", ")
    )
}

fn fetch(archive: Archive, release: &str, dir: &Path) -> Result<()> {
    let arch = archive.arch;
    let headers = format!("linux-headers-{release}");
    let common = archive.dependency(&headers, "linux-headers-")?;
    let kbuild = archive.dependency(&headers, "linux-kbuild-")?;
    fetch_image(&archive, release, dir)?;
    archive.unpack(&headers, dir)?;
    archive.unpack(&common, dir)?;

    // The build tools run here, not in the guest. Another release's need its C library, and
    // its kernel was configured for what its compiler can do.
    let archive = archive.for_host()?;
    if archive.is_hosts_release()? {
        archive.unpack(&kbuild, dir)?;
    } else {
        sysroot::install(&archive, &[&kbuild, arch.compiler_package()], dir)?;
    }

    // The packaged Makefile names the headers by their installed paths.
    let makefile = dir.join("usr/src").join(&headers).join("Makefile");
    let moved = fs::read_to_string(&makefile)?.replace("/usr/src/", "$(usr-src)/");
    let usr_src = "usr-src := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))..)";
    fs::write(makefile, format!("{usr_src}\n{moved}"))?;
    Ok(fs::write(dir.join("release"), release)?)
}

/// Leaves the image in `dir/vmlinuz`. A signed one reaches the archive after its headers.
fn fetch_image(archive: &Archive, release: &str, dir: &Path) -> Result<()> {
    let packages = archive.names("linux-")?;
    let package = [
        format!("linux-binary-{release}"),
        format!("linux-binary-unsigned-{release}"),
        format!("linux-image-{release}"),
        format!("linux-image-{release}-unsigned"),
    ]
    .into_iter()
    .find(|package| packages.contains(package))
    .with_context(|| format!("Debian has headers for {release}, but no image"))?;
    let unpacked = tempfile::tempdir_in(dir)?;
    archive.unpack(&package, unpacked.path())?;
    let image = [
        format!("usr/lib/modules/{release}/vmlinuz"),
        format!("usr/lib/modules/{release}/vmlinuz.unsigned"),
        format!("boot/vmlinuz-{release}"),
    ]
    .into_iter()
    .map(|path| unpacked.path().join(path))
    .find(|image| image.is_file())
    .with_context(|| format!("no vmlinuz in {package}"))?;
    fs::copy(image, dir.join("vmlinuz"))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build(version: &str) -> Option<Build> {
        let package = format!("linux-headers-{version}-amd64");
        Build::parse(&package, "cloud", Arch::X86_64)
    }

    #[test]
    fn builds_are_ordered_by_number_and_not_by_letter() {
        let builds = [
            "6.1.0-9-cloud",
            "6.1.0-59-cloud",
            "6.12.95+deb13-cloud",
            "6.12.122+deb12-cloud",
            "7.3+deb13-cloud",
            "7.3.8+deb13-cloud",
            "7.10.1+deb13-cloud",
        ]
        .map(|version| build(version).unwrap());
        assert!(builds.is_sorted());
        assert_eq!(builds[1].series, Series(6, 1));
        assert_eq!(builds[5].release, "7.3.8+deb13-cloud-amd64");
    }

    #[test]
    fn meta_packages_and_other_flavours_are_no_builds() {
        for version in ["cloud", "6.12-cloud", "7.3.8+deb13-rt", "7.3.8+deb13"] {
            assert_eq!(build(version), None, "{version}");
        }
    }

    #[test]
    fn a_series_is_two_numbers_or_newest() {
        assert_eq!("7.3".parse(), Ok(Wanted::Series(Series(7, 3))));
        assert_eq!("newest".parse(), Ok(Wanted::Newest));
        for text in ["", "7", "7.3.8", "../6.1", "latest"] {
            assert!(text.parse::<Wanted>().is_err(), "{text}");
        }
    }
}

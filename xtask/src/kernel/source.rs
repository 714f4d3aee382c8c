//! Unpacks Debian's source, and builds small kernels from it, each once.
//!
//! A build lies in its own tree of hard links to the source. Kbuild then records
//! only relative paths, so the tree can be moved, or copied and built further.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fmt, fs, thread};

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::arch::Arch;
use super::cache;
use super::debian::{Series, Wanted};
use super::host::{self, Need};
use super::packages::{Archive, STABLE};
use super::tree::Kernel;
use crate::util::{output, progress, root, run};

const FRAGMENTS: &str = "kernel-port/integration/configs";
pub const MODEL: &str = "tools/memory-model";
/// What the checker needs: the memory model, the litmus tests, and the code that models include.
const CORE: [&str; 6] = [
    MODEL,
    "Documentation/litmus-tests",
    "include",
    "kernel",
    "lib",
    "mm",
];

/// The files that the grafts change, in which inlined functions can then be told apart.
/// The code is the same either way.
const WITH_LINE_TABLES: [&str; 3] = ["hw_breakpoint", "objpool", "uprobes"];

/// Kconfig's options by name. One that is off has the value `n`.
type Options = BTreeMap<String, String>;

/// Unpacks these parts of a `linux-source-*` package in `dir`; with none, all of it.
fn unpack(archive: &Archive, source: &str, parts: &[&str], dir: &Path) -> Result<()> {
    host::require([Need::program("xz", "xz-utils")])?;
    let package = tempfile::tempdir_in(dir)?;
    archive.unpack(source, package.path())?;
    run(Command::new("tar")
        .current_dir(dir)
        .args(["--strip-components=1", "--no-same-owner", "-xf"])
        .arg(package.path().join(format!("usr/src/{source}.tar.xz")))
        .args(parts.iter().map(|part| format!("{source}/{part}"))))
}

/// Debian's source, unpacked. Builds share its files, so nothing may write to them.
pub fn tree(series: Series) -> Result<PathBuf> {
    let source = format!("linux-source-{series}");
    cache::entry(&source, |dir| {
        let mut archive = Archive::open(Arch::host()?)?;
        if !archive.names(&source)?.contains(&source) {
            archive = Archive::open_release(STABLE, Arch::host()?)?;
        }
        unpack(&archive, &source, &[], dir)
    })
}

/// The part that the checker needs of a series that Debian stable offers.
pub fn core(wanted: Wanted) -> Result<PathBuf> {
    let open = || Archive::open_release(STABLE, Arch::host()?);
    let (series, archive) = match wanted {
        Wanted::Series(series) => (series, None),
        Wanted::Newest => {
            let series = |package: &String| match package.strip_prefix("linux-source-")?.parse() {
                Ok(Wanted::Series(series)) => Some(series),
                _ => None,
            };
            let archive = open()?;
            let newest = archive
                .names("linux-source-")?
                .iter()
                .filter_map(series)
                .max();
            (
                newest.context("Debian stable has no linux-source package")?,
                Some(archive),
            )
        }
    };
    progress(format_args!("using the source of Linux {series}"));
    cache::entry(&format!("linux-core-{series}"), |dir| {
        let archive = archive.map_or_else(open, Ok)?;
        unpack(&archive, &format!("linux-source-{series}"), &CORE, dir)
    })
}

/// What a kernel is built from.
pub struct Recipe {
    pub arch: Arch,
    pub series: Series,
    wanted: Options,
}

impl Recipe {
    /// It has the options of `base` and of each of `fragments`, which name files `NAME.config`
    /// and, if they exist, `NAME-ARCH.config` and `NAME-SERIES.config`. Later ones override
    /// earlier ones. The release ends with the fragments' names.
    pub fn new(arch: Arch, series: Series, fragments: &[&str]) -> Result<Self> {
        let wanted = options(&root().join(FRAGMENTS), arch, series, fragments)?;
        let tools = ["bc", "bison", "flex", "gcc", "perl"].map(|tool| Need::program(tool, tool));
        host::require(host::to_build(arch).into_iter().chain(tools))?;
        Ok(Self {
            arch,
            series,
            wanted,
        })
    }

    /// Tells its builds from others in the cache.
    pub fn name(&self) -> String {
        let hash = xxh3_64(self.config().as_bytes());
        format!("{}-{}-{hash:016x}", self.series, self.arch)
    }

    /// Linux as Debian has it: a kernel that boots, and that modules can be built against.
    pub fn build(&self) -> Result<Kernel> {
        let dir = cache::entry(&format!("built-{}", self.name()), |dir| {
            self.link_source(dir)?;
            self.configure(dir)?;
            progress(format_args!("building {self}, once: 5 to 20 CPU-minutes"));
            run(make(self.arch, dir).args(targets(self.arch)))
        })?;
        Kernel::new(dir, None)
    }

    pub fn link_source(&self, dir: &Path) -> Result<()> {
        run(Command::new("cp")
            .args(["--archive", "--link"])
            .args([&tree(self.series)?.join("."), dir]))
    }

    /// An option that Kconfig does not grant is an error.
    pub fn configure(&self, dir: &Path) -> Result<()> {
        fs::write(dir.join("wanted.config"), self.config())?;
        output(make(self.arch, dir).args(["KCONFIG_ALLCONFIG=wanted.config", "allnoconfig"]))?;
        check_granted(&self.wanted, &enabled(dir)?)
    }

    fn config(&self) -> String {
        let line = |(name, value)| format!("{name}={value}\n");
        self.wanted.iter().map(line).collect()
    }
}

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = self.wanted["CONFIG_LOCALVERSION"].trim_matches('"');
        write!(f, "Linux {}{suffix} for {}", self.series, self.arch)
    }
}

/// The options that are not off in a configured tree.
pub fn enabled(dir: &Path) -> Result<Options> {
    let mut options = parse(&fs::read_to_string(dir.join(".config"))?);
    options.retain(|_, value| value != "n");
    Ok(options)
}

/// Kbuild, in the tree `dir`.
pub fn make(arch: Arch, dir: &Path) -> Command {
    let jobs = thread::available_parallelism().map_or(1, usize::from);
    let mut make = Command::new("make");
    make.current_dir(dir)
        .env_remove("KBUILD_OUTPUT")
        .args(["--silent", "--no-print-directory"])
        .arg(format!("--jobs={jobs}"))
        .arg(format!("ARCH={}", arch.names().kbuild))
        .arg(format!("CROSS_COMPILE={}", arch.tool_prefix()))
        .args(["KBUILD_BUILD_USER=kslots", "KBUILD_BUILD_HOST=xtask"])
        .args(WITH_LINE_TABLES.map(|name| format!("CFLAGS_{name}.o=-g")));
    make
}

/// What to ask [`make`] for: the image, and the symbols that modules link against.
pub fn targets(arch: Arch) -> [&'static str; 2] {
    let image = arch.names().image;
    [image.rsplit('/').next().unwrap_or(image), "modules"]
}

fn options(dir: &Path, arch: Arch, series: Series, fragments: &[&str]) -> Result<Options> {
    let mut options = Options::new();
    for name in ["base"].iter().chain(fragments) {
        let common = dir.join(format!("{name}.config"));
        let variants = [arch.to_string(), series.to_string()]
            .map(|variant| dir.join(format!("{name}-{variant}.config")));
        let variants = variants.into_iter().filter(|file| file.exists());
        for file in [common].into_iter().chain(variants) {
            let text = fs::read_to_string(&file)
                .with_context(|| format!("cannot read the fragment {}", file.display()))?;
            options.extend(parse(&text));
        }
    }
    let suffix: String = fragments.iter().flat_map(|name| ["-", name]).collect();
    options.insert("CONFIG_LOCALVERSION".into(), format!("\"{suffix}\""));
    Ok(options)
}

fn parse(config: &str) -> Options {
    let option = |line: &str| {
        let off = || Some((line.strip_prefix("# ")?.strip_suffix(" is not set")?, "n"));
        let (name, value) = off().or_else(|| line.split_once('='))?;
        name.starts_with("CONFIG_")
            .then(|| (name.to_owned(), value.to_owned()))
    };
    config.lines().filter_map(option).collect()
}

/// Kconfig drops, without a word, an option that is unknown or lacks a dependency.
fn check_granted(wanted: &Options, granted: &Options) -> Result<()> {
    let refused: Vec<_> = wanted
        .iter()
        .filter_map(|(name, value)| {
            let got = granted.get(name).map_or("n", String::as_str);
            (got != value).then(|| format!("{name}={value} (it is {got})"))
        })
        .collect();
    ensure!(
        refused.is_empty(),
        "Kconfig did not grant {}",
        refused.join(", ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_fragments_win_and_only_this_architecture_and_series_count() {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("base", "# a=b\nCONFIG_A=y\nCONFIG_B=y\n"),
            ("base-arm64", "CONFIG_C=1\n"),
            ("base-x86_64", "CONFIG_D=y\n"),
            ("base-7.3", "CONFIG_E=y\n"),
            ("base-6.12", "CONFIG_F=y\n"),
            ("more", "# CONFIG_B is not set\nCONFIG_C=2\n"),
        ] {
            fs::write(dir.path().join(format!("{name}.config")), text).unwrap();
        }
        assert_eq!(
            options(dir.path(), Arch::Arm64, Series(7, 3), &["more"]).unwrap(),
            parse("CONFIG_A=y\nCONFIG_B=n\nCONFIG_C=2\nCONFIG_E=y\nCONFIG_LOCALVERSION=\"-more\"")
        );
        let error = options(dir.path(), Arch::Arm64, Series(7, 3), &["typo"]).unwrap_err();
        assert!(error.to_string().contains("typo.config"), "{error}");
    }

    #[test]
    fn an_option_that_kconfig_dropped_or_forced_is_named() {
        let wanted = parse("CONFIG_A=y\nCONFIG_B=n\nCONFIG_C=n\nCONFIG_D=y");
        let error = check_granted(&wanted, &parse("CONFIG_B=y\nCONFIG_D=y")).unwrap_err();
        assert_eq!(
            error.to_string(),
            "Kconfig did not grant CONFIG_A=y (it is n), CONFIG_B=n (it is y)"
        );
    }
}

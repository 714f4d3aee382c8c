//! Unpacks Debian's source, and builds small kernels from it, each once.
//!
//! A build lies in its own tree of hard links to the source. Kbuild then records
//! only relative paths, so the tree can be moved, or copied and built further.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::arch::Arch;
use super::debian::Wanted;
use super::host::{self, Need};
use super::packages::{Archive, STABLE};
use super::tree::Kernel;
use super::{DEFAULT_SERIES, cache};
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
pub fn tree() -> Result<PathBuf> {
    let source = format!("linux-source-{DEFAULT_SERIES}");
    cache::entry(&source, |dir| {
        unpack(&Archive::open(Arch::host()?)?, &source, &[], dir)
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

/// A kernel that boots, and that modules can be built against.
///
/// It has the options of `base` and of each of `fragments`, which name files
/// `NAME.config` and, if there is one, `NAME-ARCH.config`. Later ones override
/// earlier ones. An option that Kconfig does not grant is an error, before
/// anything is compiled. The release ends with the fragments' names.
pub fn build(arch: Arch, fragments: &[&str]) -> Result<Kernel> {
    let wanted = options(&root().join(FRAGMENTS), arch, fragments)?;
    let config: String = wanted
        .iter()
        .map(|(name, value)| format!("{name}={value}\n"))
        .collect();
    let tools = ["bc", "bison", "flex", "gcc", "perl"].map(|tool| Need::program(tool, tool));
    host::require(host::to_build(arch).into_iter().chain(tools))?;

    let name = format!("built-{arch}-{:016x}", xxh3_64(config.as_bytes()));
    let dir = cache::entry(&name, |dir| {
        run(Command::new("cp")
            .args(["--archive", "--link"])
            .args([&tree()?.join("."), dir]))?;
        fs::write(dir.join("wanted.config"), &config)?;
        output(make(arch, dir).args(["KCONFIG_ALLCONFIG=wanted.config", "allnoconfig"]))?;
        check_granted(&wanted, &parse(&fs::read_to_string(dir.join(".config"))?))?;
        progress(format_args!(
            "building Linux for {arch} with {fragments:?}, once: 5 to 20 CPU-minutes"
        ));
        run(make(arch, dir).args(targets(arch)))
    })?;
    Kernel::new(dir, None)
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
        .args(["KBUILD_BUILD_USER=kslots", "KBUILD_BUILD_HOST=xtask"]);
    make
}

/// What to ask [`make`] for: the image, and the symbols that modules link against.
pub fn targets(arch: Arch) -> [&'static str; 2] {
    let image = arch.names().image;
    [image.rsplit('/').next().unwrap_or(image), "modules"]
}

fn options(dir: &Path, arch: Arch, fragments: &[&str]) -> Result<Options> {
    let mut options = Options::new();
    for name in ["base"].iter().chain(fragments) {
        let common = dir.join(format!("{name}.config"));
        let own = dir.join(format!("{name}-{arch}.config"));
        for file in [Some(common), own.exists().then_some(own)].iter().flatten() {
            let text = fs::read_to_string(file)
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
    fn later_fragments_win_and_only_this_architecture_counts() {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("base", "# a=b\nCONFIG_A=y\nCONFIG_B=y\n"),
            ("base-arm64", "CONFIG_C=1\n"),
            ("base-x86_64", "CONFIG_D=y\n"),
            ("more", "# CONFIG_B is not set\nCONFIG_C=2\n"),
        ] {
            fs::write(dir.path().join(format!("{name}.config")), text).unwrap();
        }
        assert_eq!(
            options(dir.path(), Arch::Arm64, &["more"]).unwrap(),
            parse("CONFIG_A=y\nCONFIG_B=n\nCONFIG_C=2\nCONFIG_LOCALVERSION=\"-more\"")
        );
        let error = options(dir.path(), Arch::Arm64, &["typo"]).unwrap_err();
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

//! `cargo xtask package`: what a user gets, from the packages and from git, works outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::build_dir;
use super::user_crate::{UserCrate, fixture, quoted};
use crate::kernel::boot::Guest;
use crate::kernel::host::{self, Need};
use crate::kernel::initramfs::Initramfs;
use crate::kernel::tree::Kernel;
use crate::kernel::{self, Choice};
use crate::util::{cargo, output, progress, root, run_tests, unoptimized};

const PUBLISHED: [&str; 2] = ["kslots", "kslots-check"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The project has no public address to give, and its tests need crates that are not published.
const EXPECTED: [&str; 2] = [
    "warning: manifest has no documentation, homepage or repository",
    "warning: ignoring test ",
];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
}

/// One way to come by the crates.
struct Source {
    name: &'static str,
    /// What a manifest says to depend on the library.
    dependency: String,
    /// What `cargo install` is told, to find the checker.
    install: Vec<String>,
}

pub fn main(args: &Args) -> Result<()> {
    host::require([Need::program("git", "git")])?;
    let kernels = kernel::kernels(&args.choice)?;
    let outside = TempDir::with_prefix("kslots-package")?;
    let mut summary = Vec::new();
    let mut libraries = Vec::new();
    for source in [packages(outside.path())?, git()?] {
        let name = source.name;
        let library = use_crates(&source, &outside.path().join(name))
            .with_context(|| format!("from {name}"))?;
        summary.push(format!(
            "PASS {name}: the README's example runs; the installed checker passes a model, and finds a bug"
        ));
        libraries.push((name, library));
    }
    for kernel in &kernels {
        load_modules(kernel, &libraries, outside.path())?;
        summary.push(format!(
            "PASS {}: a user's module from each builds, loads and runs",
            kernel.label()
        ));
    }
    println!("\n{}", summary.join("\n"));
    Ok(())
}

/// Packages the working tree, and unpacks the results in `outside`.
fn packages(outside: &Path) -> Result<Source> {
    progress("cargo package");
    let metadata = metadata(cargo().args(["metadata", "--no-deps"]))?;
    let published = metadata
        .iter()
        .filter(|package| package["publish"].is_null());
    let mut published: Vec<_> = published
        .filter_map(|package| package["name"].as_str())
        .collect();
    published.sort_unstable();
    ensure!(
        published == PUBLISHED,
        "only {PUBLISHED:?} should lack `publish = false`, but {published:?} do"
    );

    // Verifying would only build the unpacked crates, which the next steps do.
    let done = cargo()
        .env("CARGO_TARGET_DIR", build_dir())
        .args(["package", "--allow-dirty", "--no-verify", "--color=never"])
        .args(PUBLISHED.map(|name| format!("--package={name}")))
        .output()?;
    let log = String::from_utf8_lossy(&done.stderr);
    eprint!("{log}");
    ensure!(done.status.success(), "cargo package failed");
    let is_fault = |line: &str| {
        line.starts_with("warning") && !EXPECTED.iter().any(|start| line.starts_with(start))
    };
    ensure!(!log.lines().any(is_fault), "cargo package warned");

    for name in PUBLISHED {
        let archive = build_dir().join(format!("package/{name}-{VERSION}.crate"));
        output(
            Command::new("tar")
                .arg("-xzf")
                .arg(archive)
                .current_dir(outside),
        )?;
    }
    let [library, checker] = PUBLISHED.map(|name| outside.join(format!("{name}-{VERSION}")));
    Ok(Source {
        name: "packages",
        dependency: format!("path = {}", quoted(&library)),
        install: vec![
            format!("--path={}", checker.display()),
            format!("--config=patch.crates-io.kslots.path={}", quoted(&library)),
        ],
    })
}

/// The last commit, without any later change.
fn git() -> Result<Source> {
    let commit = output(
        Command::new("git")
            .current_dir(root())
            .args(["rev-parse", "HEAD"]),
    )?;
    let (url, commit) = (format!("file://{}", root().display()), commit.trim());
    Ok(Source {
        name: "git",
        dependency: format!("git = {}, rev = \"{commit}\"", quoted(Path::new(&url))),
        install: vec![
            format!("--git={url}"),
            format!("--rev={commit}"),
            "kslots-check".into(),
        ],
    })
}

fn metadata(cargo_metadata: &mut Command) -> Result<Vec<serde_json::Value>> {
    let text = output(cargo_metadata.arg("--format-version=1"))?;
    let mut metadata: serde_json::Value = serde_json::from_str(&text)?;
    Ok(serde_json::from_value(metadata["packages"].take())?)
}

/// Runs the README's example and the checker, and returns where cargo found the library.
fn use_crates(source: &Source, prefix: &Path) -> Result<PathBuf> {
    progress(format_args!("the README's example, from {}", source.name));
    let user = UserCrate::new(&source.dependency, "")?;
    user.write("src/lib.rs", "")?;
    let library = metadata(user.cargo().arg("metadata"))?
        .iter()
        .find(|package| package["name"] == "kslots")
        .and_then(|package| {
            Some(
                Path::new(package["manifest_path"].as_str()?)
                    .parent()?
                    .to_owned(),
            )
        })
        .context("cargo did not find kslots")?;
    let readme = library.join("README.md");
    user.write("src/lib.rs", &format!("#![doc = include_str!({readme:?})]"))?;
    run_tests(user.cargo().args(["test", "--doc"]))?;

    progress(format_args!("cargo install, from {}", source.name));
    output(
        user.cargo()
            .args(["install", "--debug", "--config=profile.dev.debug=false"])
            // As in the workspace, so that both sources share one build of the dependencies.
            .args(
                ["generator", "loom"].map(|name| {
                    format!("--config=profile.dev.package.{name}.debug-assertions=false")
                }),
            )
            .args(unoptimized())
            .args(&source.install)
            .arg("--root")
            .arg(prefix),
    )?;
    fs::copy(fixture("model.c"), prefix.join("model.c"))?;
    for (objects, status, verdict) in [(2, 0, "exhaustive"), (1, 1, "sample is false")] {
        let done = Command::new(prefix.join("bin/kslots-check"))
            .current_dir(prefix)
            .args(["model.c", &format!("-DOBJECTS={objects}"), "-I"])
            .arg(library.join("kernel-port/include"))
            .output()?;
        let said = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        ensure!(
            done.status.code() == Some(status) && said.contains(verdict),
            "the checker should say `{verdict}` with status {status}, but ended with {}:\n{said}",
            done.status
        );
    }
    Ok(library)
}

/// Builds a user's module against each library's headers, and loads them all in one guest.
fn load_modules(kernel: &Kernel, libraries: &[(&str, PathBuf)], outside: &Path) -> Result<()> {
    let script = "for module in /*.ko; do insmod $module; rmmod user; done\n";
    let initramfs = Initramfs::new(kernel.arch, script)?;
    for (name, library) in libraries {
        progress(format_args!(
            "a user's module for {}, from {name}",
            kernel.label()
        ));
        let dir = outside.join(name).join(kernel.label());
        fs::create_dir_all(&dir)?;
        for entry in fs::read_dir(fixture("module"))? {
            let entry = entry?;
            fs::copy(entry.path(), dir.join(entry.file_name()))?;
        }
        output(
            Command::new("make")
                .arg("-C")
                .arg(&kernel.build_dir)
                .arg(format!("M={}", dir.display()))
                .arg(format!("KSLOTS={}", library.display()))
                .args([
                    "KCFLAGS=-Werror",
                    "CONFIG_DEBUG_INFO_BTF_MODULES=",
                    "modules",
                ])
                .args(&kernel.make_variables),
        )?;
        initramfs.add(&dir.join("user.ko"), &format!("{name}.ko"))?;
    }
    let run = Guest::new(kernel, 2).run(&initramfs, &build_dir().join(kernel.label()))?;
    run.judge(|log| {
        let runs = log.matches("user: borrowed 16, returned 16").count();
        ensure!(
            runs == libraries.len(),
            "{runs} of {} modules got every object",
            libraries.len()
        );
        Ok(())
    })
}

//! Builds kernel-port/ for one kernel, away from the sources.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::cache;
use super::initramfs::Initramfs;
use super::tree::Kernel;
use crate::util::{progress, root, run, target_dir};

const MODULES: [&str; 3] = [
    "kslots.ko",
    "profiler/kslots_profiler.ko",
    "planted/kslots_planted.ko",
];

/// A directory for one kernel's objects, guests and logs, ours until it is dropped.
pub struct Workspace<'a> {
    kernel: &'a Kernel,
    pub dir: PathBuf,
    _lock: File,
}

impl<'a> Workspace<'a> {
    /// Opens `target/PURPOSE/KERNEL`, and brings its view of the sources up to date.
    pub fn open(purpose: &str, kernel: &'a Kernel) -> Result<Self> {
        let dir = target_dir().join(purpose).join(kernel.label());
        let _lock = cache::lock(&dir.join("lock"))?;
        link_sources(&root().join("kernel-port"), &dir.join("kernel-port"))
            .with_context(|| format!("cannot link the sources into {}", dir.display()))?;
        Ok(Self { kernel, dir, _lock })
    }

    /// `make -C kernel-port` as a user would run it, for this kernel.
    pub fn make(&self) -> Command {
        let jobs = thread::available_parallelism().map_or(1, usize::from);
        let mut make = Command::new("make");
        make.args(["--silent", &format!("--jobs={jobs}"), "-C"])
            .arg(self.dir.join("kernel-port"))
            .arg(format!("KDIR={}", self.kernel.build_dir.display()))
            // Nothing here reads a module's BTF, and making it takes pahole.
            .arg("CONFIG_DEBUG_INFO_BTF_MODULES=")
            .args(&self.kernel.make_variables);
        make
    }

    /// Builds every module, and returns the directory that matches kernel-port/module.
    pub fn build(&self) -> Result<PathBuf> {
        self.build_with(&[])
    }

    /// The same, with more variables for `make`.
    pub fn build_with(&self, variables: &[&str]) -> Result<PathBuf> {
        progress(format_args!(
            "building the module for {}",
            self.kernel.label()
        ));
        run(self.make().arg("KCFLAGS=-Werror").args(variables))?;
        Ok(self.dir.join("kernel-port/module"))
    }

    /// A guest that runs `script`. In `/` it has the modules as last built, load.sh,
    /// and these `files` of the repository.
    pub fn initramfs(&self, script: &str, files: &[&str]) -> Result<Initramfs> {
        let initramfs = Initramfs::new(self.kernel.arch, script)?;
        let modules = MODULES.map(|module| self.dir.join("kernel-port/module").join(module));
        let files = files.iter().chain(&["xtask/src/kernel/load.sh"]);
        for file in files.map(|file| root().join(file)).chain(modules) {
            initramfs.add(
                &file,
                &file.file_name().unwrap_or_default().to_string_lossy(),
            )?;
        }
        Ok(initramfs)
    }
}

/// Before 6.13 Kbuild writes objects beside their sources. Links to the sources
/// give each kernel its own objects, and keep the rebuilds incremental.
pub fn link_sources(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in WalkDir::new(to) {
        let entry = entry?;
        if entry.path_is_symlink() {
            fs::remove_file(entry.path())?;
        }
    }
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let link = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(link)?;
        } else if is_source(&entry.file_name().to_string_lossy()) {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}

/// False for all that a `make` in the sources may have left there.
fn is_source(name: &str) -> bool {
    let generated = name == "probed.h" || name.ends_with(".mod.c");
    let suffixes = [".c", ".h", ".S", ".sh", ".mk", "Kbuild", "Makefile"];
    !generated && suffixes.iter().any(|suffix| name.ends_with(suffix))
}

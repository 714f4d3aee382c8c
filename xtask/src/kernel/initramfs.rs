//! The guest's whole file system: busybox, a script, and whatever the caller adds.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::arch::Arch;
use super::packages;
use crate::util::run;

pub struct Initramfs {
    root: TempDir,
}

impl Initramfs {
    /// A system that runs `script` under `sh -e`, sends back what that left in
    /// `/out`, and powers off.
    pub fn new(arch: Arch, script: &str) -> Result<Self> {
        let this = Self {
            root: TempDir::new()?,
        };
        let root = this.root.path();
        for dir in ["dev", "out", "proc", "sys", "tmp"] {
            fs::create_dir(root.join(dir))?;
        }
        this.add(&packages::busybox(arch)?, "bin/busybox")?;
        symlink("busybox", root.join("bin/sh"))?;
        fs::write(root.join("script"), script)?;
        fs::write(root.join("init"), include_str!("init.sh"))?;
        for path in [root, &root.join("init")] {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
        }
        Ok(this)
    }

    /// Copies a file to `path` in the guest. It brings no shared libraries.
    pub fn add(&self, file: &Path, path: &str) -> Result<()> {
        let to = self.root.path().join(path.trim_start_matches('/'));
        fs::create_dir_all(to.parent().unwrap_or(&to))?;
        fs::copy(file, to).with_context(|| format!("cannot copy {}", file.display()))?;
        Ok(())
    }

    /// Writes the archive into `dir`, and returns its path.
    pub(super) fn pack(&self, dir: &Path) -> Result<PathBuf> {
        let archive = dir.join("initramfs.cpio");
        run(Command::new("sh")
            .args([
                "-c",
                "find . | cpio --quiet --create --format=newc --owner=0:0",
            ])
            .current_dir(&self.root)
            .stdout(File::create(&archive)?))?;
        Ok(archive)
    }
}

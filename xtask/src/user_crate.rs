//! A user's crate, made outside the checkout so that none of our settings reach it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::util::{cargo, root};

pub struct UserCrate {
    dir: TempDir,
    target_dir: PathBuf,
}

impl UserCrate {
    /// `tables` is the manifest after `[package]`. Crates that share a `target_dir` share the
    /// builds of their dependencies.
    pub fn new(tables: &str, target_dir: &Path) -> Result<Self> {
        let this = Self {
            dir: TempDir::with_prefix("kslots-user")?,
            target_dir: target_dir.into(),
        };
        let package = "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]";
        this.write("Cargo.toml", &format!("{package}\n{tables}\n"))?;
        Ok(this)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, text)?)
    }

    /// Copies `xtask/fixtures/rust/NAME` to `path`.
    pub fn add(&self, name: &str, path: &str) -> Result<()> {
        let text = fs::read_to_string(fixture("rust").join(name));
        self.write(path, &text.with_context(|| format!("no fixture {name}"))?)
    }

    pub fn cargo(&self) -> Command {
        self.inside(cargo())
    }

    /// Makes `command` run in this crate.
    pub fn inside(&self, mut command: Command) -> Command {
        command
            .current_dir(&self.dir)
            .env("CARGO_TARGET_DIR", &self.target_dir);
        command
    }
}

pub fn fixture(name: &str) -> PathBuf {
    root().join("xtask/fixtures").join(name)
}

/// A path as a TOML string.
pub fn quoted(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}

/// Builds even the checker unoptimized, for commands that run no large model.
pub fn unoptimized() -> [String; 3] {
    ["generator", "kslots-check", "loom"]
        .map(|package| format!("--config=profile.dev.package.{package}.opt-level=0"))
}

//! A user's crate, made outside the checkout so that none of our settings reach it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::build_dir;
use crate::util::{cargo, root};

pub struct UserCrate(TempDir);

impl UserCrate {
    /// `kslots` is what its manifest says to depend on the library, and `more` is what follows.
    pub fn new(kslots: &str, more: &str) -> Result<Self> {
        let this = Self(TempDir::with_prefix("kslots-user")?);
        let package = "[package]\nname = \"user\"\nedition = \"2024\"\n[workspace]";
        this.write(
            "Cargo.toml",
            &format!("{package}\n[dependencies]\nkslots = {{ {kslots} }}\n{more}\n"),
        )?;
        Ok(this)
    }

    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.0.path().join(path);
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

    /// Makes `command` run in this crate. All such crates share the builds of their dependencies.
    pub fn inside(&self, mut command: Command) -> Command {
        command
            .current_dir(&self.0)
            .env("CARGO_TARGET_DIR", build_dir());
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

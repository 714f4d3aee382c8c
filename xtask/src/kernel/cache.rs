//! Downloads and other slow results, kept between runs and shared between clones.

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

use crate::util::{fresh_dir, target_dir};

/// Changes whenever an entry's layout does, so that an old one is never read.
const VERSION: &str = "v1";

/// The directory that `fill` made for `name`, in this run or an earlier one.
///
/// An entry appears whole or not at all, and one process at a time makes it.
/// It is moved into place afterwards, so it must not record its own path.
pub fn entry(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let cache = match std::env::var_os("KSLOTS_CACHE") {
        Some(dir) if !dir.is_empty() => path::absolute(dir)?,
        _ => target_dir().join("cache"),
    }
    .join(VERSION);
    let entry = cache.join(name);
    if entry.exists() {
        return Ok(entry);
    }
    let _lock = lock(&cache.join(format!("{name}.lock")))?;
    if !entry.exists() {
        let partial = cache.join(format!("{name}.partial"));
        fresh_dir(&partial)?;
        fill(&partial)?;
        fs::rename(&partial, &entry)?;
    }
    Ok(entry)
}

/// Waits for the lock at `path`, and holds it until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let take = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let file = File::create(path)?;
        file.lock().map(|()| file)
    };
    take().with_context(|| format!("cannot lock {}", path.display()))
}

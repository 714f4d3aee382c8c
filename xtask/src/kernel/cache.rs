//! Downloads and other slow results, kept between runs and shared between clones.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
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
    let lock_file = cache.join(format!("{name}.lock"));
    let _lock = lock(&lock_file)?;
    if !entry.exists() {
        let partial = cache.join(format!("{name}.partial"));
        fresh_dir(&partial)?;
        fill(&partial).inspect_err(|_| {
            // Only an empty directory goes: any other may hold the log of the failure.
            _ = fs::remove_dir(&partial).and_then(|()| fs::remove_file(&lock_file));
        })?;
        fs::rename(&partial, &entry)?;
    }
    Ok(entry)
}

/// Waits for the lock at `path`, and holds it until the result is dropped.
pub fn lock(path: &Path) -> Result<File> {
    let take = || -> io::Result<File> {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        loop {
            let file = File::create(path)?;
            file.lock()?;
            // If the last holder deleted the file, its lock excludes nobody who comes later.
            if file.metadata()?.nlink() > 0 {
                return Ok(file);
            }
        }
    };
    take().with_context(|| format!("cannot lock {}", path.display()))
}

#[test]
fn an_entry_that_fails_before_it_writes_leaves_nothing() {
    let mut partial = PathBuf::new();
    let result = entry(&format!("failing-{}", std::process::id()), |dir| {
        partial = dir.into();
        anyhow::bail!("no such kernel")
    });
    assert_eq!(result.unwrap_err().to_string(), "no such kernel");
    assert!(!partial.exists() && !partial.with_extension("lock").exists());
}

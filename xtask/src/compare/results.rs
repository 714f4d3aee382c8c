//! The directories of results. A run may have taken an hour, so none is ever deleted.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};

use crate::util::progress;

/// Makes `dir` anew. What it held moves to the first of `dir.1`, `dir.2`... that is free.
pub fn make_way(dir: &Path) -> Result<()> {
    if dir.exists() {
        let mut names = (1u32..).map(|number| dir.with_extension(number.to_string()));
        let kept = names
            .find(|name| !name.exists())
            .context("no name is free")?;
        fs::rename(dir, &kept).with_context(|| format!("cannot move {}", dir.display()))?;
        progress(format_args!(
            "the last results are now in {}",
            kept.display()
        ));
    }
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))
}

/// Makes `dir` if need be, and removes these tables' plots from it, which might be of other runs.
pub fn clear_plots(dir: &Path, tables: impl IntoIterator<Item = String>) -> Result<()> {
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    for plot in tables.into_iter().map(|name| dir.join(name + ".svg")) {
        match fs::remove_file(&plot) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            done => done.with_context(|| format!("cannot remove {}", plot.display()))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_earlier_run_is_kept() {
        let top = tempfile::tempdir().unwrap();
        let dir = top.path().join("times");
        for run in ["first", "second", "third"] {
            make_way(&dir).unwrap();
            assert_eq!(fs::read_dir(&dir).unwrap().count(), 0);
            fs::write(dir.join("run"), run).unwrap();
        }
        let read = |name| fs::read_to_string(top.path().join(name).join("run")).unwrap();
        assert_eq!(
            ["times.1", "times.2", "times"].map(read),
            ["first", "second", "third"]
        );
    }

    #[test]
    fn only_our_own_plots_are_cleared() {
        let dir = tempfile::tempdir().unwrap();
        let files = ["events.svg", "mine.svg", "samples.csv"].map(|name| dir.path().join(name));
        for file in &files {
            fs::write(file, "").unwrap();
        }
        clear_plots(dir.path(), ["events".into(), "sched".into()]).unwrap();
        assert_eq!(files.map(|file| file.exists()), [false, true, true]);
    }
}

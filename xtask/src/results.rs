//! Directories of results. They may hold an hour's run, or a user's edits, so none is deleted.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::util::progress;

/// Makes `dir` anew. What it held moves to `dir.N`, with N above that of any earlier one.
pub fn make_way(dir: &Path) -> Result<()> {
    if dir.exists() {
        let prefix = format!("{}.", dir.display());
        let siblings = fs::read_dir(dir.parent().context("it has no parent")?)?.flatten();
        let number = |path: &Path| path.to_str()?.strip_prefix(&prefix)?.parse::<u32>().ok();
        let last = siblings.filter_map(|entry| number(&entry.path())).max();
        let kept = PathBuf::from(format!("{prefix}{}", u64::from(last.unwrap_or(0)) + 1));
        fs::rename(dir, &kept).with_context(|| format!("cannot move {}", dir.display()))?;
        progress(format_args!(
            "the earlier files are now in {}",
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
    fn a_later_run_has_a_higher_number_even_if_a_lower_is_free() {
        let top = tempfile::tempdir().unwrap();
        for name in ["linux-7.3", "linux-7.3.2", "linux-7.30.9"] {
            fs::create_dir(top.path().join(name)).unwrap();
        }
        make_way(&top.path().join("linux-7.3")).unwrap();
        assert!(top.path().join("linux-7.3.3").exists());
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

//! A copy of Linux's source with a few edits, made mostly of links.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Replaces each `from` in `files` with `to`. Code moves between versions, so one file is enough.
pub struct Edit {
    pub files: &'static [&'static str],
    pub from: &'static str,
    pub to: &'static str,
}

fn link_entries(original: &Path, copy: &Path) -> Result<()> {
    for entry in fs::read_dir(original)? {
        let entry = entry?;
        symlink(entry.path(), copy.join(entry.file_name()))?;
    }
    Ok(())
}

/// Writes `file` in `copy`, and never through a link.
fn write(copy: &Path, file: &str, text: &str) -> Result<()> {
    let mut path = copy.to_owned();
    for part in Path::new(file).parent().into_iter().flatten() {
        path.push(part);
        if let Ok(original) = fs::read_link(&path) {
            fs::remove_file(&path)?;
            fs::create_dir(&path)?;
            link_entries(&original, &path)?;
        }
    }
    fs::remove_file(copy.join(file))?;
    Ok(fs::write(copy.join(file), text)?)
}

/// Fills the empty directory `copy`. `tree` is an absolute path.
pub fn make(tree: &Path, edits: &[Edit], copy: &Path) -> Result<()> {
    link_entries(tree, copy)?;
    for Edit { files, from, to } in edits {
        let mut is_made = false;
        for file in *files {
            let text = fs::read_to_string(copy.join(file))
                .with_context(|| format!("cannot read {file} in {}", tree.display()))?;
            if text.contains(from) {
                write(copy, file, &text.replace(from, to))?;
                is_made = true;
            }
        }
        ensure!(is_made, "there is no `{from}` in {}", files.join(" or "));
    }
    Ok(())
}

#[test]
fn edits_add_up_in_the_copy_and_leave_the_original_alone() {
    let [tree, copy, other] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    fs::create_dir_all(tree.path().join("a/b")).unwrap();
    for file in ["a/b/c", "a/d"] {
        fs::write(tree.path().join(file), "one two").unwrap();
    }
    let files = &["a/b/c"];
    let edit = |from, to| Edit { files, from, to };
    make(
        tree.path(),
        &[edit("one", "1"), edit("two", "2")],
        copy.path(),
    )
    .unwrap();
    let read = |dir: &tempfile::TempDir, file| fs::read_to_string(dir.path().join(file)).unwrap();
    assert_eq!(read(&copy, "a/b/c"), "1 2");
    assert_eq!([read(&tree, "a/b/c"), read(&copy, "a/d")], ["one two"; 2]);
    let error = make(tree.path(), &[edit("three", "3")], other.path()).unwrap_err();
    assert_eq!(error.to_string(), "there is no `three` in a/b/c");
}

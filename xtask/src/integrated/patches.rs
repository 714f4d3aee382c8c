//! Turns the grafts into ordinary patches against one source tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::edit;
use super::grafts::Graft;
use crate::util::{fresh_dir, output, root};

pub struct Series {
    /// In the order to apply them.
    pub patches: Vec<PathBuf>,
    /// The files of Linux's that they change, as opposed to add.
    pub edited: Vec<&'static str>,
}

/// Files by their paths in the tree, each with its new text.
type Files = BTreeMap<String, String>;

/// Writes a patch for each graft into `dir`, or none if the tree does not match.
pub fn write(grafts: &[Graft], source: &Path, dir: &Path) -> Result<Series> {
    fresh_dir(dir)?;
    let (mut changes, mut faults) = (Vec::<Files>::new(), String::new());
    for graft in grafts {
        let mut files = Files::new();
        add_header(graft.header, &mut files)?;
        files.retain(|path, _| !changes.iter().any(|earlier| earlier.contains_key(path)));
        for (path, text) in graft.added {
            files.insert(path.to_string(), text.to_string());
        }
        for path in files.keys().filter(|path| source.join(path).exists()) {
            faults += &format!("\n  {path}: it is there already");
        }
        for (path, edits) in graft.edited {
            let old = fs::read_to_string(source.join(path)).context("cannot read it");
            match old.and_then(|old| edit::apply(&old, edits)) {
                Ok(new) => drop(files.insert(path.to_string(), new)),
                Err(error) => {
                    let error = format!("{error:#}");
                    faults.extend(error.lines().map(|fault| format!("\n  {path}: {fault}")));
                }
            }
        }
        changes.push(files);
    }
    ensure!(
        faults.is_empty(),
        "{} is not the Linux that the grafts were written for:{faults}\n\
         See \"When the source does not match\" in docs/integration.md.",
        source.display()
    );

    let mut patches = Vec::new();
    for (index, (graft, files)) in grafts.iter().zip(changes).enumerate() {
        let (number, count) = (index + 1, grafts.len());
        let mut patch = format!("Subject: [PATCH {number}/{count}] {}\n---\n", graft.message);
        for (path, new) in files {
            patch += &diff(source, &path, &new)?;
        }
        patches.push(dir.join(graft.name));
        fs::write(&patches[index], patch)?;
    }
    let edited = grafts.iter().flat_map(|graft| graft.edited);
    Ok(Series {
        patches,
        edited: edited.map(|(path, _)| *path).collect(),
    })
}

/// Fails on any message from the tree's own checkpatch. Signing off is left to the sender.
pub fn check(series: &Series, source: &Path) -> Result<()> {
    output(
        Command::new(source.join("scripts/checkpatch.pl"))
            .current_dir(source)
            .args(["--strict", "--no-signoff", "--show-types", "--quiet"])
            .args(&series.patches),
    )
    .map(drop)
}

fn add_header(name: &str, files: &mut Files) -> Result<()> {
    let path = format!("include/kslots/{name}");
    let text = fs::read_to_string(root().join("kernel-port").join(&path))
        .with_context(|| format!("cannot read kernel-port/{path}"))?;
    if files.insert(path, text.clone()).is_none() {
        for included in text.lines().filter_map(|l| l.strip_prefix("#include \"")) {
            add_header(included.split('"').next().unwrap_or(included), files)?;
        }
    }
    Ok(())
}

fn diff(source: &Path, path: &str, new: &str) -> Result<String> {
    let after = tempfile::NamedTempFile::new()?;
    fs::write(&after, new)?;
    let before = source.join(path);
    let label = if before.exists() {
        format!("a/{path}")
    } else {
        "/dev/null".into()
    };
    let done = Command::new("diff")
        .args(["-upN", "--label", &label, "--label", &format!("b/{path}")])
        .args([&before, after.path()])
        .output()
        .context("cannot start diff")?;
    // 1 says that the files differ.
    ensure!(done.status.code() == Some(1), "diff failed on {path}");
    Ok(String::from_utf8(done.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::super::grafts::GRAFTS;
    use super::*;

    #[test]
    fn another_tree_is_refused_with_every_file_named_and_no_patch_left() {
        let (source, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(source.path().join("lib")).unwrap();
        fs::write(source.path().join("lib/objpool.c"), "int other;\n").unwrap();
        fs::write(out.path().join(GRAFTS[0].name), "stale").unwrap();

        let error = write(GRAFTS, source.path(), out.path()).err().unwrap();
        for fault in [
            "lib/objpool.c: the file has changed",
            "kernel/events/uprobes.c: cannot read it",
            "kernel/events/hw_breakpoint.c: cannot read it",
        ] {
            assert!(error.to_string().contains(fault), "{error}");
        }
        assert_eq!(fs::read_dir(&out).unwrap().count(), 0);
    }
}

//! Turns the grafts into ordinary patches against one source tree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::edit;
use super::grafts::GRAFTS;
use super::ports::Port;
use crate::util::{fresh_dir, output, root};

pub struct Patches {
    /// In the order to apply them.
    pub files: Vec<PathBuf>,
    /// The files of Linux's that they change, as opposed to add.
    pub edited: Vec<&'static str>,
}

/// Whoever sends the patches adds their own name, when they sign them off.
const AUTHOR: &str = "kslots <kslots@example.org>";

/// Files by their paths in the tree, each with its new text.
type Files = BTreeMap<String, String>;

/// Writes a patch for each graft into `dir`, or none if the tree does not match.
pub fn write(port: &Port, source: &Path, dir: &Path) -> Result<Patches> {
    fresh_dir(dir)?;
    let (mut changes, mut faults) = (Vec::<Files>::new(), String::new());
    for graft in GRAFTS {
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
            let edits = edits.iter().chain(port.edits_to(path));
            match old.and_then(|old| edit::apply(path, &old, edits, port.dialect)) {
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
    for (index, (graft, files)) in GRAFTS.iter().zip(changes).enumerate() {
        let (number, count) = (index + 1, GRAFTS.len());
        let mut diffs = String::new();
        for (path, new) in files {
            diffs += &diff(source, &path, &new)?;
        }
        let file = dir.join(graft.name);
        fs::write(&file, &diffs)?;
        let stat = output(git(dir).args(["apply", "--stat"]).arg(&file))?;
        let subject = format!("Subject: [PATCH {number}/{count}] {}", graft.message);
        fs::write(
            &file,
            format!("From: {AUTHOR}\n{subject}\n---\n{stat}\n{diffs}"),
        )?;
        patches.push(file);
    }
    let edited = GRAFTS.iter().flat_map(|graft| graft.edited);
    Ok(Patches {
        files: patches,
        edited: edited.map(|(path, _)| *path).collect(),
    })
}

/// Fails on any message from the tree's own checkpatch. Signing off is left to the sender.
pub fn check(patches: &Patches, source: &Path) -> Result<()> {
    output(
        Command::new(source.join("scripts/checkpatch.pl"))
            .current_dir(source)
            .args(["--strict", "--no-signoff", "--show-types", "--quiet"])
            .args(&patches.files),
    )
    .map(drop)
}

/// Applies the patches with `git am` to a copy of the files that they change, in `dir`.
pub fn apply(patches: &Patches, source: &Path, dir: &Path) -> Result<()> {
    for path in &patches.edited {
        let copy = dir.join(path);
        fs::create_dir_all(copy.parent().unwrap_or(dir))?;
        fs::copy(source.join(path), copy)?;
    }
    output(git(dir).arg("init"))?;
    output(git(dir).args(["add", "."]))?;
    output(git(dir).args(["commit", "--message=Linux"]))?;
    output(
        git(dir)
            .args(["am", "--whitespace=error"])
            .args(&patches.files),
    )?;
    Ok(fs::remove_dir_all(dir.join(".git"))?)
}

/// git, deaf to the user's settings and to any repository above `dir`.
fn git(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(dir)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap_or(dir))
        .args([
            "-c",
            "user.name=xtask",
            "-c",
            "user.email=xtask@example.org",
        ]);
    git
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
    use super::super::ports::PORTS;
    use super::*;

    #[test]
    fn another_tree_is_refused_with_every_file_named_and_no_patch_left() {
        let (source, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir(source.path().join("lib")).unwrap();
        fs::write(source.path().join("lib/objpool.c"), "int other;\n").unwrap();
        fs::write(out.path().join(GRAFTS[0].name), "stale").unwrap();

        let error = write(&PORTS[0], source.path(), out.path()).err().unwrap();
        for fault in [
            "lib/objpool.c: the code has changed",
            "kernel/events/uprobes.c: cannot read it",
            "kernel/events/hw_breakpoint.c: cannot read it",
        ] {
            assert!(error.to_string().contains(fault), "{error}");
        }
        assert_eq!(fs::read_dir(&out).unwrap().count(), 0);
    }
}

//! Applies the patches to a copy of a finished build, and rebuilds what they change.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use super::patches::Series;
use crate::kernel::tree::Kernel;
use crate::kernel::{cache, source};
use crate::util::{output, progress, run};

/// Half of an arm64 kernel includes this, by way of kprobes.h, and makes no use of it.
const WIDE_HEADER: &str = "include/linux/objpool.h";
/// Code that uses it, or a structure that holds a pool, has one of these words.
const WIDE_HEADER_USERS: [&str; 3] = ["objpool", "rethook", "kretprobe"];

/// The grafted kernel. Clones share its tree, so it is ours only while the lock is held.
pub fn grafted(stock: &Kernel, series: &Series) -> Result<(Kernel, File)> {
    // A tree that is kept must have no edit that the series has since given up.
    let origin = stock.build_dir.file_name().unwrap_or_default().display();
    let edited = xxh3_64(series.edited.join(" ").as_bytes()) as u32;
    let dir = cache::entry(&format!("grafted-{edited:08x}-{origin}"), |dir| {
        copy_build(&stock.build_dir, dir)?;
        fs::write(dir.join("localversion-kslots"), "-grafted\n")?;
        let config = fs::read_to_string(dir.join(".config"))? + "CONFIG_KSLOTS_COUNTERS=y\n";
        Ok(fs::write(dir.join(".config"), config)?)
    })?;
    let lock = cache::lock(&dir.join("lock"))?;

    let patched = tempfile::tempdir()?;
    for path in &series.edited {
        update(&stock.build_dir.join(path), &patched.path().join(path))?;
    }
    for patch in &series.patches {
        output(
            Command::new("patch")
                .current_dir(&patched)
                .args(["--batch", "--fuzz=0", "--strip=1", "--input"])
                .arg(patch),
        )?;
    }
    update_wide_header(&patched.path().join(WIDE_HEADER), &dir)?;
    for entry in WalkDir::new(&patched) {
        let entry = entry?;
        if entry.file_type().is_file() {
            update(
                entry.path(),
                &dir.join(entry.path().strip_prefix(&patched)?),
            )?;
        }
    }

    progress(format_args!("building the grafts for {}", stock.arch));
    // objtool's build records where it was. Remade here, it would outdate every object.
    run(source::make(stock.arch, &dir)
        .arg("--old-file=tools/objtool")
        .args(source::targets(stock.arch)))?;
    Ok((Kernel::new(dir, None)?, lock))
}

/// Links the sources, which are links already, and copies what was built, with its times.
fn copy_build(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).min_depth(1) {
        let entry = entry?;
        let (old, metadata) = (entry.path(), fs::symlink_metadata(entry.path())?);
        let new = to.join(old.strip_prefix(from)?);
        if metadata.is_dir() {
            fs::create_dir(&new)
        } else if metadata.is_symlink() {
            fs::read_link(old).and_then(|target| symlink(target, &new))
        } else if metadata.nlink() > 1 {
            fs::hard_link(old, &new)
        } else {
            fs::copy(old, &new).and_then(|_| File::open(&new)?.set_modified(metadata.modified()?))
        }
        .with_context(|| format!("cannot make {}", new.display()))?;
    }
    Ok(())
}

/// Updates the header so that only its users are rebuilt, and not all that include it.
fn update_wide_header(from: &Path, tree: &Path) -> Result<()> {
    let header = tree.join(WIDE_HEADER);
    if fs::read(from)? == fs::read(&header)? {
        return Ok(());
    }
    for entry in WalkDir::new(tree) {
        let entry = entry?;
        let object = entry.path();
        if object.extension().is_some_and(|extension| extension == "o")
            && let Ok(code) = fs::read(object.with_extension("c"))
            && let code = String::from_utf8_lossy(&code)
            && WIDE_HEADER_USERS.iter().any(|word| code.contains(word))
        {
            fs::remove_file(object)?;
        }
    }
    let modified = fs::metadata(&header)?.modified()?;
    update(from, &header)?;
    Ok(File::open(&header)?.set_modified(modified)?)
}

/// Makes `to` hold what `from` does. It keeps its time if it did, and is never
/// written through, since it may be a link to the shared source.
fn update(from: &Path, to: &Path) -> Result<()> {
    let text = fs::read(from)?;
    if fs::read(to).is_ok_and(|old| old == text) {
        return Ok(());
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let new = to.with_extension("new");
    fs::write(&new, text)?;
    Ok(fs::rename(new, to)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changing_the_copy_changes_neither_the_source_nor_the_first_build() {
        let top = tempfile::tempdir().unwrap();
        let at = |path: &str| top.path().join(path);
        for dir in ["stock", "copy"] {
            fs::create_dir(at(dir)).unwrap();
        }
        for (file, text) in [("a.c", "old"), ("stock/a.o", "old"), ("glue.c", "new")] {
            fs::write(at(file), text).unwrap();
        }
        fs::hard_link(at("a.c"), at("stock/a.c")).unwrap();
        let built = File::open(at("stock/a.o")).unwrap();
        built.set_modified(std::time::UNIX_EPOCH).unwrap();

        copy_build(&at("stock"), &at("copy")).unwrap();
        assert_eq!(fs::metadata(at("copy/a.o")).unwrap().mtime(), 0);
        update(&at("glue.c"), &at("copy/a.c")).unwrap();
        fs::write(at("copy/a.o"), "new").unwrap();
        for (file, text) in [("a.c", "old"), ("stock/a.o", "old"), ("copy/a.c", "new")] {
            assert_eq!(fs::read_to_string(at(file)).unwrap(), text, "{file}");
        }
    }
}

//! Builds a kernel with the patches, and from that one without them.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::patches::{self, Patches};
use crate::kernel::source::Recipe;
use crate::kernel::tree::Kernel;
use crate::kernel::{cache, source};
use crate::util::{progress, run};

/// What the patches only add to, and nothing in Linux notices. Nearly every file includes one.
const HARMLESS: [&str; 4] = [
    "include/linux/hw_breakpoint.h",
    "include/linux/sched.h",
    "include/linux/uprobes.h",
    "lib/Kconfig.debug",
];
/// Half of a kernel includes these, and makes no use of the parts that the patches change.
const WIDE_HEADERS: [&str; 2] = ["include/linux/objpool.h", "include/linux/perf_event.h"];
/// Code that uses those parts, or a structure that holds a pool, has one of these words.
const WIDE_HEADER_USERS: [&str; 4] = ["objpool", "rethook", "kretprobe", "bp_list"];

/// Names the files of Linux's that a tree has in their patched form.
const EDITED: &str = "kslots-edited";
const LOCAL_VERSION: &str = "localversion-kslots";

/// The patched kernel. Clones share its tree, so it is ours only while the lock is held.
///
/// The first build is a whole one, since `task_struct` changes. Later ones follow the patches.
pub fn grafted(recipe: &Recipe, patches: &Patches) -> Result<(Kernel, File)> {
    let source = source::tree(recipe.series)?;
    let patched = tempfile::tempdir()?;
    patches::apply(patches, &source, patched.path())?;

    let dir = cache::entry(&format!("grafted-{}", recipe.name()), |dir| {
        recipe.link_source(dir)?;
        fs::write(dir.join(LOCAL_VERSION), "-grafted\n")?;
        fs::write(dir.join(EDITED), patches.edited.join("\n"))?;
        update_all(patched.path(), dir)?;
        recipe.configure(dir)
    })?;
    let lock = cache::lock(&dir.join("lock"))?;
    for path in fs::read_to_string(dir.join(EDITED))?.lines() {
        if !patches.edited.contains(&path) {
            update(&source.join(path), &dir.join(path))?;
        }
    }
    fs::write(dir.join(EDITED), patches.edited.join("\n"))?;
    update_all(patched.path(), &dir)?;

    progress(format_args!(
        "building patched {recipe}: 5 to 20 CPU-minutes at first, and then only what changes"
    ));
    run(source::make(recipe.arch, &dir).args(source::targets(recipe.arch)))?;
    Ok((Kernel::new(dir, None)?, lock))
}

/// Linux's own code again, from most of the objects of `grafted`, to compare tests' results.
///
/// Its `task_struct` keeps the patches' field, unused, so it is no kernel to measure.
pub fn ungrafted(recipe: &Recipe, grafted: &Kernel, patches: &Patches) -> Result<Kernel> {
    let source = source::tree(recipe.series)?;
    let dir = cache::entry(&format!("ungrafted-{}", recipe.name()), |dir| {
        progress(format_args!("building {recipe} without the grafts, once"));
        copy_build(&grafted.build_dir, dir)?;
        fs::write(dir.join(LOCAL_VERSION), "-ungrafted\n")?;
        remove_users_of_wide_headers(dir)?;
        for path in patches
            .edited
            .iter()
            .filter(|path| !HARMLESS.contains(path))
        {
            let file = dir.join(path);
            let modified = fs::metadata(&file)?.modified()?;
            update(&source.join(path), &file)?;
            if WIDE_HEADERS.contains(path) {
                File::open(&file)?.set_modified(modified)?;
            }
        }
        // objtool's build records where it was. Remade here, it would outdate every object.
        run(source::make(recipe.arch, dir)
            .arg("--old-file=tools/objtool")
            .args(source::targets(recipe.arch)))
    })?;
    Kernel::new(dir, None)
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

fn remove_users_of_wide_headers(tree: &Path) -> Result<()> {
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
    Ok(())
}

fn update_all(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        if entry.file_type().is_file() {
            update(entry.path(), &to.join(entry.path().strip_prefix(from)?))?;
        }
    }
    Ok(())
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

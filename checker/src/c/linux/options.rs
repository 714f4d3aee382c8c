//! The options under which Kbuild compiles a file. Without its own, many a file meets only the
//! empty stand-ins of its header.

use std::fs;
use std::path::Path;

/// The option in a Makefile's line such as `obj-$(CONFIG_NAME) += object`.
fn option(makefile: &str, object: &str) -> Option<String> {
    makefile.replace("\\\n", " ").lines().find_map(|line| {
        let (list, objects) = line.split_once('=')?;
        objects.split_whitespace().find(|&word| word == object)?;
        Some(list.split_once("-$(")?.1.split_once(')')?.0.into())
    })
}

/// The options of the C files that `model` includes from `tree`, and of their directories.
pub(super) fn of_included(tree: &Path, model: &str) -> Vec<String> {
    let included = model.lines().filter_map(|line| {
        let path = line.strip_prefix("#include")?.trim_start().get(1..)?;
        path.split(['"', '>']).next()?.strip_suffix(".c")
    });
    let mut options = Vec::new();
    for stem in included {
        for (part, ending) in Path::new(stem).ancestors().zip([".o", "/"]) {
            let find = || {
                let makefile = fs::read_to_string(tree.join(part.parent()?).join("Makefile"));
                option(
                    &makefile.ok()?,
                    &format!("{}{ending}", part.file_name()?.display()),
                )
            };
            options.extend(find().filter(|found| !options.contains(found)));
        }
    }
    options
}

#[test]
fn a_file_gets_its_own_option_and_its_directorys() {
    let tree = tempfile::tempdir().unwrap();
    fs::create_dir_all(tree.path().join("a/b")).unwrap();
    let own =
        "obj-y += always.o\nobj-$(CONFIG_NO) += big_ring.o\nobj-$(CONFIG_RING) += x.o \\\n ring.o";
    fs::write(tree.path().join("a/b/Makefile"), own).unwrap();
    fs::write(tree.path().join("a/Makefile"), "obj-$(CONFIG_B) := b/").unwrap();
    let model = "#include \"a/b/always.c\"\n#include <a/b/ring.c>\n#include \"gone.c\"";
    assert_eq!(of_included(tree.path(), model), ["CONFIG_B", "CONFIG_RING"]);
}

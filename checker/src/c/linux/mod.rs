//! Compiling a model with Linux's own headers and files.
//!
//! The checker is an architecture: `checker/linux/asm` makes each primitive a call to it, and the
//! tree's `asm-generic` has the rest. `checker/linux/runtime` stands in for the core kernel.

mod definitions;
mod options;

use std::ffi::OsString;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::compiler::{front_end, run};
use super::hooks::undefined;
use super::instrument::Unit;

static ARCHITECTURE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/linux");
/// Where that is put, beside the shim.
const OWN: &str = "checker-linux";

/// The headers that each architecture must have, and in which this one has nothing to say.
const EMPTY: [&str; 8] = [
    "asm/auxvec.h",
    "asm/hw_breakpoint.h",
    "asm/nmi.h",
    "asm/sigcontext.h",
    "asm/stacktrace.h",
    "asm/vdso/clocksource.h",
    "asm/vmalloc.h",
    "generated/asm-offsets.h",
];

/// The parts of paths that mark a file as holding primitives. A step in one of its functions is
/// shown at the line that called it.
pub(super) const PRIMITIVES: [&str; 24] = [
    "/checker-linux/",
    "/include/asm-generic/bitops/",
    "/include/linux/atomic/",
    "/include/linux/bitmap.h",
    "/include/linux/bitops.h",
    "/include/linux/bottom_half.h",
    "/include/linux/cpumask.h",
    "/include/linux/find.h",
    "/include/linux/interrupt_rc.h",
    "/include/linux/irqflags.h",
    "/include/linux/mutex.h",
    "/include/linux/percpu.h",
    "/include/linux/preempt.h",
    "/include/linux/rcupdate.h",
    "/include/linux/rwlock",
    "/include/linux/sched/signal.h",
    "/include/linux/workqueue.h",
    "/include/linux/slab.h",
    "/include/linux/spinlock",
    "/include/linux/srcu.h",
    "/include/linux/thread_info.h",
    "/lib/bitmap.c",
    "/lib/find_bit.c",
    "/lib/string.c",
];

/// Searches of bitmaps and the insides of wait queues race by design, so the accesses of these
/// files count as marked.
pub(super) const MARKED: [&str; 4] = [
    "/include/linux/find.h",
    "/kernel/sched/completion.c",
    "/kernel/sched/wait.c",
    "/lib/find_bit.c",
];

/// Writes the architecture's headers to `directory`.
fn write_headers(tree: &Path, directory: &Path) -> std::io::Result<()> {
    for (generic, own) in [
        ("uapi/asm-generic", "uapi/asm"),
        ("uapi/asm-generic", "asm"),
        ("asm-generic", "asm"),
    ] {
        fs::create_dir_all(directory.join(own))?;
        for entry in fs::read_dir(tree.join("include").join(generic))? {
            let name = PathBuf::from(entry?.file_name());
            if name.extension() == Some("h".as_ref()) {
                let text = format!("#include <{generic}/{}>\n", name.display());
                fs::write(directory.join(own).join(name), text)?;
            }
        }
    }
    ARCHITECTURE.extract(directory)?;
    fs::create_dir(directory.join("asm/vdso"))?;
    (EMPTY.iter()).try_for_each(|name| fs::write(directory.join(name), ""))
}

/// The linked IR of `model`. `shim` has the checker's headers, and room for more.
pub(super) fn compile(
    tree: &Path,
    model: &Path,
    flags: &[OsString],
    shim: &Path,
) -> Result<String, String> {
    let is_tree = |tree: &PathBuf| tree.join("include/linux/kconfig.h").is_file();
    let tree = (fs::canonicalize(tree).ok().filter(is_tree)).ok_or_else(|| {
        let tree = tree.display();
        format!("{tree} is not Linux's source: it has no include/linux/kconfig.h")
    })?;
    let failed = |error| format!("cannot make the headers for {}: {error}", tree.display());
    write_headers(&tree, &shim.join(OWN)).map_err(failed)?;
    // The stand-ins for Linux's headers would come between ours and the tree's.
    for name in ["linux", "asm"] {
        fs::remove_dir_all(shim.join(name)).map_err(failed)?;
    }

    link(&tree, model, flags, shim).or_else(|error| {
        let options = options::of_included(&tree, &fs::read_to_string(model).unwrap_or_default());
        let defined = options.iter().map(|option| format!("-D{option}=1").into());
        let more = Vec::from_iter(defined.chain(flags.iter().cloned()));
        let result = match options.is_empty() {
            true => Err(error),
            false => link(&tree, model, &more, shim),
        };
        result
            .map_err(|error| error + "\nIf it needs an option, turn that on with -D CONFIG_NAME=1")
    })
}

/// Compiles `model` with the runtime, and again with each library that it turns out to need.
fn link(tree: &Path, model: &Path, flags: &[OsString], shim: &Path) -> Result<String, String> {
    let own = shim.join(OWN);
    let (rest, mut libraries) = (own.join("rest.c"), Vec::new());
    loop {
        let mut text = String::from("#include <runtime/all.c>\n");
        for library in &libraries {
            _ = writeln!(text, "#include <{library}>");
        }
        fs::write(&rest, text).map_err(|error| error.to_string())?;
        let mut clang = front_end()?;
        clang.args(["-nostdinc", "-fms-extensions", "-fshort-wchar"]);
        // A call of an undeclared function may be in code that never runs.
        clang.args(["-funsigned-char", "-Wno-everything", "-D__KERNEL__"]);
        clang.args(["MODNAME", "MODFILE", "BASENAME"].map(|of| format!("-DKBUILD_{of}=\"model\"")));
        clang.arg("-D__KBUILD_MODNAME=model");
        clang.arg("-I").arg(&own).arg("-I").arg(shim).args(flags);
        for part in ["include", "include/uapi", ""] {
            clang.arg("-I").arg(tree.join(part));
        }
        clang.args(["-include", "shim/prelude.h", "-include"]);
        let ir = run(clang.arg(model).arg(&rest))?;

        let unit = Unit::reachable(&ir);
        let before = libraries.len();
        for library in definitions::libraries(tree, &unit.undefined()) {
            libraries.extend((!libraries.contains(&library)).then_some(library));
        }
        if libraries.len() == before {
            return Ok(unit.link(|name| {
                let (tree, name) = (tree.to_owned(), name.to_owned());
                Some(undefined::place(move || definitions::advice(&tree, &name)))
            }));
        }
    }
}

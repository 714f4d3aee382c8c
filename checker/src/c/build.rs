//! Compiling C against the shim, instrumenting it, and loading it.

use std::fs;
use std::path::Path;

use include_dir::{Dir, include_dir};

use super::compiler::{clang, front_end, run};
use super::diagnose::unsupported;
use super::instrument::{Functions, Global, Instrumented, Refusal, Unit, instrument};
use super::{Source, hooks, linux};

static COMMON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shim/common");
static BACKEND: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shim/checker");

pub(super) struct Library {
    code: libloading::Library,
    /// In the order of the library's table.
    pub(super) globals: Vec<Global>,
    pub(super) functions: Functions,
}

impl Library {
    pub(super) fn symbol<T>(&self, name: &str) -> Result<*mut T, String> {
        // SAFETY: the symbol is taken only as an address.
        let symbol = unsafe { self.code.get::<*mut T>(name.as_bytes()) };
        symbol
            .map(|address| *address)
            .map_err(|_| format!("it exports no `{name}`"))
    }
}

fn scratch(error: std::io::Error) -> String {
    format!("cannot write to the temporary directory: {error}")
}

/// The linked IR of a file that uses the stand-ins in `shim`, and perhaps the C library.
fn compile(file: &Path, source: &Source, shim: &Path) -> Result<String, String> {
    let mut clang = front_end()?;
    clang.args(["-Werror=implicit-function-declaration", "-I"]);
    clang.arg(shim).args(&source.flags);
    let ir = run(clang.args(["-include", "shim/kernel.h"]).arg(file))?;
    let process = libloading::os::unix::Library::this();
    Ok(Unit::whole(&ir).link(|name| {
        // SAFETY: the symbol is not used.
        let is_missing = unsafe { process.get::<*const ()>(name.as_bytes()) }.is_err();
        let explanation = format!("`{name}`, which is not defined");
        is_missing.then(|| hooks::undefined::place(|| explanation))
    }))
}

/// The instrumented IR of `source`. The shim's headers are put in `directory`.
pub(super) fn translate(source: &Source, directory: &Path) -> Result<Instrumented, String> {
    COMMON
        .extract(directory)
        .and_then(|()| BACKEND.extract(directory))
        .map_err(scratch)?;
    // No name is taken for an option. An absolute one replaces the dot.
    let file = Path::new(".").join(&source.file);
    let ir = match &source.linux {
        Some(tree) => linux::compile(tree, &file, &source.flags, directory)?,
        None => compile(&file, source, directory)?,
    };
    let mut addresses = hooks::Addresses::default();
    if source.linux.is_some() {
        (addresses.primitives, addresses.marked) = (&linux::PRIMITIVES, &linux::MARKED);
    }
    instrument(&ir, &mut addresses).map_err(|refusal| match refusal {
        Refusal::Unsupported(what) => unsupported(what),
        Refusal::Unreadable(line) => {
            format!("the checker cannot read this line of clang's: {line}")
        }
    })
}

/// Builds and loads `source`. The library has this process's addresses in it.
pub(super) fn build(source: &Source) -> Result<&'static Library, String> {
    if !fs::metadata(&source.file)
        .map_err(|error| error.to_string())?
        .is_file()
    {
        return Err("it is not a file".into());
    }
    let directory = tempfile::Builder::new()
        .prefix("kslots-check")
        .tempdir()
        .map_err(scratch)?;
    let Instrumented {
        text,
        globals,
        functions,
    } = translate(source, directory.path())?;
    let (ir, object) = (
        directory.path().join("code.ll"),
        directory.path().join("code.so"),
    );
    fs::write(&ir, text).map_err(scratch)?;
    let mut link = clang()?;
    link.args(["-shared", "-nostartfiles", "-Wl,-z,defs,-z,now,-Bsymbolic"]);
    run(link.arg(ir).arg("-o").arg(&object))?;

    // SAFETY: the callers of `Source::export` and `Source::model` vouch for the C, and it has no
    // constructors to run.
    let code = unsafe { libloading::Library::new(object) }.map_err(|error| error.to_string())?;
    Ok(Box::leak(Box::new(Library {
        code,
        globals,
        functions,
    })))
}

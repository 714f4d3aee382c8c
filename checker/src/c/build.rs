//! Compiling C against the shim, and loading it.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use include_dir::{Dir, include_dir};

use super::diagnose::diagnose;
use super::{Source, host, symbols};

static COMMON: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shim/common");
static BACKEND: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/shim/checker");

pub(super) struct Library {
    code: libloading::Library,
    /// The file, which stays open after it is unlinked, so that its symbols can still be read.
    pub(super) file: fs::File,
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

/// Builds and loads `source`. With `watch_loops`, even a loop that touches no memory is ended.
pub(super) fn build(source: &Source, watch_loops: bool) -> Result<&'static Library, String> {
    if !fs::metadata(&source.file)
        .map_err(|error| error.to_string())?
        .is_file()
    {
        return Err("it is not a file".into());
    }
    let scratch =
        |error: std::io::Error| format!("cannot write to the temporary directory: {error}");
    let directory = tempfile::Builder::new()
        .prefix("kslots-check")
        .tempdir()
        .map_err(scratch)?;
    let at = |name| directory.path().join(name);
    COMMON
        .extract(directory.path())
        .and_then(|()| BACKEND.extract(directory.path()))
        .map_err(scratch)?;

    // The instrumentation is wanted, but not its run-time library: so compile and link apart.
    let mut compile = compiler(directory.path());
    compile.args([
        "-c",
        "-fsanitize=thread",
        "-Werror=implicit-function-declaration",
    ]);
    if watch_loops {
        // gcc instruments no empty block, so the macros give an empty loop a statement.
        compile.args([
            "-fsanitize-coverage=trace-pc",
            "-Dwhile(...)=while (shim_turn(), (__VA_ARGS__))",
            "-Dfor(...)=for (__VA_ARGS__) if (shim_turn(), 0) {} else",
        ]);
    }
    compile.args(&source.flags);
    let file = if source.file.starts_with("/") {
        source.file.clone()
    } else {
        Path::new(".").join(&source.file)
    };
    run(compile
        .args(["-include", "shim/kernel.h", "-x", "c"])
        .arg(file)
        .arg("-o")
        .arg(at("code.o")))?;
    let mut link = compiler(directory.path());
    link.args([
        "-shared",
        "-nostartfiles",
        "-Wl,-z,defs,-z,now,-z,relro,-Bsymbolic",
    ]);
    run(link
        .arg(at("code.o"))
        .arg(at("runtime.c"))
        .arg("-o")
        .arg(at("code.so")))?;

    let file = fs::File::open(at("code.so")).map_err(scratch)?;
    // SAFETY: the callers of `Source::export` and `Source::model` vouch for the C.
    let code = unsafe { libloading::Library::new(at("code.so")) };
    let library = Box::leak(Box::new(Library {
        code: code.map_err(|error| error.to_string())?,
        file,
    }));
    // SAFETY: runtime.c defines the symbol as a pointer to this table, and no C is running yet.
    unsafe {
        library
            .symbol::<&host::Host>("shim_host")?
            .write(&host::HOST)
    };
    symbols::register(library)?;
    Ok(library)
}

fn compiler(shim: &Path) -> Command {
    let name = std::env::var("CC").unwrap_or_default();
    let mut words = name.split_whitespace().map(OsString::from);
    let mut command = Command::new(words.next().unwrap_or_else(|| "cc".into()));
    // Unoptimized, the code makes just the accesses that the source does.
    command.args(words).args([
        "-std=gnu11",
        "-O0",
        "-g",
        "-fPIC",
        "-fexceptions",
        "-fno-common",
    ]);
    command
        .args(["-fno-strict-aliasing", "-fwrapv", "-I"])
        .arg(shim)
        .env("LC_ALL", "C");
    command
}

fn run(command: &mut Command) -> Result<(), String> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| format!("cannot run the C compiler `{name}`: {error}"))?;
    if output.status.success() {
        return Ok(());
    }
    let messages = String::from_utf8_lossy(&output.stderr);
    Err(format!("{}\n{}", diagnose(&messages), messages.trim_end()))
}

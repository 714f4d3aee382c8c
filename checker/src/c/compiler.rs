//! Finding clang, and running it.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::diagnose::diagnose;

const OLDEST: u32 = 14;
const INSTALL: &str = "Install it with `sudo apt install clang` (or `sudo dnf install clang`), \
                       or name it in $CLANG.";

/// The number in a name such as `clang-19`, if it is new enough.
fn version(name: &str) -> Option<u32> {
    name.strip_prefix("clang-")?
        .parse()
        .ok()
        .filter(|&version| version >= OLDEST)
}

fn is_executable(file: &Path) -> bool {
    fs::metadata(file).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn search_path() -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let directories = || env::split_paths(&path);
    let mut plain = directories().map(|directory| directory.join("clang"));
    plain.find(|file| is_executable(file)).or_else(|| {
        let entries = directories().flat_map(fs::read_dir).flatten().flatten();
        let versions = entries.filter_map(|e| Some((version(e.file_name().to_str()?)?, e.path())));
        Some(versions.filter(|(_, file)| is_executable(file)).max()?.1)
    })
}

/// `$CLANG`, or `$CC` if that is clang, or `clang`, or the newest `clang-NN`.
pub(super) fn clang() -> Result<Command, String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    let is_clang = |line: &String| {
        let mut names = line
            .split_whitespace()
            .filter_map(|word| word.rsplit('/').next());
        names.any(|name| !name.starts_with('-') && name.contains("clang"))
    };
    let words: Vec<OsString> = match variable("CLANG").or(variable("CC").filter(is_clang)) {
        Some(line) => line.split_whitespace().map(OsString::from).collect(),
        None => Vec::from_iter(search_path().map(OsString::from)),
    };
    let (program, arguments) = words
        .split_first()
        .ok_or_else(|| format!("checking C needs clang {OLDEST} or later. {INSTALL}"))?;
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C");
    // With no pass at all, the code makes just the accesses and the calls that the source does.
    command.args(["-O0", "-fPIC", "-Xclang", "-disable-llvm-passes"]);
    Ok(command)
}

/// clang, set to print the IR of the kernel's dialect of C.
pub(super) fn front_end() -> Result<Command, String> {
    let mut clang = clang()?;
    clang.args(["-std=gnu11", "-fno-common", "-fno-strict-aliasing"]);
    // Later versions make these errors, where the kernel's own flags decide.
    clang.args(["-fwrapv", "-Wno-error=int-conversion"]);
    clang.arg("-Wno-error=incompatible-pointer-types");
    // A panic in Rust unwinds through the C, and a file's name is the one that `__FILE__` has.
    clang.args(["-fasynchronous-unwind-tables", "-g"]);
    clang.arg("-fdebug-compilation-dir=.");
    clang.args(["-S", "-emit-llvm", "-o", "-", "-x", "c"]);
    Ok(clang)
}

/// Returns what it prints.
pub(super) fn run(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .map_err(|error| format!("cannot run the C compiler `{name}`: {error}. {INSTALL}"))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let messages = String::from_utf8_lossy(&output.stderr);
    Err(format!("{}\n{}", diagnose(&messages), messages.trim_end()))
}

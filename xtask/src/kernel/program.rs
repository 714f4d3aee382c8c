//! `cargo xtask kernel --run`: a user-space program on a real kernel, in a guest.
//!
//! Unlike qemu-user, a guest has rseq, `membarrier` and seccomp.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::arch::Arch;
use super::boot::Guest;
use super::cache;
use super::host::{self, Need};
use super::initramfs::Initramfs;
use super::tree::Kernel;
use crate::util::{output, target_dir};

/// The guest inherits the variables whose names start with one of these.
const INHERITED: [&str; 3] = ["RUST_", "KSLOTS_", "GLIBC_TUNABLES"];

const TIMEOUT: Duration = Duration::from_secs(600);

/// The architecture that a program was built for.
pub fn arch(program: &Path) -> Result<Arch> {
    let header = readelf(program)?;
    let machine = header.lines().find(|line| line.contains("Machine:"));
    match machine.and_then(|line| line.split_whitespace().last()) {
        Some("X86-64") => Ok(Arch::X86_64),
        Some("AArch64") => Ok(Arch::Arm64),
        _ => bail!("{} is for neither x86-64 nor arm64", program.display()),
    }
}

/// Returns the program's exit status, as a shell gives it. A kernel's complaint is an error.
pub fn run(
    kernel: &Kernel,
    cpus: u32,
    timeout: Option<Duration>,
    program: &Path,
    arguments: &[String],
) -> Result<u8> {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let path = format!("/opt/{name}");
    let variables = env::vars_os()
        .map(|(name, value)| format!("{}={}", name.display(), value.display()))
        .filter(|variable| INHERITED.iter().any(|start| variable.starts_with(start)));
    let words = variables
        .chain([path.clone()])
        .chain(arguments.iter().cloned());
    let initramfs = Initramfs::new(kernel.arch, &script(words))?;
    initramfs.add(program, &path)?;
    add_libraries(&initramfs, kernel.arch, program)?;

    let dir = target_dir().join("kernel").join(kernel.label()).join("run");
    let _lock = cache::lock(&dir.join(format!("{name}.lock")))?;
    let mut guest = Guest::new(kernel, cpus);
    guest.timeout = timeout.unwrap_or(TIMEOUT);
    guest.kernel_args.push("loglevel=5".into());
    let run = guest.run(&initramfs, &dir.join(&*name))?;
    let status = fs::read_to_string(run.files.join("status"))?;
    Ok(status.trim().parse()?)
}

/// The pipe keeps a program from taking the serial console for a terminal.
fn script(words: impl IntoIterator<Item = String>) -> String {
    let quote = |word: String| format!("'{}'", word.replace('\'', r"'\''"));
    let command: Vec<_> = words.into_iter().map(quote).collect();
    format!(
        "set +e\n{{ env {} </dev/null; echo $? >/out/status; }} 2>&1 | cat\n",
        command.join(" ")
    )
}

/// Copies in the loader and the shared libraries, from where gcc would link them.
pub fn add_libraries(initramfs: &Initramfs, arch: Arch, program: &Path) -> Result<()> {
    let find = |library: &str| {
        let mut gcc = Command::new(format!("{}gcc", arch.tool_prefix()));
        let path = output(gcc.arg(format!("-print-file-name={library}")))?;
        let path = Path::new(path.trim()).to_owned();
        ensure!(
            path.is_absolute(),
            "{} needs {library}, which gcc does not find for {arch}",
            program.display()
        );
        Ok(path)
    };
    let mut added = BTreeSet::new();
    let mut files = vec![program.to_owned()];
    while let Some(file) = files.pop() {
        let listing = readelf(&file)?;
        let loader = bracketed(&listing, "[Requesting program interpreter: ").map(String::from);
        let libraries = bracketed(&listing, "Shared library: [").map(|name| format!("/lib/{name}"));
        for path in loader.chain(libraries) {
            if added.insert(path.clone()) {
                let library = find(path.rsplit('/').next().unwrap_or_default())?;
                initramfs.add(&library, &path)?;
                files.push(library);
            }
        }
    }
    Ok(())
}

fn readelf(file: &Path) -> Result<String> {
    host::require([Need::program("readelf", "binutils")])?;
    let mut readelf = Command::new("readelf");
    readelf.env("LC_ALL", "C");
    readelf.args(["--file-header", "--program-headers", "--dynamic", "--"]);
    output(readelf.arg(file)).with_context(|| format!("{} is no ELF program", file.display()))
}

/// What stands between each `opening` and the next `]`.
fn bracketed<'a>(listing: &'a str, opening: &'a str) -> impl Iterator<Item = &'a str> {
    (listing.split(opening).skip(1)).filter_map(|rest| rest.split(']').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_arrive_unchanged_and_the_status_is_kept() {
        let out = tempfile::tempdir().unwrap();
        let words = [
            "sh",
            "-c",
            r#"printf '<%s>' "$@"; exit 7"#,
            "sh",
            "a 'b'",
            "",
            "$HOME",
        ];
        let script = script(words.map(String::from));
        let script = script.replace("/out", &out.path().to_string_lossy());
        let printed = output(Command::new("sh").args(["-ec", &script])).unwrap();
        assert_eq!(printed, "<a 'b'><><$HOME>");
        assert_eq!(
            fs::read_to_string(out.path().join("status")).unwrap(),
            "7\n"
        );
    }
}

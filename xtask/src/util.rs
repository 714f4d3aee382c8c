//! What every command needs: paths, child processes and progress lines.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use anyhow::{Context, Result, ensure};

/// The structures, as commands name them.
pub const STRUCTURES: [&str; 5] = [
    "freelist",
    "xol",
    "breakpoint",
    "function-table",
    "recorder",
];

/// A name from the command line as that of a module, a test program or a fuzz target.
pub fn in_rust(name: &str) -> String {
    name.replace('-', "_")
}

/// Cargo's options that choose each structure's native tests.
pub fn native_tests() -> [String; 5] {
    STRUCTURES.map(|name| format!("--test={}", in_rust(name)))
}

/// Builds even the checker unoptimized, for commands that run no large model.
pub fn unoptimized() -> [String; 3] {
    ["generator", "kslots-check", "loom"]
        .map(|package| format!("--config=profile.dev.package.{package}.opt-level=0"))
}

/// How many jobs are worth running at once.
pub fn cpus() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// Does `job` for each item, on every CPU. The results are in the items' order.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    job: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, done) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let work = || {
        loop {
            let index = next.fetch_add(1, Relaxed);
            let Some(item) = items.get(index) else { break };
            let result = job(item);
            if result.is_err() {
                next.store(items.len(), Relaxed);
            }
            done.lock().unwrap().insert(index, result);
        }
    };
    thread::scope(|scope| (0..cpus()).for_each(|_| _ = scope.spawn(work)));
    done.into_inner().unwrap().into_values().collect()
}

/// The top of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies inside the repository")
}

/// Where commands leave what they build.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Says what is about to take time.
pub fn progress(step: impl Display) {
    eprintln!("==> {step}");
}

/// The cargo that started us, at the top of the repository.
pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(root());
    cargo
}

/// Runs a command on our terminal. Its failure is an error.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| cannot_start(command))?;
    ensure!(status.success(), "`{}` failed ({status})", show(command));
    Ok(())
}

/// Runs a command quietly and returns its standard output. Its failure is an
/// error that carries all that it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.output().with_context(|| cannot_start(command))?;
    let stdout = String::from_utf8_lossy(&done.stdout).into_owned();
    ensure!(
        done.status.success(),
        "`{}` failed ({}):\n{stdout}{}",
        show(command),
        done.status,
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(stdout)
}

/// Runs `cargo test` quietly, and counts the tests that passed. A program with none is an error.
pub fn run_tests(cargo_test: &mut Command) -> Result<usize> {
    let log = output(cargo_test)?;
    let results = log.split("test result: ok. ").skip(1);
    let passes: Vec<usize> = results
        .filter_map(|rest| rest.split(' ').next()?.parse().ok())
        .collect();
    ensure!(
        passes.iter().min() > Some(&0),
        "a test program ran no test:\n{log}"
    );
    Ok(passes.iter().sum())
}

/// The files and links that git tracks or would add, and that match one of its patterns.
pub fn repository_files(patterns: &[&str]) -> Result<Vec<String>> {
    let mut git = Command::new("git");
    git.current_dir(root()).args(["ls-files", "-z", "--cached"]);
    git.args(["--others", "--exclude-standard", "--"]);
    let listing = output(git.args(patterns))?;
    let names = listing.split_terminator('\0');
    let names = names.filter(|name| root().join(name).exists());
    Ok(names.map(String::from).collect())
}

/// The target that nightly Rust builds for by default.
pub fn nightly_host() -> Result<String> {
    let host = output(Command::new("rustc").args(["+nightly", "--print", "host-tuple"])).context(
        "this needs: rustup toolchain install nightly --component rust-src --component miri",
    )?;
    Ok(host.trim().into())
}

/// Makes `dir` exist and be empty.
pub fn fresh_dir(dir: &Path) -> Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(dir),
    }
    .with_context(|| format!("cannot make an empty {}", dir.display()))
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start `{}`", command.get_program().display())
}

fn show(command: &Command) -> String {
    let mut words = vec![command.get_program()];
    words.extend(command.get_args());
    words.join(OsStr::new(" ")).display().to_string()
}

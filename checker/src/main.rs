//! `kslots-check FILE.c`: checks kernel-style C. It also answers litmus tests.

mod litmus_command;
mod supervisor;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use kslots_check::c::Source;
use kslots_check::{Failure, FailureKind, Report};

/// Checks C that is written with the kernel's primitives, under the kernel's memory model and
/// with interrupts at every step.
///
/// The file includes <kslots/check.h>, and declares its threads with KS_THREAD(name, cpu), its
/// interrupts with KS_IRQ(name, thread) or KS_NMI(name, thread), and its last check with
/// KS_FINALLY(). $CLANG names the compiler.
///
/// A file named *.litmus is a litmus test, and gets the answer that herd7 would print.
///
/// Exit status: 0 if it passes, 1 if it has a bug, 2 if it could not be checked to the end.
#[derive(Parser)]
#[command(name = "kslots-check", version)]
struct Arguments {
    /// The C file or litmus test
    file: PathBuf,
    /// Use the headers of this unpacked Linux source, and let the file include its files, as in
    /// #include "lib/llist.c"
    #[arg(long, value_name = "DIRECTORY")]
    linux: Option<PathBuf>,
    /// Search this directory for headers
    #[arg(short = 'I', value_name = "DIRECTORY")]
    include: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Go on past the data races of this function or FILE:LINE, or on this variable or field
    #[arg(long, value_name = "NAME")]
    waive: Vec<String>,
    /// Let at most this many accesses of an execution miss the newest store: quicker, but not
    /// exhaustive
    #[arg(long, value_name = "DEPARTURES")]
    bound: Option<u8>,
    /// Give up after this many executions of one engine
    #[arg(long, value_name = "EXECUTIONS", default_value_t = 10_000_000)]
    limit: u64,
    /// Give up on a thread whose loops have turned this often
    #[arg(long, default_value_t = 4_000_000)]
    turns: u64,
    /// Give up on a thread with this many nested calls
    #[arg(long, value_name = "CALLS", default_value_t = 4000)]
    depth: u32,
    /// Use this many cores for a long search [default: all]
    #[arg(short, long, value_parser = clap::value_parser!(u16).range(1..=4096))]
    jobs: Option<u16>,
    /// Draw an execution that shows the result, for Graphviz
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
}

fn check(arguments: &Arguments) -> Result<Report, Failure> {
    let source = arguments
        .include
        .iter()
        .fold(Source::new(&arguments.file), Source::include);
    let source = arguments.define.iter().fold(source, Source::define);
    let source = arguments.linux.iter().fold(source, Source::linux);
    let source = arguments.waive.iter().fold(source, Source::waive);
    // SAFETY: running the user's C is this program's purpose, and it has a process to itself.
    let model = unsafe { source.model() }?
        .execution_limit(arguments.limit)
        .turn_limit(arguments.turns)
        .depth_limit(arguments.depth);
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    // SAFETY: this process starts no thread, and the compiler has ended.
    let model = unsafe { model.jobs(arguments.jobs.map_or_else(cores, usize::from)) };
    arguments
        .bound
        .into_iter()
        .fold(model, |model, bound| model.bound(bound))
        .check()
}

fn draw(failure: &Failure, path: &Path) {
    match failure.graph().map(|graph| std::fs::write(path, graph)) {
        Some(Ok(())) => {}
        Some(Err(error)) => eprintln!("cannot write {}: {error}", path.display()),
        None => eprintln!(
            "no graph: this failure has no events of LKMM, as when no two threads share memory"
        ),
    }
}

/// Prints the result, and returns the exit status.
fn judge(arguments: &Arguments) -> u8 {
    match check(arguments) {
        Ok(report) => {
            println!("{report}");
            if arguments.graph.is_some() {
                eprintln!("no graph: no execution fails");
            }
            0
        }
        Err(failure) => {
            eprintln!("{failure}");
            if failure.kind() == FailureKind::Race && arguments.linux.is_some() {
                eprintln!("To go on past it, add --waive with its function, line or variable");
            }
            if let Some(path) = &arguments.graph {
                draw(&failure, path);
            }
            if failure.is_verdict() { 1 } else { 2 }
        }
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if arguments.file.extension() == Some("litmus".as_ref()) {
        return litmus_command::run(&arguments);
    }
    supervisor::run(&arguments.file, || judge(&arguments))
}

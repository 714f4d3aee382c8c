//! `kslots-check FILE.c`: checks kernel-style C. It also answers litmus tests.

mod litmus_command;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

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
    /// Let at most this many accesses of an execution miss the newest store: quicker, but not
    /// exhaustive
    #[arg(long, value_name = "DEPARTURES")]
    bound: Option<u8>,
    /// Give up after this many executions of one engine
    #[arg(long, value_name = "EXECUTIONS", default_value_t = 10_000_000)]
    limit: u64,
    /// Draw an execution that shows the result, for Graphviz
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
}

/// Set in the process that runs the user's code, so that its parent can report a crash.
const CHILD: &str = "KSLOTS_CHECK_CHILD";

fn check(arguments: &Arguments) -> Result<Report, Failure> {
    let source = arguments
        .include
        .iter()
        .fold(Source::new(&arguments.file), Source::include);
    let source = arguments.define.iter().fold(source, Source::define);
    let source = arguments.linux.iter().fold(source, Source::linux);
    // SAFETY: running the user's C is this program's purpose, and it has a process to itself.
    let model = unsafe { source.model() }?.execution_limit(arguments.limit);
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
        None => eprintln!("no graph: this failure is not an execution under LKMM"),
    }
}

fn supervise(arguments: &Arguments) -> ExitCode {
    const SIGINT: i32 = 2;
    const SIGKILL: i32 = 9;
    const SIGTERM: i32 = 15;
    let run = |program| {
        Command::new(program)
            .args(std::env::args_os().skip(1))
            .env(CHILD, "1")
            .status()
    };
    match std::env::current_exe().and_then(run) {
        Ok(status) => {
            let file = arguments.file.display();
            match (status.code(), status.signal()) {
                (Some(code), _) => ExitCode::from(code as u8),
                (_, Some(SIGINT | SIGKILL | SIGTERM)) => {
                    eprintln!("{file}: no verdict: the check was stopped ({status})");
                    ExitCode::from(2)
                }
                _ => {
                    eprintln!(
                        "{file}: crashed ({status}): look for a bad argument to a library function"
                    );
                    ExitCode::from(1)
                }
            }
        }
        Err(error) => {
            eprintln!("cannot start the checker: {error}");
            ExitCode::from(2)
        }
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if arguments.file.extension() == Some("litmus".as_ref()) {
        return litmus_command::run(&arguments);
    }
    if std::env::var_os(CHILD).is_none() {
        return supervise(&arguments);
    }
    match check(&arguments) {
        Ok(report) => {
            println!("{report}");
            if arguments.graph.is_some() {
                eprintln!("no graph: no execution fails");
            }
            ExitCode::SUCCESS
        }
        Err(failure) => {
            eprintln!("{failure}");
            if let Some(path) = &arguments.graph {
                draw(&failure, path);
            }
            let has_verdict = match failure.kind() {
                FailureKind::Build | FailureKind::Limit => false,
                FailureKind::Misuse => failure.replay().is_some(),
                _ => true,
            };
            ExitCode::from(if has_verdict { 1 } else { 2 })
        }
    }
}

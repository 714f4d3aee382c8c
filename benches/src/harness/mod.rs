//! Runs a [`Suite`], under criterion or as a table of ratios. It knows no structure.

mod floor;
mod host;
pub mod plot;
mod results;
mod sampled;
mod suite;
mod table;
mod team;

use std::env;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

pub use floor::floor;
pub use host::Host;
pub use results::Run;
pub use suite::{Case, Goal, OURS, Runner, Suite};
pub use team::{on_first_cpu, spin_until, timed};

/// What `cargo xtask bench` passes. Without `--table`, the arguments are criterion's.
#[derive(Parser)]
struct TableOptions {
    /// Print the table of ratios
    #[arg(long)]
    table: bool,
    /// Fail if a target is missed
    #[arg(long)]
    check: bool,
    /// Run only the workloads whose names contain this
    #[arg(long, conflicts_with = "check")]
    only: Option<String>,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

/// The whole `main` of a benchmark. It fails if `KSLOTS_THREADS` is malformed, or under `--check`
/// if a target is missed or not measured.
pub fn main(suite: fn(&Host) -> Suite) -> ExitCode {
    if let Err(error) = run(suite) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(suite: fn(&Host) -> Suite) -> Result<()> {
    let host = Host::detect()?;
    let mut suite = suite(&host);
    if !env::args_os().any(|argument| argument == "--table") {
        sampled::run(&suite);
        return Ok(());
    }
    let options = TableOptions::parse();
    if let Some(part) = &options.only {
        suite.cases.retain(|case| case.workload.contains(part));
        ensure!(!suite.cases.is_empty(), "no workload's name has {part:?}");
    }
    let runs = results::measure(&suite);
    print!("{}", table::render(&suite, &host, &runs));
    if options.check {
        results::check(&suite, &runs)?;
    }
    Ok(())
}

/// What `build` returns, and the heap bytes that it allocated on this thread and has not freed.
pub fn heap_bytes<T>(build: impl FnOnce() -> T) -> (T, i64) {
    let mut built = None;
    let counts = allocation_counter::measure(|| built = Some(build()));
    (built.expect("the closure ran"), counts.bytes_current)
}

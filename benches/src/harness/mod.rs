//! Runs a [`Suite`], under criterion or as a report of ratios and tails. It knows no structure.

mod charts;
mod floor;
mod host;
mod plan;
pub mod plot;
pub mod publish;
mod report;
mod results;
mod sampled;
mod suite;
mod table;
mod tails;
mod team;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

pub use floor::floor;
pub use host::{Host, cpu_count};
use plan::Plan;
use report::Report;
pub use results::Run;
pub use suite::{Case, Goal, OURS, OURS_IN_C, Runner, Suite};
pub(crate) use table::distinct;
pub use tails::{Crowd, Seen, Watch};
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
    /// Run only the workloads whose names contain this; or, given `tails`, the tails
    #[arg(long, conflicts_with = "check")]
    only: Option<String>,
    /// Make fewer and shorter runs, within a limit of time
    #[arg(long)]
    quick: bool,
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
    if !env::args_os().any(|argument| argument == "--table") {
        sampled::run(&suite(&Host::detect()?));
        return Ok(());
    }
    let options = TableOptions::parse();
    let (host, plan) = match options.quick {
        true => (Host::detect_few()?, Plan::QUICK),
        false => (Host::detect()?, Plan::FULL),
    };
    let mut suite = suite(&host);
    if let Some(part) = &options.only {
        suite.cases.retain(|case| case.workload.contains(part));
        suite.tails.retain(|_| part == "tails");
        let any = !suite.cases.is_empty() || !suite.tails.is_empty();
        ensure!(any, "no workload's name has {part:?}");
    }
    let mut report = Report::measure(&suite, &plan);
    if options.only.is_some() {
        report.figures.retain(|figure| figure.value.is_some());
    }
    print!("{}", table::render(&report));
    // A part of a suite must not take the place of the whole.
    if let (Some(directory), None) = (env::var_os("KSLOTS_BENCH_DIR"), &options.only) {
        publish::save(&report, Path::new(&directory))?;
    }
    if options.check {
        report.check()?;
    }
    Ok(())
}

/// What `build` returns, and the heap bytes that it allocated on this thread and has not freed.
pub fn heap_bytes<T>(build: impl FnOnce() -> T) -> (T, i64) {
    let mut built = None;
    let counts = allocation_counter::measure(|| built = Some(build()));
    (built.expect("the closure ran"), counts.bytes_current)
}

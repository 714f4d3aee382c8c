//! A benchmark's command line.

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;

use super::host::Host;
use super::plan::Plan;
use super::suite::Suite;
use super::verdict::{Figure, check};
use super::{measure, publish, sampled, table};

/// What `cargo xtask bench` passes. Without `--table`, the arguments are criterion's.
#[derive(Parser)]
struct TableOptions {
    /// Print the table of ratios
    #[arg(long)]
    table: bool,
    /// Fail if a requirement is missed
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

/// The whole `main` of a benchmark. Given the suite's name, `simulated` gives the rows that need no
/// timing. It fails if `KSLOTS_THREADS` is malformed, or under `--check` if a requirement is not met.
pub fn main(suite: fn(&Host) -> Suite, simulated: fn(&str) -> Vec<Figure>) -> ExitCode {
    if let Err(error) = run(suite, simulated) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(suite: fn(&Host) -> Suite, simulated: fn(&str) -> Vec<Figure>) -> Result<()> {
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
    let mut report = measure::report(&suite, &plan);
    // A part of a suite gives no verdict, and must not take the place of the whole.
    if options.only.is_some() {
        report.figures.retain(|figure| figure.value.is_some());
        print!("{}", table::details(&report));
        return Ok(());
    }
    eprintln!("==> {}: simulating", suite.name);
    report.figures.extend(simulated(suite.name));
    for (_, text) in table::sections(&report) {
        println!("{text}");
    }
    if let Some(directory) = env::var_os("KSLOTS_BENCH_DIR") {
        publish::save(&report, Path::new(&directory))?;
    }
    if options.check {
        check(&report.figures)?;
    }
    Ok(())
}

//! `kslots-report`: turns captures into a table, CSV and box plots.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use kslots_report::{Options, Profile};

/// Shows the scheduler profiler's captures as a table, CSV and box plots.
#[derive(Parser)]
#[command(version)]
struct Args {
    /// What was read from /sys/kernel/debug/kslots_profiler/capture; several are set side by side
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    /// Also write the rows as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also draw the rows as box plots
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Show this many tasks of each capture: those that waited longest
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(..=100_000))]
    tasks: u32,
    /// Show what there is of a capture that was cut short
    #[arg(long)]
    allow_truncated: bool,
}

fn main() -> ExitCode {
    match report(&Args::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("kslots-report: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn report(args: &Args) -> Result<()> {
    for output in args.csv.iter().chain(&args.svg) {
        ensure!(
            !kslots_report::is_capture(output),
            "{} is a capture, and would be overwritten",
            output.display()
        );
    }
    let options = Options {
        tasks: args.tasks as usize,
        allow_truncated: args.allow_truncated,
    };
    let mut profiles = (args.captures.iter())
        .map(|path| Profile::read(path, &options))
        .collect::<Result<Vec<_>>>()?;
    shorten_labels(&mut profiles);
    if let Some(path) = &args.csv {
        write(path, |out| kslots_report::csv(&profiles, out))?;
    }
    if let Some(path) = &args.svg {
        write(path, |out| kslots_report::svg(&profiles, out))?;
    }
    match kslots_report::table(&profiles, BufWriter::new(io::stdout())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the table"),
    }
}

/// Drops the directories that all the paths share.
fn shorten_labels(profiles: &mut [Profile]) {
    while let Some(slash) = profiles[0].label.find('/') {
        let directory = profiles[0].label[..=slash].to_owned();
        if !profiles.iter().all(|it| it.label.starts_with(&directory)) {
            return;
        }
        for profile in &mut *profiles {
            profile.label.drain(..=slash);
        }
    }
}

fn write(path: &Path, show: impl FnOnce(BufWriter<File>) -> io::Result<()>) -> Result<()> {
    File::create(path)
        .and_then(|file| show(BufWriter::new(file)))
        .with_context(|| format!("cannot write {}", path.display()))
}

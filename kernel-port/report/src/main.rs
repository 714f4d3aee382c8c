//! `kslots-report`: takes captures, and turns them into a table, CSV and box plots.

#[cfg(target_os = "linux")]
mod record;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use kslots_report::{Options, Profile};

/// Shows the scheduler profiler's captures as a table, CSV and box plots.
#[derive(Parser)]
#[command(
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true
)]
struct Args {
    #[command(subcommand)]
    command: Option<Subcommand>,
    /// What `record` has saved; several are set side by side
    #[arg(required = true, value_name = "CAPTURE")]
    captures: Vec<PathBuf>,
    #[command(flatten)]
    show: Show,
    /// Show what there is of a capture that was cut short
    #[arg(long)]
    allow_truncated: bool,
}

#[derive(clap::Subcommand)]
enum Subcommand {
    /// Record this machine for a time or while a program runs, and show that
    #[cfg(target_os = "linux")]
    Record {
        #[command(flatten)]
        args: record::Args,
        #[command(flatten)]
        show: Show,
    },
    #[cfg(target_os = "linux")]
    #[command(name = record::privileged::NAME, hide = true)]
    Privileged(record::privileged::Args),
}

#[derive(clap::Args)]
struct Show {
    /// Also write the rows as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Draw the rows as box plots here
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Show this many tasks of each capture: those that waited longest
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(..=100_000))]
    tasks: u32,
}

fn main() -> ExitCode {
    match run(Args::parse()) {
        Ok(status) => status.into(),
        Err(error) => {
            eprintln!("kslots-report: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: Args) -> Result<u8> {
    match args.command {
        None => report(&args.captures, &args.show, args.allow_truncated).map(|()| 0),
        #[cfg(target_os = "linux")]
        Some(Subcommand::Record { args, mut show }) => {
            spare_captures(&show)?;
            let record::Recorded { capture, status } = record::record(&args)?;
            let svg = show.svg.get_or_insert(capture.with_extension("svg"));
            let (saved, drawn) = (capture.display(), svg.display());
            let farewell = format!("The capture is in {saved}, and the plots are in {drawn}.");
            report(&[capture], &show, false)?;
            eprintln!("\n{farewell}");
            Ok(status)
        }
        #[cfg(target_os = "linux")]
        Some(Subcommand::Privileged(args)) => record::privileged::main(&args).map(|()| 0),
    }
}

fn spare_captures(show: &Show) -> Result<()> {
    for output in show.csv.iter().chain(&show.svg) {
        ensure!(
            !kslots_report::is_capture(output),
            "{} is a capture, and would be overwritten",
            output.display()
        );
    }
    Ok(())
}

fn report(captures: &[PathBuf], show: &Show, allow_truncated: bool) -> Result<()> {
    spare_captures(show)?;
    let options = Options {
        tasks: show.tasks as usize,
        allow_truncated,
    };
    let mut profiles = (captures.iter())
        .map(|path| Profile::read(path, &options))
        .collect::<Result<Vec<_>>>()?;
    shorten_labels(&mut profiles);
    if let Some(path) = &show.csv {
        write(path, |out| kslots_report::csv(&profiles, out))?;
    }
    if let Some(path) = &show.svg {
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

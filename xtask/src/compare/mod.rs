//! `cargo xtask compare`: the published experiments, on stock Linux and on patched.
//!
//! [`pair`] builds the two kernels and runs `run-on-host.sh -e` in each. [`saved`] reads what that
//! left, from a guest or from real hardware, and [`tables`] and [`plot`] show it. Where time
//! means nothing, [`instructions`] and [`sharing`] count.

mod instructions;
mod pair;
mod plot;
mod saved;
mod sharing;
mod symbols;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::{ArgAction, value_parser};

use self::pair::Pair;
use self::saved::Saved;
use crate::integrated::ports::Port;
use crate::kernel::arch::Arch;
use crate::kernel::debian::Wanted;
use crate::results;
use crate::util::{cpus, target_dir};

#[derive(clap::Args)]
pub struct Args {
    /// The guests' architecture [default: the host's]
    #[arg(long)]
    arch: Option<Arch>,
    /// The guests' CPUs [default: as many as the host has]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=255))]
    cpus: Option<u32>,
    /// The series of Linux to build
    #[arg(long, value_name = "SERIES", default_value = "newest")]
    kernel: Wanted,
    /// The length of a sample
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=3_600_000))]
    milliseconds: u32,
    /// The samples of each case at each number of threads
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..=1000))]
    rounds: u32,
    /// Run only the cases with this in their names, such as uprobe
    #[arg(long, value_name = "WORD", default_value = "", allow_hyphen_values = true, hide_default_value = true, value_parser = word)]
    only: String,
    /// Count under emulation, in place of timing
    #[arg(long, value_name = "WHAT", conflicts_with_all = ["cpus", "milliseconds", "rounds"])]
    count: Option<Count>,
    /// Run nothing, and compare two directories that `run-on-host.sh -e` made
    #[arg(long, num_args = 2, value_names = ["STOCK", "PATCHED"], action = ArgAction::Set, exclusive = true)]
    saved: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Count {
    /// Instructions for each operation, on one CPU
    Instructions,
    /// Cache lines that move between 8 CPUs, by function
    Sharing,
}

/// What a count found.
struct Findings {
    text: String,
    /// Each requirement that was not met.
    faults: Vec<String>,
}

/// A misspelt one is refused before any build. What passes is safe in a shell script.
fn word(text: &str) -> Result<String> {
    let cases = tables::cases();
    ensure!(
        cases.iter().any(|case| case.contains(text)),
        "no case that is compared has that in its name. They are {}",
        Vec::from_iter(cases).join(", ")
    );
    Ok(text.into())
}

pub fn main(args: &Args) -> Result<()> {
    if let [stock, patched] = &args.saved[..] {
        let runs = [Saved::read(stock)?, Saved::read(patched)?];
        return show_times(&runs, &target_dir().join("compare/saved"));
    }
    ensure!(
        args.count.is_some() || tables::can_compare(&args.only),
        "--only {} leaves nothing to compare its cases with. Try trace or sched",
        args.only
    );
    let (arch, port) = (
        args.arch.map_or_else(Arch::host, Ok)?,
        Port::of(args.kernel)?,
    );
    let pair = Pair::build(arch, port)?;
    let fresh = |name: &str| {
        let dir = target_dir().join(format!("compare/{arch}-{}/{name}", port.series));
        results::make_way(&dir).map(|()| dir)
    };
    let (dir, count): (_, fn(&Pair, &str, &Path) -> _) = match args.count {
        None => return time(&pair, args, &fresh("times")?),
        Some(Count::Instructions) => (fresh("instructions")?, instructions::count),
        Some(Count::Sharing) => (fresh("sharing")?, sharing::count),
    };
    let Findings { text, faults } = count(&pair, &args.only, &dir)?;
    report(&text, &dir)?;
    if !faults.is_empty() {
        bail!("not met:\n  {}", faults.join("\n  "));
    }
    Ok(())
}

fn time(pair: &Pair, args: &Args, dir: &Path) -> Result<()> {
    let cpus = args.cpus.unwrap_or(cpus().min(255) as u32);
    let sample = Duration::from_millis(args.milliseconds.into());
    let parameters = format!("seconds={} rounds={}", sample.as_secs_f64(), args.rounds);
    // Twice what 20 cases take.
    let work = sample * args.rounds * (cpus.ilog2() + 2) * 50;
    let runs = pair.run(cpus, &parameters, &args.only, dir, |guest| {
        guest.timeout += work
    })?;
    show_times(&runs, dir)
}

fn show_times(runs: &[Saved; 2], dir: &Path) -> Result<()> {
    let mut text = saved::heading(runs)?;
    text += "Each figure is a median, with half the range of its samples. A ratio\n\
             above 1 says that the last column is faster than the one before it.\n\
             Tables that name no kernel are of the stock one. A difference whose\n\
             range takes in 0 is shown as noise.\n";
    let tables = tables::all(runs);
    ensure!(!tables.is_empty(), "the two runs have no case to compare");
    results::clear_plots(dir, tables::names())?;
    for table in &tables {
        text += &format!("\n{table}");
        let svg = plot::svg(table, runs.iter().any(Saved::is_emulated))?;
        fs::write(dir.join(format!("{}.svg", table.name)), svg)?;
    }
    fs::write(dir.join("summary.csv"), tables::csv(runs)?)?;
    report(&text, dir)
}

fn report(text: &str, dir: &Path) -> Result<()> {
    fs::write(dir.join("report.txt"), text)?;
    println!("\n{text}\nreport.txt, and the rest: {}", dir.display());
    Ok(())
}

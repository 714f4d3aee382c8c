//! `cargo xtask bench`: the structures' verdicts, times and tails.

use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::util::{STRUCTURES, cargo, progress, root, run, target_dir};

/// It times nothing, and has its own report.
const SIMULATOR: &str = "scaling";

#[derive(clap::Args)]
pub struct Options {
    /// One structure, or `scaling` for the simulator [default: all five structures]
    #[arg(value_parser = PossibleValuesParser::new(STRUCTURES.into_iter().chain([SIMULATOR])))]
    name: Option<String>,
    /// Make fewer and shorter runs: under 5 minutes in all, on any host
    #[arg(long)]
    quick: bool,
    /// Fail if a requirement is missed or cannot be measured
    #[arg(long)]
    check: bool,
    /// Run only the workloads whose names contain TEXT, or only `tails`, and save nothing
    #[arg(long, value_name = "TEXT", requires = "name", conflicts_with = "check")]
    only: Option<String>,
    /// Time nothing, and rewrite the figures in docs/ from the last run
    #[arg(long, conflicts_with_all = ["quick", "check", "only"])]
    publish: bool,
}

pub fn main(options: &Options) -> Result<()> {
    let directory = target_dir().join("bench");
    fs::create_dir_all(&directory)
        .with_context(|| format!("cannot make {}", directory.display()))?;
    let names = options
        .name
        .as_deref()
        .map_or(STRUCTURES.to_vec(), |name| vec![name]);
    if options.publish && names != [SIMULATOR] {
        progress("rewriting the figures in docs/");
        return run(reporter(&directory, &names)
            .arg("--publish")
            .arg(root().join("docs")));
    }

    // All at once, so that no compiler runs between the timings.
    progress("building the benchmarks");
    run(benchmarks(&names).arg("--no-run"))?;
    if options.only.is_none() {
        // If one fails, an older result must not pass for this run's.
        for name in &names {
            _ = fs::remove_file(directory.join(format!("{name}.json")));
        }
    }
    if let [name] = names[..] {
        let outcome = run(&mut benchmark(name, options, &directory));
        if outcome.is_ok() && options.only.is_none() && !options.publish {
            progress(format_args!("the results are in {}", directory.display()));
        }
        return outcome;
    }

    let (start, mut failed) = (Instant::now(), Vec::new());
    for (number, name) in iter::zip(1.., &names) {
        let (count, seconds) = (names.len(), start.elapsed().as_secs());
        progress(format_args!("{name}, {number} of {count}, {seconds} s in"));
        if run(&mut benchmark(name, options, &directory)).is_err() {
            failed.push(*name);
        }
    }
    let gathered = run(&mut reporter(&directory, &names));
    if gathered.is_ok() {
        let (report, seconds) = (directory.join("report.md"), start.elapsed().as_secs());
        progress(format_args!(
            "done in {seconds} s: see {}",
            report.display()
        ));
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    gathered
}

fn benchmarks(names: &[&str]) -> Command {
    let mut cargo = cargo();
    cargo.args(["bench", "--quiet", "--package", "kslots-bench"]);
    cargo.args(names.iter().map(|name| format!("--bench={name}")));
    cargo
}

fn benchmark(name: &str, options: &Options, directory: &Path) -> Command {
    let mut bench = benchmarks(&[name]);
    bench.env("KSLOTS_BENCH_DIR", directory);
    bench.args(["--", "--table"]);
    bench.args(options.quick.then_some("--quick"));
    bench.args(options.check.then_some("--check"));
    bench.args(options.publish.then_some("--publish"));
    bench.args(options.only.as_ref().map(|text| format!("--only={text}")));
    bench
}

/// The program that reads saved results. Cargo builds it along with any benchmark.
fn reporter(directory: &Path, names: &[&str]) -> Command {
    let mut cargo = cargo();
    cargo.args([
        "run",
        "--quiet",
        "--profile=bench",
        "--package=kslots-bench",
        "--",
    ]);
    cargo.arg(directory).args(names);
    cargo
}

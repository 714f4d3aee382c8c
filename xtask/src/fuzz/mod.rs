//! `cargo xtask fuzz`: runs the cargo-fuzz targets, measures their coverage, and plants bugs for them.

mod coverage;
mod planted;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::value_parser;

use crate::kernel::host::{self, Need};
use crate::rows::{self, Row};
use crate::util::{
    STRUCTURES, cargo, cpus, fresh_dir, in_rust, nightly_host, output, progress, root, run,
    target_dir, unoptimized,
};

/// Unlike the structures, these run without AddressSanitizer, which cannot follow the checker's
/// switches of stack.
const PARSERS: [&str; 4] = ["capture", "replay-token", "c-file", "litmus"];

#[derive(clap::Args)]
pub struct Args {
    /// Run only these
    #[arg(value_parser = target_names())]
    targets: Vec<String>,
    /// How long each one runs
    #[arg(long, value_name = "N", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    seconds: u32,
    /// How many run at once [default: one a CPU]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Plant a bug for each in a copy of the source, and require that it is found in that time
    #[arg(long)]
    planted: bool,
    /// Fuzz nothing, and count the lines that the inputs of earlier runs reach
    #[arg(long, conflicts_with_all = ["seconds", "jobs", "planted"])]
    coverage: bool,
    /// Fuzz nothing, and only check that every target builds and links with libFuzzer, on stable Rust
    #[arg(long, exclusive = true)]
    build: bool,
}

fn all_targets() -> Vec<&'static str> {
    STRUCTURES.into_iter().chain(PARSERS).collect()
}

/// Each is also accepted as cargo-fuzz spells it.
fn target_names() -> impl TypedValueParser<Value = String> {
    let value = |name| PossibleValue::new(name).alias(&*in_rust(name).leak());
    PossibleValuesParser::new(all_targets().into_iter().map(value))
        .map(|name| name.replace('_', "-"))
}

pub fn main(args: &Args) -> Result<()> {
    let mut targets = all_targets();
    targets.retain(|name| args.targets.is_empty() || args.targets.iter().any(|it| it == name));
    if args.build {
        return check_build();
    }
    if args.coverage {
        return coverage::main(&targets);
    }
    let (tree, dir) = match args.planted {
        true => (planted::tree()?, work_dir().join("planted")),
        false => (root().to_owned(), work_dir()),
    };
    build(&tree, &targets, &dir)?;

    let judge = |name: &str| {
        if args.planted {
            fresh_dir(&corpus(&dir, name))?;
        }
        let outcome = fuzz(name, &dir, args.seconds)?;
        let (inputs, log) = (outcome.inputs, outcome.log.display());
        if args.planted {
            let crashed = outcome.found.is_some_and(|input| input.contains("-crash-"));
            ensure!(crashed, "missed its bug in {inputs} inputs");
            return Ok(format!("found its bug in {inputs} inputs; see {log}"));
        }
        match outcome.found {
            Some(input) => anyhow::bail!("{input} breaks it; see {log}"),
            None => Ok(format!("{inputs} inputs")),
        }
    };
    let row = |name| Row::new(name, move || judge(name));
    let jobs = args.jobs.map_or_else(cpus, usize::from);
    rows::run_at_once(targets.into_iter().map(row).collect(), jobs)
}

fn check_build() -> Result<()> {
    host::require([Need::program("clang", "clang"), Need::program("g++", "g++")])?;
    run(cargo()
        .args(["build", "--package=kslots-fuzz", "--bins", "--target-dir"])
        .arg(work_dir().join("build-stable"))
        .args(unoptimized())
        .env("RUSTFLAGS", "--cfg fuzzing"))
}

fn work_dir() -> PathBuf {
    target_dir().join("fuzz")
}

fn corpus(dir: &Path, name: &str) -> PathBuf {
    dir.join("corpus").join(name)
}

/// Builds the targets from the source in `tree`, and leaves the programs in `dir/bin`.
fn build(tree: &Path, targets: &[&str], dir: &Path) -> Result<()> {
    host::require([Need::program("clang", "clang")])?;
    let host = nightly_host()?;
    output(Command::new("cargo").args(["+nightly", "fuzz", "--version"]))
        .context("this needs: cargo install --locked cargo-fuzz")?;
    fs::create_dir_all(dir.join("bin"))?;
    for name in targets {
        let (sanitizer, features) = match STRUCTURES.contains(name) {
            true => ("address", Some("--no-default-features")),
            false => ("none", None),
        };
        let built = dir.join(format!("build-{sanitizer}"));
        progress(format_args!("building {name}"));
        run(Command::new("cargo")
            .current_dir(tree)
            .args([
                "+nightly",
                "fuzz",
                "build",
                &in_rust(name),
                "--sanitizer",
                sanitizer,
            ])
            .args(features)
            .arg("--target-dir")
            .arg(&built))?;
        let program = dir.join("bin").join(name);
        _ = fs::remove_file(&program);
        fs::copy(
            built.join(&host).join("release").join(in_rust(name)),
            program,
        )?;
    }
    Ok(())
}

struct Outcome {
    inputs: u64,
    /// The path of an input that failed.
    found: Option<String>,
    log: PathBuf,
}

fn fuzz(name: &str, dir: &Path, seconds: u32) -> Result<Outcome> {
    let (start, mut inputs) = (Instant::now(), 0);
    loop {
        let spent = || u32::try_from(start.elapsed().as_secs()).unwrap_or(u32::MAX);
        let outcome = one_process(name, dir, seconds.saturating_sub(spent()).max(1))?;
        inputs += outcome.inputs;
        if outcome.found.is_some() || spent() >= seconds {
            return Ok(Outcome { inputs, ..outcome });
        }
    }
}

fn one_process(name: &str, dir: &Path, seconds: u32) -> Result<Outcome> {
    let (corpus, log) = (corpus(dir, name), dir.join(format!("{name}.log")));
    fs::create_dir_all(&corpus)?;
    let file = File::create(&log)?;
    let status = Command::new(dir.join("bin").join(name))
        .arg(corpus)
        .arg(format!("-max_total_time={seconds}"))
        .arg(format!("-artifact_prefix={}/{name}-", dir.display()))
        .args(["-timeout=60", "-len_control=0", "-max_len=1024"])
        .arg("-print_final_stats=1")
        // The checker never frees a failed model's memory, so this target needs fresh processes.
        .args((name == "replay-token").then_some("-runs=40000"))
        .env("ASAN_OPTIONS", "allocator_may_return_null=1")
        .stdout(file.try_clone()?)
        .stderr(file)
        .status()?;
    let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
    let after = |words: &str| Some(text.rsplit_once(words)?.1.lines().next()?.trim());
    // It saves slow inputs too, and goes on.
    let found = after("Test unit written to ").filter(|input| !input.contains("-slow-unit-"));
    let found = found.map(String::from);
    let inputs = after("stat::number_of_executed_units:")
        .and_then(|count| count.parse().ok())
        .filter(|_| status.success() == found.is_none())
        .with_context(|| format!("the fuzzer stopped ({status}); see {}", log.display()))?;
    Ok(Outcome { inputs, found, log })
}

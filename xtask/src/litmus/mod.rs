//! `cargo xtask litmus`: the checker beside herd7, on litmus tests. See docs/litmus.md.

mod answer;
mod generate;
mod herd;
mod table;
mod timed;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use walkdir::WalkDir;

use self::herd::Herd;
use self::table::Table;
use crate::kernel::debian::Wanted;
use crate::kernel::source;
use crate::util::{fresh_dir, target_dir};

/// The checker's CPU time for one test.
const SECONDS: u32 = 60;

#[derive(clap::Args)]
pub struct Args {
    /// Compare on each C test below this directory [default: Linux's own tests]
    dir: Option<PathBuf>,
    /// Compare on this many random tests, which are left in target/litmus
    #[arg(long, value_name = "N", conflicts_with = "dir", value_parser = value_parser!(u32).range(1..))]
    generate: Option<u32>,
    /// What the random tests are drawn from
    #[arg(long, value_name = "S", default_value_t = 1, requires = "generate")]
    seed: u32,
    /// Judge Linux's tests by their `Result:` lines alone, and fetch no herd7
    #[arg(long, conflicts_with_all = ["dir", "generate", "cached"])]
    no_herd: bool,
    /// Leave out the tests that herd7 has not been given in an earlier run
    #[arg(long)]
    cached: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let chosen = match args.generate {
        Some(count) => Some(write_random_tests(count, args.seed)?),
        None => args.dir.clone(),
    };
    let chosen = chosen.as_deref().map(c_tests).transpose()?;
    let linux = source::core(Wanted::Newest)?;
    let is_linux = chosen.is_none();
    let tests = chosen.map_or_else(|| c_tests(&linux), Ok)?;
    let herd = (!args.no_herd).then(|| Herd::fetch(&linux)).transpose()?;
    if let Some(herd) = herd.as_ref().filter(|_| !args.cached) {
        herd.answer_all(&tests)?;
    }
    let checker = crate::check::build()?;

    let mut table = Table::default();
    for test in &tests {
        let text = fs::read(test)?;
        let check = || timed::run(Command::new(&checker).arg(test), SECONDS);
        if is_linux {
            table.judge(test, &String::from_utf8_lossy(&text), &check()?);
        }
        let Some(herd) = &herd else { continue };
        match herd.recall(&text) {
            Some(theirs) => table.compare(test, &theirs, check)?,
            None => table.leave_out(),
        }
    }
    table.print()
}

fn write_random_tests(count: u32, seed: u32) -> Result<PathBuf> {
    let dir = target_dir().join(format!("litmus/seed-{seed}"));
    fresh_dir(&dir)?;
    for number in 0..count {
        let file = dir.join(format!("{number:05}.litmus"));
        fs::write(file, generate::test(seed, number))?;
    }
    Ok(dir)
}

/// A test's first word names its language. Links are not followed, so no test counts twice.
fn c_tests(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut tests = Vec::new();
    for entry in WalkDir::new(dir).sort_by_file_name() {
        let entry = entry.with_context(|| format!("cannot search {}", dir.display()))?;
        if entry.file_type().is_file() && entry.path().extension() == Some("litmus".as_ref()) {
            let text = fs::read(entry.path())?;
            if String::from_utf8_lossy(&text).split_whitespace().next() == Some("C") {
                tests.push(std::path::absolute(entry.path())?);
            }
        }
    }
    ensure!(!tests.is_empty(), "no C litmus test in {}", dir.display());
    Ok(tests)
}

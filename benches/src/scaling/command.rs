//! The `scaling` benchmark's command line.

use std::env;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use kslots_sim::MAX_CPUS;
use serde_json::json;

use super::results::{Row, measure};
use super::{FAR, NEAR, PAGE, fit, plots, published, requirements, tables, workloads};
use crate::harness::Host;
use crate::harness::publish::{updated, write};
use crate::harness::verdict::{check, figure_table, verdict_table};

/// Of `scaling.json`. It rises when a field changes its meaning or goes.
const VERSION: u32 = 2;

/// Runs the structures and their baselines on simulated CPUs
#[derive(Parser)]
struct Options {
    /// Print the tables
    #[arg(long)]
    table: bool,
    /// Fail if a requirement is missed
    #[arg(long)]
    check: bool,
    /// Run only the workloads whose names contain this, and save nothing
    #[arg(long, conflicts_with_all = ["check", "publish"])]
    only: Option<String>,
    /// Plot fewer counts of CPUs
    #[arg(long, conflicts_with = "publish")]
    quick: bool,
    /// Rewrite the tables and the plot in docs/
    #[arg(long)]
    publish: bool,
    /// Simulate no workload, and fit the costs to this host
    #[arg(long, conflicts_with_all = ["table", "check", "only", "quick", "publish"])]
    fit: bool,
    /// Cargo passes this to every benchmark
    #[arg(long, hide = true)]
    bench: bool,
}

/// The whole `main` of the benchmark.
pub fn main() -> ExitCode {
    // A plain `cargo bench` is for criterion, whose arguments mean nothing here.
    if !env::args_os().any(|word| word == "--table" || word == "--fit") {
        eprintln!("scaling: nothing to time; run `cargo xtask bench scaling`");
    } else if let Err(error) = run(&Options::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn by_structure(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a.structure == b.structure)
}

fn run(options: &Options) -> Result<()> {
    if options.fit {
        print!("{}", fit::fit(&Host::detect()?)?);
        return Ok(());
    }
    let mut workloads = workloads();
    if let Some(part) = &options.only {
        workloads.retain(|workload| workload.name.contains(part));
        ensure!(!workloads.is_empty(), "no workload's name has {part:?}");
    }
    let between: &[usize] = match (&options.only, options.quick) {
        (Some(_), _) => &[],
        (None, true) => &[4, 32],
        (None, false) => &[2, 4, 8, 16, 32, 64, 128],
    };
    let mut rows = Vec::new();
    for own in workloads.chunk_by(|a, b| a.structure == b.structure) {
        eprintln!("simulating {}", own[0].structure);
        rows.extend(measure(own, between));
    }
    let comparisons = options.only.is_none().then(published::compare);

    let mut tables =
        Vec::from_iter(by_structure(&rows).map(|rows| (rows[0].structure, tables::counts(rows))));
    tables.extend(
        comparisons
            .iter()
            .map(|all| ("published", published::render(all))),
    );
    println!("Simulated, not measured. On {MAX_CPUS} CPUs, for each operation:");
    println!("cache-line transfers / locked instructions / time in the calls.");
    for (name, table) in &tables {
        print!("\n## {name}\n\n{table}");
    }

    // A part of the workloads gives no verdict, and must not take the place of the whole.
    if options.only.is_some() {
        return Ok(());
    }
    let mut figures = Vec::new();
    for rows in by_structure(&rows) {
        let own = requirements::judge(rows);
        let (verdicts, each) = (verdict_table(&own), figure_table(&own));
        print!(
            "\n## {}: requirements\n\n{verdicts}\n{each}",
            rows[0].structure
        );
        figures.extend(own);
    }

    if let Some(directory) = env::var_os("KSLOTS_BENCH_DIR") {
        let directory = Path::new(&directory);
        let json = json!({
            "version": VERSION,
            "simulated": true,
            "costs_ns": { "far": FAR, "near": NEAR },
            "figures": figures,
            "published": comparisons,
            "rows": rows,
        });
        write(&directory.join("scaling.json"), &format!("{json:#}\n"))?;
        write(&directory.join("scaling.svg"), &plots::overview(&rows)?)?;
        for rows in by_structure(&rows) {
            let name = format!("scaling-{}.svg", rows[0].structure);
            write(&directory.join(name), &plots::structure(rows)?)?;
        }
    }
    if options.publish {
        let path = Path::new(PAGE);
        write(path, &updated(path, &tables)?)?;
        write(&path.with_extension("svg"), &plots::overview(&rows)?)?;
    }
    if options.check {
        check(&figures)?;
    }
    Ok(())
}

//! `cargo xtask models`: runs the models, and writes the tables in `docs/models`.

use std::fs;

use anyhow::Result;

use super::{Report, Run, Suite};
use crate::util::{progress, root};

#[derive(clap::Args)]
pub struct Args {
    /// Only these structures
    structures: Vec<String>,
    /// Also run the models that are too slow for `cargo test`, and lift its bounds
    #[arg(long)]
    deep: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let directory = root().join("docs/models");
    fs::create_dir_all(&directory)?;
    for suite in Suite::build(&args.structures)? {
        let name = &suite.structure;
        let quick: Vec<_> = suite.run(false)?.iter().map(row).collect();
        let (file, page) = if args.deep {
            let mut rows: Vec<_> = suite.run(true)?.iter().map(row).collect();
            rows.retain(|row| !quick.contains(row));
            (
                format!("{name}-deep.md"),
                page(
                    name,
                    " --deep",
                    "that `cargo test` leaves out or bounds",
                    &rows,
                ),
            )
        } else {
            (
                format!("{name}.md"),
                page(name, "", "that `cargo test` runs", &quick),
            )
        };
        fs::write(directory.join(&file), page)?;
        progress(format!("wrote docs/models/{file}"));
    }
    Ok(())
}

fn page(name: &str, flag: &str, which: &str, rows: &[String]) -> String {
    format!(
        "# Models: {name}\n\n\
         The models {which}, as `cargo xtask models {name}{flag}` lists them.\n\
         [The checker](../checker.md#the-tables) explains the columns.\n\n\
         | model | threads | events | placings | steps | sequential | loom | bound | drift |\n\
         |---|---|---|---|---|---|---|---|---|\n{}\n",
        rows.join("\n")
    )
}

fn row(report: &Report) -> String {
    let each = |figure: fn(&Run) -> u64| {
        let figures: Vec<_> = report
            .runs
            .iter()
            .map(|run| figure(run).to_string())
            .collect();
        figures.join(" / ")
    };
    let bound = match report.bound {
        _ if report
            .runs
            .iter()
            .any(|run| run.sequential == 0 || run.loom == 0) =>
        {
            "one engine".into()
        }
        Some(preemptions) => format!("{preemptions} preemptions"),
        None => "exhaustive".into(),
    };
    let drift = match (&report.drift_excuse, &report.drift_exceptions[..]) {
        _ if report.runs.len() == 1 => "no port".into(),
        (Some(reason), _) => format!("not checked: {reason}"),
        (None, []) => format!("none in {}", report.drift),
        (None, files) => format!("none in {}, outside {}", report.drift, files.join(" and ")),
    };
    let cells = [
        report.name.replace('_', " "),
        report.threads.to_string(),
        report.events.join(", "),
        each(|run| run.plans),
        each(|run| run.longest as u64),
        each(|run| run.sequential),
        each(|run| run.loom),
        bound,
        drift,
    ];
    format!(
        "| {} |",
        cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
    )
}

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
            if rows.is_empty() {
                progress(format!("{name} has no deep tier"));
                continue;
            }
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
         | model | threads | events | placings | steps | sequential | loom | C11 | LKMM | bound | drift |\n\
         |---|---|---|---|---|---|---|---|---|---|---|\n{}\n",
        rows.join("\n")
    )
}

/// The bound, in the unit of each engine that it held back.
fn bound(report: &Report) -> String {
    if report.only.is_some() {
        return "one engine".into();
    }
    if report.runs.iter().any(|run| run.untracked.is_some()) {
        return "in part".into();
    }
    let Some(bound) = report.bound else {
        return "exhaustive".into();
    };
    let plural = if bound == 1 { "" } else { "s" };
    let in_unit = |run: &Run| match run.lkmm {
        0 => format!("{bound} preemption{plural}"),
        _ => format!("{bound} departure{plural}"),
    };
    Vec::from_iter(report.runs.iter().map(in_unit)).join(" / ")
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
    // An engine that did not run has no figure, so LKMM's is the C's and the others the Rust's.
    let any = |figure: fn(&Run) -> u64| {
        let figures = report.runs.iter().map(figure).filter(|&figure| figure > 0);
        Vec::from_iter(figures.map(|figure| figure.to_string())).join(" / ")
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
        any(|run| run.loom),
        any(|run| run.c11),
        any(|run| run.lkmm),
        bound(report),
        drift,
    ];
    format!(
        "| {} |",
        cells.map(|cell| cell.replace('|', "\\|")).join(" | ")
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_row_gives_each_engine_its_own_executions_and_unit() {
        let run = |sequential, loom, lkmm| {
            json!({"plans": 1, "longest": 9, "barriers": [],
                   "sequential": sequential, "loom": loom, "c11": loom / 2, "lkmm": lkmm})
        };
        let row = |bound: Option<u8>| {
            let report = json!({"version": 1, "name": "a_b", "threads": 2, "events": [],
                                "drift": 3, "drift_exceptions": [],
                                "bound": bound, "runs": [run(3, 5, 0), run(0, 0, 7)]});
            row(&serde_json::from_value(report).unwrap())
        };
        assert_eq!(
            row(None),
            "| a b | 2 |  | 1 / 1 | 9 / 9 | 3 / 0 | 5 | 2 | 7 | exhaustive | none in 3 |"
        );
        assert!(row(Some(2)).contains("| 2 preemptions / 2 departures |"));
    }
}

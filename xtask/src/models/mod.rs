//! The structures' models: running them, and what they report.

pub mod mutate;
mod orders;
pub mod table;
mod weakenings;
mod witnesses;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::util::{cargo, output, progress, root};

/// A line of `KSLOTS_CHECK_REPORT`.
#[derive(Deserialize)]
struct Report {
    version: u32,
    name: String,
    test: Option<String>,
    threads: usize,
    events: Vec<String>,
    bound: Option<u8>,
    /// The engine, if the model runs on no other.
    only: Option<String>,
    runs: Vec<Run>,
    drift: u64,
    drift_exceptions: Vec<String>,
    drift_excuse: Option<String>,
}

#[derive(Deserialize)]
struct Run {
    plans: u64,
    sequential: u64,
    loom: u64,
    c11: u64,
    lkmm: u64,
    /// Why the checker may have missed something.
    untracked: Option<String>,
    longest: usize,
    barriers: Vec<Barrier>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Barrier {
    file: String,
    line: usize,
    order: String,
    /// `None` for the ordering of an access.
    fence: Option<String>,
}

/// The test program of one structure's models, from `tests/NAME_models`.
struct Suite {
    structure: String,
    program: PathBuf,
}

impl Suite {
    /// Builds the suites of these structures, or of all.
    fn build(structures: &[String]) -> Result<Vec<Self>> {
        let mut known: Vec<String> = fs::read_dir(root().join("tests"))?
            .filter_map(|entry| {
                Some(
                    entry
                        .ok()?
                        .file_name()
                        .to_str()?
                        .strip_suffix("_models")?
                        .replace('_', "-"),
                )
            })
            .collect();
        known.sort();
        for name in structures {
            ensure!(
                known.contains(name),
                "{name:?} has no models; these have: {}",
                known.join(", ")
            );
        }
        known.retain(|name| structures.is_empty() || structures.contains(name));
        known.into_iter().map(Self::build_one).collect()
    }

    fn build_one(structure: String) -> Result<Self> {
        progress(format!("building the models of {structure}"));
        let target = format!("{}_models", structure.replace('-', "_"));
        let mut build = cargo();
        build.args([
            "test",
            "--quiet",
            "--no-run",
            "--message-format=json-render-diagnostics",
            "--test",
            &target,
        ]);
        let program = output(build.stderr(Stdio::inherit()))?
            .lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
            .filter(|message| message["target"]["name"] == target.as_str())
            .find_map(|message| message["executable"].as_str().map(PathBuf::from));
        Ok(Self {
            structure,
            program: program.context("cargo named no test program")?,
        })
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(root()).env("RUST_BACKTRACE", "0");
        for setting in ["DEEP", "REPLAY", "REPORT", "WEAKEN"] {
            command.env_remove(format!("KSLOTS_CHECK_{setting}"));
        }
        command
    }

    /// Runs the models, which must pass, and returns their reports by name.
    fn run(&self, deep: bool) -> Result<Vec<Report>> {
        progress(format!("running the models of {}", self.structure));
        let file = tempfile::NamedTempFile::new()?;
        let mut command = self.command();
        if deep {
            command
                .env("KSLOTS_CHECK_DEEP", "1")
                .arg("--include-ignored");
        } else {
            command.arg("--quiet");
        }
        crate::util::run(command.env("KSLOTS_CHECK_REPORT", file.path()))?;
        Self::read(file.path())
    }

    /// This suite's reports, among those of a whole `cargo test`.
    fn recall(&self, file: &Path) -> Result<Vec<Report>> {
        let listing = output(self.command().args(["--list", "--format=terse"]))?;
        let tests = Vec::from_iter(
            listing
                .lines()
                .filter_map(|line| line.strip_suffix(": test")),
        );
        let mut reports = Self::read(file)?;
        reports.retain(|report| {
            tests
                .iter()
                .any(|&test| report.test.as_deref() == Some(test))
        });
        ensure!(
            !reports.is_empty(),
            "{} has no report of {}",
            file.display(),
            self.structure
        );
        Ok(reports)
    }

    fn read(file: &Path) -> Result<Vec<Report>> {
        let text =
            fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let mut reports = Vec::new();
        for line in text.lines() {
            let mut report: Report =
                serde_json::from_str(line).context("a report cannot be read")?;
            ensure!(
                report.version == 1,
                "a report has the unknown version {}",
                report.version
            );
            for barrier in report.runs.iter_mut().flat_map(|run| &mut run.barriers) {
                let within = barrier.file.strip_prefix(&format!("{}/", root().display()));
                barrier.file = within.unwrap_or(&barrier.file).to_owned();
            }
            reports.push(report);
        }
        reports.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(reports)
    }
}

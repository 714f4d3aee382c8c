//! What a model that passed has shown.

use std::fmt;
use std::fs::OpenOptions;
use std::io::{self, Write};

use serde::Serialize;

use super::failure::{Failure, FailureKind};
use super::program::{Engine, Program};
use super::weaken::Barrier;

/// The work on one implementation.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Run {
    pub(crate) plans: u64,
    pub(crate) sequential: u64,
    pub(crate) loom: u64,
    /// The most atomic accesses in one execution.
    pub(crate) longest: usize,
    pub(crate) barriers: Vec<Barrier>,
}

/// The size and the bound of a model that ran to its end and passed.
///
/// If the environment sets `KSLOTS_CHECK_REPORT`, each report is also appended to that file, as a
/// line of JSON.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    version: u32,
    name: String,
    /// The test that ran the model.
    test: Option<String>,
    threads: usize,
    events: Vec<String>,
    bound: Option<u8>,
    /// The model, and then its port.
    runs: Vec<Run>,
    pub(crate) drift: u64,
    drift_exceptions: Vec<&'static str>,
    drift_excuse: Option<&'static str>,
}

impl Report {
    pub(crate) fn new(program: &Program, runs: Vec<Run>) -> Self {
        Self {
            version: 1,
            name: program.name.clone(),
            test: std::thread::current().name().map(String::from),
            threads: program.threads.len(),
            events: program
                .events
                .iter()
                .map(|event| event.name.clone())
                .collect(),
            bound: program.bound,
            runs,
            drift: 0,
            drift_exceptions: program.excepted.clone(),
            drift_excuse: program.drift_excuse,
        }
    }

    /// The executions that `engine` ran, a port's included.
    #[must_use]
    pub fn executions(&self, engine: Engine) -> u64 {
        self.runs
            .iter()
            .map(|run| {
                if engine == Engine::Loom {
                    run.loom
                } else {
                    run.sequential
                }
            })
            .sum()
    }

    /// The bound on loom's preemptions, if there was one.
    #[must_use]
    pub fn bound(&self) -> Option<u8> {
        self.bound
    }

    /// Whether both engines ran, with no bound.
    #[must_use]
    pub fn is_exhaustive(&self) -> bool {
        self.bound.is_none()
            && self
                .runs
                .iter()
                .all(|run| run.sequential > 0 && run.loom > 0)
    }

    pub(crate) fn publish(self) -> Result<Self, Failure> {
        let Some(path) = std::env::var_os("KSLOTS_CHECK_REPORT") else {
            return Ok(self);
        };
        let append = || -> io::Result<()> {
            // One write, so that lines from parallel tests do not mix.
            let line = serde_json::to_string(&self)? + "\n";
            OpenOptions::new()
                .create(true)
                .append(true)
                .open(&path)?
                .write_all(line.as_bytes())
        };
        match append() {
            Ok(()) => Ok(self),
            Err(error) => {
                let message = format!("cannot append to {}: {error}", path.display());
                Err(Failure::new(&self.name, FailureKind::Misuse, message))
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sequential, loom) = (
            self.executions(Engine::Sequential),
            self.executions(Engine::Loom),
        );
        write!(
            f,
            "{}: passed {sequential} sequential and {loom} loom executions",
            self.name
        )?;
        if !self.events.is_empty() {
            write!(f, " over {} placings of its events", self.runs[0].plans)?;
        }
        match self.bound {
            _ if self.is_exhaustive() => f.write_str("; exhaustive")?,
            Some(bound) if loom > 0 => write!(f, "; loom bounded to {bound} preemptions")?,
            _ => f.write_str("; one engine only")?,
        }
        match self.drift_excuse {
            Some(reason) => write!(f, "; drift not checked: {reason}"),
            None if self.drift > 0 => write!(f, "; no drift in {} schedules", self.drift),
            None => Ok(()),
        }
    }
}

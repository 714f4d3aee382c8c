//! What a model that passed has shown.

use std::fmt;
use std::fs::OpenOptions;
use std::io::{self, Write};

use serde::Serialize;

use super::failure::{Failure, FailureKind};
use super::program::{Engine, Program};
use super::weaken::Barrier;

/// The work on one implementation.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Run {
    pub(crate) plans: u64,
    pub(crate) sequential: u64,
    pub(crate) loom: u64,
    pub(crate) c11: u64,
    pub(crate) lkmm: u64,
    /// How many of C11's executions were run again, to see what the threads do by themselves.
    pub(crate) samples: u64,
    /// Why the checker may have missed something.
    pub(crate) untracked: Option<String>,
    /// The most atomic accesses in one execution.
    pub(crate) longest: usize,
    pub(crate) barriers: Vec<Barrier>,
}

impl Run {
    pub(crate) fn executions_mut(&mut self, engine: Engine) -> &mut u64 {
        match engine {
            Engine::Sequential => &mut self.sequential,
            Engine::Loom => &mut self.loom,
            Engine::C11 => &mut self.c11,
            Engine::Lkmm => &mut self.lkmm,
        }
    }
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
    only: Option<Engine>,
    /// The model, and then its port.
    runs: Vec<Run>,
    pub(crate) drift: u64,
    drift_exceptions: Vec<&'static str>,
    drift_excuse: Option<&'static str>,
    waived: Vec<String>,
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
            only: program.only,
            runs,
            drift: 0,
            drift_exceptions: program.excepted.clone(),
            drift_excuse: program.drift_excuse,
            waived: program.waivers.iter().map(|w| w.name.clone()).collect(),
        }
    }

    /// The executions that `engine` ran, a port's included.
    #[must_use]
    pub fn executions(&self, engine: Engine) -> u64 {
        let count = |run: &Run| match engine {
            Engine::Sequential => run.sequential,
            Engine::Loom => run.loom,
            Engine::C11 => run.c11,
            Engine::Lkmm => run.lkmm,
        };
        self.runs.iter().map(count).sum()
    }

    /// The model's [`bound`](crate::Model::bound), if it had one.
    #[must_use]
    pub fn bound(&self) -> Option<u8> {
        self.bound
    }

    /// Whether each engine that the model needs ran, with no bound, and nothing was found to
    /// lie outside what the checker sees.
    #[must_use]
    pub fn is_exhaustive(&self) -> bool {
        self.untracked().is_none() && self.bound.is_none() && self.only.is_none()
    }

    pub(crate) fn untracked(&self) -> Option<&str> {
        self.runs.iter().find_map(|run| run.untracked.as_deref())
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
        let engines = [Engine::Sequential, Engine::Loom, Engine::C11, Engine::Lkmm];
        let ran = || {
            engines
                .into_iter()
                .filter(|&engine| self.executions(engine) > 0)
        };
        let counts = ran().map(|engine| format!("{} {engine}", self.executions(engine)));
        let counts = Vec::from_iter(counts).join(" and ");
        write!(f, "{}: passed {counts} executions", self.name)?;
        if !self.events.is_empty() {
            write!(f, " over {} placings of its events", self.runs[0].plans)?;
        }
        for engine in ran() {
            let (memory_model, step) = match engine {
                Engine::Sequential if self.only.is_none() => continue,
                Engine::Sequential => ("sequential consistency", None),
                Engine::Loom => ("loom's C11 model", Some("preemption")),
                Engine::C11 => ("C11 without load buffering", Some("departure")),
                Engine::Lkmm => ("the Linux kernel memory model", Some("departure")),
            };
            match self.bound.zip(step) {
                Some((1, step)) => write!(f, "; bounded to 1 {step}")?,
                Some((bound, step)) => write!(f, "; bounded to {bound} {step}s")?,
                None if self.is_exhaustive() => f.write_str("; exhaustive")?,
                None if self.only.is_none() => f.write_str("; in part,")?,
                None => f.write_str("; one engine only,")?,
            }
            write!(f, " under {memory_model}")?;
        }
        if let samples @ 1.. = self.runs.iter().map(|run| run.samples).sum::<u64>() {
            write!(
                f,
                "; sharing through std's types was looked for in {samples} of C11's, but not in statics or locals"
            )?;
        }
        if !self.waived.is_empty() {
            write!(f, "; races waived: {}", self.waived.join(", "))?;
        }
        if let Some(why) = self.untracked() {
            write!(f, "; no verdict on the rest: {why}")?;
        }
        match self.drift_excuse {
            Some(reason) => write!(f, "; drift not checked: {reason}"),
            None if self.drift > 0 => write!(f, "; no drift in {} schedules", self.drift),
            None => Ok(()),
        }
    }
}

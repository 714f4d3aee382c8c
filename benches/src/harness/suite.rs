//! What a structure declares: its cases, and the targets that are worked out from them.

use std::fmt;
use std::time::Duration;

use super::Run;

/// The name of our own contender, which the table sets against the others.
pub const OURS: &str = "kslots";

/// Does about this many operations on each thread, and returns how long exactly that many take.
pub type Runner = Box<dyn FnMut(u64) -> Duration>;

/// One contender on one workload, with so many threads.
pub struct Case {
    /// What is done.
    pub workload: String,
    /// How many threads do it.
    pub threads: usize,
    /// Who does it: [`OURS`], a peer, or a yardstick such as the floor.
    pub contender: &'static str,
    /// Builds the contender afresh. This is not timed.
    pub build: Box<dyn Fn() -> Runner>,
}

/// What a figure should be.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// This or more.
    AtLeast(f64),
    /// This or less.
    AtMost(f64),
    /// Anything: the figure is only shown.
    Report,
}

impl Goal {
    pub(super) fn is_met_by(self, figure: f64) -> bool {
        match self {
            Self::AtLeast(bound) => figure >= bound,
            Self::AtMost(bound) => figure <= bound,
            Self::Report => true,
        }
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "≥ {bound}"),
            Self::AtMost(bound) => write!(f, "≤ {bound}"),
            Self::Report => Ok(()),
        }
    }
}

type Figure = Box<dyn Fn(&Run) -> Option<f64>>;

pub(super) struct Target {
    pub(super) name: String,
    pub(super) goal: Goal,
    pub(super) figure: Figure,
}

/// All the benchmarks of one structure.
pub struct Suite {
    pub(super) name: &'static str,
    pub(super) operation: &'static str,
    pub(super) cases: Vec<Case>,
    pub(super) targets: Vec<Target>,
}

impl Suite {
    /// An empty suite. `operation` says what one timed operation is.
    pub fn new(name: &'static str, operation: &'static str) -> Self {
        Self {
            name,
            operation,
            cases: Vec::new(),
            targets: Vec::new(),
        }
    }

    /// Adds a case. `build` returns its [`Runner`].
    ///
    /// # Panics
    ///
    /// If the suite has that case already.
    pub fn case<R: FnMut(u64) -> Duration + 'static>(
        &mut self,
        workload: &str,
        threads: usize,
        contender: &'static str,
        build: impl Fn() -> R + 'static,
    ) {
        let key = (workload, threads, contender);
        let taken = |case: &Case| (&*case.workload, case.threads, case.contender) == key;
        assert!(!self.cases.iter().any(taken), "{key:?} is declared twice");
        self.cases.push(Case {
            workload: workload.to_owned(),
            threads,
            contender,
            build: Box::new(move || Box::new(build())),
        });
    }

    /// Adds a target, which is judged by the median of `figure` over the runs.
    ///
    /// A figure that is not a time, such as a size or a hit rate, measures itself and ignores the
    /// run. `None` means that a case that it needs was not run.
    pub fn target(
        &mut self,
        name: impl Into<String>,
        goal: Goal,
        figure: impl Fn(&Run) -> Option<f64> + 'static,
    ) {
        self.targets.push(Target {
            name: name.into(),
            goal,
            figure: Box::new(figure),
        });
    }

    /// The cases, in the order of adding.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// The names of the targets that `run` has too few cases for.
    pub fn unmeasured(&self, run: &Run) -> Vec<&str> {
        let lacking = |target: &&Target| (target.figure)(run).is_none();
        let targets = self.targets.iter().filter(lacking);
        targets.map(|target| &*target.name).collect()
    }
}

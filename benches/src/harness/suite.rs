//! What a structure declares: its cases, and the targets that are worked out from them.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Run;
use super::tails::{Crowd, Seen, Tail};

/// The name of our own contender, which the table sets against the others.
pub const OURS: &str = "kslots";
/// The name of our C header, built for user space.
pub const OURS_IN_C: &str = "kslots in C";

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
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

/// A contender that a user might choose instead.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Peer {
    pub(super) name: String,
    pub(super) gives_up: String,
}

/// All the benchmarks of one structure.
pub struct Suite {
    pub(super) name: &'static str,
    pub(super) operation: &'static str,
    pub(super) cases: Vec<Case>,
    pub(super) targets: Vec<Target>,
    pub(super) tails: Vec<Tail>,
    pub(super) peers: Vec<Peer>,
    pub(super) skipped: Vec<String>,
}

impl Suite {
    /// An empty suite. `operation` says what one timed operation is.
    pub fn new(name: &'static str, operation: &'static str) -> Self {
        Self {
            name,
            operation,
            cases: Vec::new(),
            targets: Vec::new(),
            tails: Vec::new(),
            peers: Vec::new(),
            skipped: Vec::new(),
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

    /// Adds the target that the C takes at most 10% more time than the Rust.
    pub fn c_target(&mut self, workload: &str, threads: usize) {
        let name = format!("{workload}, {threads}T: the C's time over the Rust's");
        let workload = workload.to_owned();
        self.target(name, Goal::AtMost(1.1), move |run| {
            run.speedup(&workload, threads, &[OURS_IN_C])
        });
    }

    /// Adds a case whose `calls` are timed one by one. `run` builds the contender, and gives it to
    /// [`Crowd::run`].
    pub fn tail(
        &mut self,
        workload: &'static str,
        calls: &'static [&'static str],
        contender: &'static str,
        run: impl Fn(Crowd) -> Seen + 'static,
    ) {
        let run = Box::new(run);
        self.tails.push(Tail {
            workload,
            calls,
            contender,
            run,
        });
    }

    /// Says which promise of ours a peer does without. The report sets that beside its wins.
    pub fn peer(&mut self, name: &str, gives_up: &str) {
        let (name, gives_up) = (name.to_owned(), gives_up.to_owned());
        self.peers.push(Peer { name, gives_up });
    }

    /// Notes that a contender cannot run here, and what to do about it.
    pub fn skip(&mut self, contender: &str, why: &str) {
        self.skipped.push(format!("{contender}: {why}"));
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

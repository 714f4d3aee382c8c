//! What a structure declares: its cases, and the requirements that are judged from them.

use std::time::Duration;

use super::case::{Case, Key, OURS, OURS_IN_C, Run};
use super::floor::FLOOR;
use super::latency::{Latencies, THREADS_A_CPU, Tail, TailRun};
use super::report::Peer;
use super::verdict::Goal;

/// The thread counts at which requirements are set.
pub const JUDGED_THREADS: [usize; 2] = [1, 2];

type Formula = Box<dyn Fn(&Run) -> Option<f64>>;

pub(super) struct Target {
    pub(super) requirement: Option<&'static str>,
    pub(super) name: String,
    pub(super) goal: Goal,
    pub(super) figure: Formula,
}

/// All the benchmarks of one structure.
#[derive(Default)]
pub struct Suite {
    pub(super) name: &'static str,
    pub(super) operation: &'static str,
    pub(super) cases: Vec<Case>,
    pub(super) targets: Vec<Target>,
    pub(super) tails: Vec<Tail>,
    pub(super) peers: Vec<Peer>,
    /// Each contender that cannot run here, and why.
    pub(super) skipped: Vec<(&'static str, String)>,
}

/// A case as a row's name begins.
fn label((workload, threads, contender): Key<'_>) -> String {
    match contender {
        OURS => format!("{workload}, {threads}T"),
        _ => format!("{workload}, {threads}T, {contender}"),
    }
}

impl Suite {
    /// An empty suite. `operation` says what one timed operation is.
    pub fn new(name: &'static str, operation: &'static str) -> Self {
        Self {
            name,
            operation,
            ..Self::default()
        }
    }

    /// Adds a case. `build` returns its [`Runner`](super::case::Runner).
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
        let taken = |case: &Case| case.key() == key;
        assert!(!self.cases.iter().any(taken), "{key:?} is declared twice");
        self.cases.push(Case {
            workload: workload.to_owned(),
            threads,
            contender,
            build: Box::new(move || Box::new(build())),
        });
    }

    /// Adds a row to `requirement`, which is met only if all its rows are. A row is judged by the
    /// median of `figure` over the runs.
    ///
    /// A figure that is not a time, such as a size or a hit rate, measures itself and ignores the
    /// run. `None` means that a case that it needs was not run.
    pub fn require(
        &mut self,
        requirement: &'static str,
        name: impl Into<String>,
        goal: Goal,
        figure: impl Fn(&Run) -> Option<f64> + 'static,
    ) {
        self.targets.push(Target {
            requirement: Some(requirement),
            name: name.into(),
            goal,
            figure: Box::new(figure),
        });
    }

    /// Adds the row that `case` has `least` times the speed of the fastest of `peers`.
    pub fn require_speed(
        &mut self,
        requirement: &'static str,
        case: Key<'_>,
        peers: &[&'static str],
        least: f64,
    ) {
        let name = match peers {
            [peer] => format!("{}: speed over {peer}", label(case)),
            _ => format!("{}: speed over the fastest of {}", label(case), peers.len()),
        };
        let (workload, threads, contender, peers) =
            (case.0.to_owned(), case.1, case.2, peers.to_vec());
        self.require(requirement, name, Goal::AtLeast(least), move |run| {
            run.speedup((&workload, threads, contender), &peers)
        });
    }

    /// Adds the row that `case` takes at `most` so many times as long as `base`.
    pub fn require_time(
        &mut self,
        requirement: &'static str,
        case: Key<'_>,
        base: Key<'_>,
        most: f64,
    ) {
        let over = if base.0 == case.0 { base.2 } else { base.0 };
        let name = format!("{}: time over {over}", label(case));
        let [case, base] = [case, base].map(|key| (key.0.to_owned(), key.1, key.2));
        self.require(requirement, name, Goal::AtMost(most), move |run| {
            Some(run.ns((&case.0, case.1, case.2))? / run.ns((&base.0, base.1, base.2))?)
        });
    }

    /// Adds the row that from one thread to two, `contender` gains 95% of what the floor does.
    pub fn require_scaling(
        &mut self,
        requirement: &'static str,
        workload: &'static str,
        contender: &'static str,
    ) {
        let name = format!(
            "{}: share of the floor's scaling",
            label((workload, 2, contender))
        );
        self.require(requirement, name, Goal::AtLeast(0.95), move |run| {
            let speedup = |threads| run.speedup((workload, threads, contender), &[FLOOR]);
            Some(speedup(2)? / speedup(1)?)
        });
    }

    /// Adds the rows that the C takes at most 10% more time than `rust`: one for every case of
    /// the C so far, at the [`JUDGED_THREADS`], that has no such row yet.
    pub fn require_c_level_with(&mut self, requirement: &'static str, rust: &'static str) {
        let in_c = self.cases.iter().filter(|case| case.contender == OURS_IN_C);
        for (workload, threads) in
            Vec::from_iter(in_c.map(|case| (case.workload.clone(), case.threads)))
        {
            let case = (&*workload, threads, OURS_IN_C);
            let name = format!("{}: time over {rust}", label(case));
            if JUDGED_THREADS.contains(&threads) && self.targets.iter().all(|row| row.name != name)
            {
                self.require_time(requirement, case, (&workload, threads, rust), 1.1);
            }
        }
    }

    /// Adds a figure that is shown in the full report, and not judged.
    pub fn figure(
        &mut self,
        name: impl Into<String>,
        figure: impl Fn(&Run) -> Option<f64> + 'static,
    ) {
        self.targets.push(Target {
            requirement: None,
            name: name.into(),
            goal: Goal::Report,
            figure: Box::new(figure),
        });
    }

    /// Adds a case whose `calls` are timed one by one. `run` builds the contender, and gives it to
    /// [`TailRun::run`].
    pub fn tail(
        &mut self,
        workload: &'static str,
        calls: &'static [&'static str],
        contender: &'static str,
        run: impl Fn(TailRun) -> Latencies + 'static,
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
    pub fn skip(&mut self, contender: &'static str, why: &str) {
        self.skipped.push((contender, why.to_owned()));
    }

    /// The cases, in the order of adding.
    pub fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// The names of the rows that `run` has too few cases for, had the skipped contenders run too.
    pub fn unmeasured(&self, run: &Run) -> Vec<&str> {
        let mut run = run.clone();
        for &(contender, _) in &self.skipped {
            for case in &self.cases {
                run.record((&case.workload, case.threads, contender), 1.0);
            }
        }
        let lacking = |target: &&Target| (target.figure)(&run).is_none();
        let targets = self.targets.iter().filter(lacking);
        targets.map(|target| &*target.name).collect()
    }

    /// Runs each tail case for a moment on one CPU, and names those that timed nothing.
    pub fn idle_tails(&self) -> Vec<&str> {
        let is_idle = |tail: &&Tail| {
            let (length, calls) = (Duration::from_millis(1), tail.calls.len());
            let seen = (tail.run)(TailRun {
                cpus: 1,
                threads: THREADS_A_CPU,
                length,
                calls,
            });
            seen.calls.iter().all(|calls| calls.is_empty())
        };
        self.tails
            .iter()
            .filter(is_idle)
            .map(|tail| tail.contender)
            .collect()
    }
}

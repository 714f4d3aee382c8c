//! One search, shared out among several explorers.
//!
//! An execution offers choices to the steps before it, so no part of the search is independent. The
//! frontier keeps the steps that several tasks begin with, and collects what they are offered.

use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Kept};
use super::trail::{Choice, Step};

/// The executions that begin with the first `fixed` steps, from the one that takes all `steps` on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub(super) steps: Vec<Step>,
    pub(super) fixed: usize,
    pub(super) evidence: Evidence,
}

/// What follows one choice.
enum Branch {
    /// The steps of its next execution, as far as they are known.
    Waiting(Vec<Step>, Evidence),
    Running,
    Shared(Box<Fork>),
    Done,
}

struct Fork {
    step: Step,
    /// What had been shown before the step.
    evidence: Evidence,
    /// For each of its choices.
    branches: Vec<Branch>,
}

pub(crate) struct Frontier {
    root: Branch,
    kept: Kept,
    bound: Option<u8>,
}

impl Fork {
    /// The first of `steps` is the one that follows `depth` others.
    fn new(mut steps: Vec<Step>, evidence: Evidence, depth: usize) -> Self {
        let step = steps.remove(0);
        let mut before = evidence.clone();
        before.backtrack(depth + 1);
        let mut branches = Vec::from_iter((0..step.taken).map(|_| Branch::Done));
        branches.push(Branch::Waiting(steps, evidence));
        let mut fork = Self {
            step,
            evidence: before,
            branches,
        };
        fork.open_branches();
        fork
    }

    fn open_branches(&mut self) {
        let new = || Branch::Waiting(Vec::new(), self.evidence.clone());
        self.branches.resize_with(self.step.choices.len(), new);
    }
}

impl Branch {
    /// Finds a task below the end of `path`, which it leaves leading there.
    fn claim(&mut self, path: &mut Vec<Step>, bound: Option<u8>, splits: bool) -> Option<Task> {
        if let Self::Waiting(steps, evidence) = self {
            let has_choice = steps.iter().any(|step| step.taken + 1 < step.choices.len());
            let (steps, evidence) = (std::mem::take(steps), std::mem::take(evidence));
            if !(splits && has_choice) {
                *self = Self::Running;
                return Some(Task {
                    fixed: path.len(),
                    steps: [path.clone(), steps].concat(),
                    evidence,
                });
            }
            *self = Self::Shared(Box::new(Fork::new(steps, evidence, path.len())));
        }
        let Self::Shared(fork) = self else {
            return None;
        };
        let departures = path.iter().filter(|step| step.taken > 0).count();
        if bound.is_some_and(|bound| departures >= bound.into()) {
            fork.branches[1..].fill_with(|| Self::Done);
        }
        let Some(first) = (fork.branches.iter()).position(|branch| !matches!(branch, Self::Done))
        else {
            *self = Self::Done;
            return None;
        };
        // The last branches are the least explored, and so the largest.
        for taken in (first..fork.branches.len()).rev() {
            // What follows a promise relies on the evidence from the choices before it.
            if taken > first && matches!(fork.step.choices[taken], Choice::Promise(_)) {
                continue;
            }
            fork.step.taken = taken;
            path.push(fork.step.clone());
            if let Some(task) = fork.branches[taken].claim(path, bound, splits) {
                return Some(task);
            }
            path.pop();
        }
        // The first may have turned out to be done, which lets the next go.
        matches!(fork.branches[first], Self::Done).then(|| self.claim(path, bound, splits))?
    }
}

impl Frontier {
    /// Takes over a search that has executions left.
    pub(crate) fn new(paused: Task, bound: Option<u8>) -> Self {
        let mut frontier = Self {
            root: Branch::Running,
            kept: Kept::default(),
            bound,
        };
        frontier.give_back(paused);
        frontier
    }

    /// A task that nobody has. If it `splits`, it leaves as much as it can for the next.
    ///
    /// With none claimed, `None` means that the search has ended.
    pub(crate) fn claim(&mut self, splits: bool) -> Option<Task> {
        let mut task = self.root.claim(&mut Vec::new(), self.bound, splits)?;
        task.evidence.kept.clone_from(&self.kept);
        Some(task)
    }

    /// Takes what is left of a task, after one execution or more.
    pub(crate) fn give_back(&mut self, mut task: Task) {
        self.kept.extend(std::mem::take(&mut task.evidence.kept));
        let (rest, mut branch) = (task.steps.split_off(task.fixed), &mut self.root);
        for step in &task.steps {
            let Branch::Shared(fork) = branch else {
                unreachable!("the way to a running task stays shared");
            };
            fork.step.merge(step);
            fork.open_branches();
            branch = &mut fork.branches[step.taken];
        }
        *branch = match rest.is_empty() {
            true => Branch::Done,
            false => Branch::Waiting(rest, task.evidence),
        };
    }
}

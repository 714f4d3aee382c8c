//! The choices that make one execution, and those that are left to try.

use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Choice {
    /// Read the store at this position in coherence order, or write just after it.
    Position(usize),
    /// Read none of the stores so far, but one that is added while the thread waits.
    Wait,
    /// Read this value now, from a store that is added later.
    Promise(u64),
    /// Add the fence; or let the store keep a promise.
    Accept,
    /// Leave the promise to another store.
    Decline,
    /// The model allows no way on.
    Stuck,
}

struct Step {
    thread: usize,
    taken: Choice,
    /// Whether that is other than its first choice.
    departs: bool,
    untried: VecDeque<Choice>,
    /// The waits and promises that it has been offered, tried or not.
    offered: Vec<Choice>,
}

/// A depth-first search. Each execution takes the last one's steps, up to one that changes.
#[derive(Default)]
pub(super) struct Trail {
    steps: Vec<Step>,
    /// How many steps this execution has taken.
    taken: usize,
    /// Whether a thread took a step that was another's the last time.
    pub(super) has_diverged: bool,
}

impl Trail {
    pub(super) fn rewind(&mut self) {
        self.taken = 0;
    }

    /// The number of the next step.
    pub(super) fn next(&self) -> usize {
        self.taken
    }

    /// The thread of the next step, if that repeats the last execution.
    pub(super) fn scheduled(&self) -> Option<usize> {
        self.steps.get(self.taken).map(|step| step.thread)
    }

    /// Takes the next step, if that repeats the last execution.
    pub(super) fn repeat(&mut self, thread: usize) -> Option<Choice> {
        let step = self.steps.get(self.taken)?;
        self.taken += 1;
        self.has_diverged |= step.thread != thread;
        Some(if self.has_diverged {
            Choice::Stuck
        } else {
            step.taken
        })
    }

    /// Takes a new step, by the first of `choices`.
    pub(super) fn branch(&mut self, thread: usize, choices: &[Choice]) -> Choice {
        let (&taken, untried) = choices.split_first().unwrap_or((&Choice::Stuck, &[]));
        let is_offer = |choice: &Choice| matches!(choice, Choice::Wait | Choice::Promise(_));
        self.steps.push(Step {
            thread,
            taken,
            departs: false,
            untried: untried.iter().copied().collect(),
            offered: choices.iter().copied().filter(is_offer).collect(),
        });
        self.taken += 1;
        taken
    }

    /// Gives an earlier step another choice, unless it has had that one.
    pub(super) fn offer(&mut self, step: usize, choice: Choice) {
        let step = &mut self.steps[step];
        if !step.offered.contains(&choice) {
            step.offered.push(choice);
            step.untried.push_back(choice);
        }
    }

    /// Changes the last step that has a choice left, within `bound` departures. False at the end.
    pub(super) fn advance(&mut self, bound: Option<u8>) -> bool {
        let mut departures = self.steps.iter().filter(|step| step.departs).count();
        while let Some(step) = self.steps.last_mut() {
            departures -= usize::from(step.departs);
            if bound.is_none_or(|bound| departures < bound.into())
                && let Some(choice) = step.untried.pop_front()
            {
                (step.taken, step.departs) = (choice, true);
                return true;
            }
            self.steps.pop();
        }
        false
    }
}

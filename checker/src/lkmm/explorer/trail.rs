//! The choices that make one execution, and those that are left to try.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Step {
    thread: usize,
    /// How many events came before it.
    events: usize,
    /// In the order in which they are tried.
    pub(super) choices: Vec<Choice>,
    pub(super) taken: usize,
    /// The promises that it was offered while it had taken another.
    second_hand: Vec<Choice>,
}

impl Step {
    /// Takes the choices that a copy of this step has been offered.
    pub(super) fn merge(&mut self, copy: &Self) {
        for &choice in &copy.choices {
            if !self.choices.contains(&choice) {
                self.choices.push(choice);
                self.second_hand
                    .extend(copy.second_hand.iter().filter(|&&one| one == choice));
            }
        }
    }
}

/// A depth-first search. Each execution takes the last one's steps, up to one that changes.
#[derive(Default)]
pub(super) struct Trail {
    /// Those past `len` keep their memory for later.
    steps: Vec<Step>,
    len: usize,
    /// The first steps, whose other choices are left to someone else.
    fixed: usize,
    /// How many steps this execution has taken.
    taken: usize,
    /// How many steps have taken other than their first choice.
    departures: usize,
    /// Whether a thread took a step that was another's the last time.
    pub(super) has_diverged: bool,
}

impl Trail {
    /// The search that takes these steps next, and never changes the first `fixed`.
    pub(super) fn new(steps: Vec<Step>, fixed: usize) -> Self {
        Self {
            len: steps.len(),
            departures: steps.iter().filter(|step| step.taken > 0).count(),
            steps,
            fixed,
            ..Self::default()
        }
    }

    /// What `new` takes.
    pub(super) fn parts(&self) -> (&[Step], usize) {
        (&self.steps[..self.len], self.fixed)
    }

    /// Returns how many events come before the step that has changed, and whether that step is
    /// about a promise that the last of them might keep.
    pub(super) fn rewind(&mut self) -> (usize, bool) {
        self.taken = 0;
        let changed = self.steps[..self.len].last();
        changed.map_or((0, false), |step| {
            (step.events, step.choices[step.taken] == Choice::Decline)
        })
    }

    /// How many steps there are, up to and including the one that has changed.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The number of the next step.
    pub(super) fn next(&self) -> usize {
        self.taken
    }

    /// The thread of the next step, if that repeats the last execution.
    pub(super) fn scheduled(&self) -> Option<usize> {
        (self.taken < self.len).then(|| self.steps[self.taken].thread)
    }

    /// Takes the next step, if that repeats the last execution.
    #[inline]
    pub(super) fn repeat(&mut self, thread: usize, events: usize) -> Option<Choice> {
        let step = self.steps[..self.len].get(self.taken)?;
        self.taken += 1;
        self.has_diverged |= (step.thread, step.events) != (thread, events);
        Some(match self.has_diverged {
            true => Choice::Stuck,
            false => step.choices[step.taken],
        })
    }

    /// Takes a new step, by the first of `choices`.
    pub(super) fn branch(&mut self, thread: usize, events: usize, choices: &[Choice]) -> Choice {
        if self.len == self.steps.len() {
            self.steps.push(Step::default());
        }
        let step = &mut self.steps[self.len];
        (step.thread, step.events, step.taken) = (thread, events, 0);
        step.second_hand.clear();
        step.choices.clear();
        step.choices.extend_from_slice(if choices.is_empty() {
            &[Choice::Stuck]
        } else {
            choices
        });
        self.len += 1;
        self.taken += 1;
        step.choices[0]
    }

    /// Whether [`Self::offer`] would add the choice.
    ///
    /// A promise may bring out the value for another, but that brings out no third. Otherwise a
    /// value that is computed from itself would grow without end.
    pub(super) fn would_take(&self, step: usize, choice: Choice) -> bool {
        let step = &self.steps[step];
        !step.choices.contains(&choice) && !step.second_hand.contains(&step.choices[step.taken])
    }

    /// Gives an earlier step another choice.
    pub(super) fn offer(&mut self, step: usize, choice: Choice) {
        if self.would_take(step, choice) {
            let step = &mut self.steps[step];
            step.choices.push(choice);
            if let (Choice::Promise(_), Choice::Promise(_)) = (step.choices[step.taken], choice) {
                step.second_hand.push(choice);
            }
        }
    }

    /// Changes the last step that has a choice left, within `bound` departures. False at the end.
    pub(super) fn advance(&mut self, bound: Option<u8>) -> bool {
        while let Some(step) = self.steps[self.fixed..self.len].last_mut() {
            self.departures -= usize::from(step.taken > 0);
            if bound.is_none_or(|bound| self.departures < bound.into())
                && step.taken + 1 < step.choices.len()
            {
                step.taken += 1;
                self.departures += 1;
                return true;
            }
            self.len -= 1;
        }
        false
    }
}

//! The choices of the current execution, and those that are left to try.

struct Choice {
    /// The thread, and how many stores its location had. A repeated step must have the same.
    key: (usize, usize),
    /// A position in modification order. With none, the load waits.
    taken: Option<usize>,
    /// How many of the trail's `untried` are its own.
    untried: usize,
    may_wait: bool,
    /// How many choices before it took other than their first, and whether it has.
    departures: u8,
    has_departed: bool,
}

#[derive(Default)]
pub(super) struct Trail {
    choices: Vec<Choice>,
    untried: Vec<usize>,
    /// The number of the next choice.
    pub(super) next: usize,
}

impl Trail {
    /// Whether the next choice is one that the last execution made too.
    pub(super) fn repeats(&self) -> bool {
        self.next < self.choices.len()
    }

    /// Adds a choice among `positions`, the best first. With none, it is to wait.
    pub(super) fn branch(&mut self, key: (usize, usize), positions: &[usize], may_wait: bool) {
        let rest = positions.get(1..).unwrap_or_default();
        self.untried.extend(rest.iter().rev());
        let departures = self.choices.last().map_or(0, |last| {
            last.departures.saturating_add(last.has_departed.into())
        });
        self.choices.push(Choice {
            key,
            taken: positions.first().copied(),
            untried: rest.len(),
            may_wait,
            departures,
            has_departed: false,
        });
    }

    /// The next choice. `Err` if it was made for another access.
    pub(super) fn take(&mut self, key: (usize, usize)) -> Result<Option<usize>, ()> {
        let choice = &self.choices[self.next];
        self.next += 1;
        (choice.key == key).then_some(choice.taken).ok_or(())
    }

    pub(super) fn offer_wait(&mut self, choice: usize) {
        self.choices[choice].may_wait = true;
    }

    /// Moves on to the next execution with at most `bound` departures. False if there is none.
    pub(super) fn advance(&mut self, bound: Option<u8>) -> bool {
        self.next = 0;
        while let Some(last) = self.choices.last_mut() {
            let has_more = last.untried > 0 || last.may_wait && last.taken.is_some();
            if has_more && bound.is_none_or(|bound| last.departures < bound) {
                last.taken = (last.untried > 0).then(|| self.untried.pop()).flatten();
                (last.untried, last.has_departed) = (last.untried.saturating_sub(1), true);
                return true;
            }
            self.untried.truncate(self.untried.len() - last.untried);
            self.choices.pop();
        }
        false
    }
}

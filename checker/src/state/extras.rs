//! Room for the threads and events that a model's code turns out to need.
//!
//! Like the survey, they are learnt over many executions, and each one that is new makes the search
//! start again. They are numbered after those that the model declares.

use std::mem;
use std::rc::Rc;

use super::events::Strike;
use super::execution::Execution;
use crate::data::extra::{Extra, ExtraKind};

impl Execution {
    pub(crate) fn event_count(&self) -> usize {
        self.program.events.len() + self.extras.events.len()
    }

    /// The numbers of the threads that others start.
    pub(crate) fn spawned(&self) -> std::ops::Range<usize> {
        self.program.threads.len()..self.main()
    }

    /// The number of this thread. `None` if it is new, and then the execution cannot go on.
    pub(crate) fn find_thread(&mut self, extra: Extra) -> Option<usize> {
        let index = self.extras.threads.iter().position(|&one| one == extra);
        if index.is_none() {
            self.extras.threads.push(extra);
            self.survey.grew = true;
        }
        self.spawned().nth(index?)
    }

    pub(crate) fn lacks_room(&self) -> bool {
        self.spawned().len() < self.extras.threads.len()
    }

    /// Makes room for every extra thread. Addresses change, so the survey starts afresh.
    pub(crate) fn make_room(&mut self) {
        if self.lacks_room() {
            let larger = Self::new(Rc::clone(&self.program), mem::take(&mut self.extras));
            let old = mem::replace(self, larger);
            (self.coverage, self.events) = (old.coverage, old.events);
            (self.progress, self.casts) = (old.progress, old.casts);
            (self.survey.spins, self.survey.found_writes) = (old.survey.spins, true);
        }
    }

    /// Offers a point to an event of the current thread. True if it strikes.
    pub(crate) fn offer_extra(&mut self, kind: ExtraKind, nth: u32, counts: bool) -> bool {
        let extra = Extra {
            kind,
            thread: self.current,
            nth,
        };
        let Some(index) = self.extras.events.iter().position(|&one| one == extra) else {
            self.extras.events.push(extra);
            self.events.strikes.push(Strike::default());
            (self.survey.grew, self.survey.found_writes) = (true, true);
            return false;
        };
        (self.events).offer_to(self.program.events.len() + index, counts)
    }
}

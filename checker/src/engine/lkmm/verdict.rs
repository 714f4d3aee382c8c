//! Whether an execution counts, and whether it has failed.

use super::run::Run;
use crate::data::FailureKind;
use crate::data::program::FIXED;
use crate::lkmm::{Ending, MAX_EVENTS};
use crate::state::Execution;
use crate::state::thread::Reason;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Each thread has finished, and the final check is due.
    Complete,
    /// It is no execution, or another covers it.
    Dropped,
    /// The execution holds the fault.
    Failed,
    /// It relied on a survey that has grown since.
    Outdated,
}

impl Run {
    /// Looks at a thread that has just stopped. `None` if the others are to go on.
    pub(super) fn after_turn(&mut self, x: &mut Execution, thread: usize) -> Option<Verdict> {
        if x.survey.grew {
            x.fault = None;
            return Some(Verdict::Outdated);
        }
        if x.fault.is_some() {
            if !self.is_in_doubt() {
                x.fault = self.suspected.take().or(x.fault.take());
                return Some(self.blame_race(x));
            }
            self.suspected = self.suspected.take().or(x.fault.take());
            x.fault = None;
            x.threads[thread].stall = None;
            self.threads[thread].is_stopped = true;
        }
        if self.threads[thread].is_stopped && self.is_superfluous(x, thread) {
            return Some(Verdict::Dropped);
        }
        if x.threads[thread].finished || self.threads[thread].is_stopped {
            self.note_wait(x, thread);
            self.explorer.retire(thread);
        }
        x.survey.grew.then_some(Verdict::Outdated)
    }

    /// Whether the thread has stalled on a value that is not the latest. Another execution has it
    /// read that one, so the rest of this one can show nothing new.
    fn is_superfluous(&self, x: &mut Execution, thread: usize) -> bool {
        let Some(stall) = &x.threads[thread].stall else {
            return false;
        };
        let is_stale = (stall.watched.iter()).any(|seen| self.latest(seen.place) != seen.value);
        let is_idle = matches!(stall.reason, Reason::Idle { .. });
        if is_idle && !is_stale && !x.survey.waits_at.contains(&stall.site) {
            // From now on the others go first, which spares trying each waiter before them.
            x.survey.waits_at.push(stall.site);
            x.survey.grew = true;
        }
        is_stale && stall.reason != Reason::Idle { may_race: true }
    }

    /// Judges an execution in which no thread can run.
    pub(super) fn conclude(&mut self, x: &mut Execution) -> Verdict {
        let has_race = match self.explorer.conclude() {
            Ending::Impossible | Ending::Repeated => return Verdict::Dropped,
            Ending::Complete(races) if races.is_empty() && x.survey.promoted.is_empty() => false,
            Ending::Complete(_) => !self.races(x).is_empty(),
            Ending::Waiting => false,
            Ending::TooLong => {
                x.trace.clear();
                self.origins.clear();
                let message = format!(
                    "an execution has more than {MAX_EVENTS} barriers and accesses to shared memory. {FIXED}"
                );
                x.fault = Some((FailureKind::Limit, message));
                return Verdict::Failed;
            }
            Ending::Nondeterministic => {
                let message = "the model took another path with the same values: its threads must \
                               be deterministic, and share only memory that the checker sees";
                x.fault = Some((FailureKind::Misuse, message.into()));
                return Verdict::Failed;
            }
        };
        if !(0..x.main()).all(|thread| self.has_come_to_rest(x, thread)) {
            // The turn of a loop that found nothing may be the one that races.
            return if has_race {
                self.blame_race(x)
            } else {
                Verdict::Dropped
            };
        }
        let is_deadlock = || x.threads.iter().any(|thread| !thread.finished);
        x.fault = (self.suspected.take())
            .or_else(|| Some((FailureKind::BadAccess, self.first_late_use(x)?)))
            .or_else(|| is_deadlock().then(|| (FailureKind::Deadlock, x.deadlock())));
        if has_race || x.fault.is_some() {
            return self.blame_race(x);
        }
        self.write_back();
        Verdict::Complete
    }

    /// Whether the thread has ended, or waits for what will never come.
    fn has_come_to_rest(&self, x: &Execution, thread: usize) -> bool {
        let (state, progress) = (&x.threads[thread], &self.threads[thread]);
        let Some(stall) = &state.stall else {
            return state.finished || progress.is_stopped;
        };
        let is_hopeless = match progress.awaits {
            Some(update) => (update.op.result(update.place, self.latest(update.place))).is_none(),
            None => (stall.watched.iter()).all(|seen| self.latest(seen.place) == seen.value),
        };
        // Another plan has a pending interrupt strike before the stall.
        is_hopeless && x.pending(thread).is_none()
    }

    fn first_late_use(&self, x: &Execution) -> Option<String> {
        let graph = self.explorer.graph();
        let freed = self
            .frees
            .iter()
            .map(|&free| &graph.events()[free as usize]);
        let mut uses = freed.flat_map(|free| &graph.locations()[free.location].accesses);
        let late = uses.find(|&&event| self.free_before(event as usize).is_some())?;
        Some(self.describe_late_use(x, *late as usize))
    }

    /// A race comes before the wrong value or the hang that it may have caused.
    fn blame_race(&self, x: &mut Execution) -> Verdict {
        use FailureKind::{Assertion, Deadlock, EndlessLoop};
        if matches!(
            x.fault,
            None | Some((Assertion | Deadlock | EndlessLoop, _))
        ) && let Some(message) = self.first_race(x)
        {
            x.fault = Some((FailureKind::Race, message));
        }
        Verdict::Failed
    }
}

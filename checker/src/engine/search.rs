//! What the engines' searches share.

use rustc_hash::FxHashMap;

use crate::data::{Digest, FailureKind};
use crate::state::with;

/// How an exploration ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    Complete,
    /// It relied on something that turned out false, and must start again.
    Restart,
    /// The execution holds the fault and its trace.
    Failed,
}

/// The executions run so far, which may not pass the model's limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Count(pub(crate) u64);

impl Count {
    /// False, with the fault set, if there may be no further execution.
    pub(super) fn admit(&mut self) -> bool {
        self.0 += 1;
        with(|x| {
            x.progress.count(&x.program.name);
            let limit = x.program.execution_limit;
            if self.0 > limit {
                x.trace.clear();
                let message = format!(
                    "cut short after {limit} executions, with no bug so far. Raise the limit with \
                     --limit or Model::execution_limit, or set a bound."
                );
                x.fault = Some((FailureKind::Limit, message));
            }
            self.0 <= limit
        })
    }
}

/// The states met so far, each with the fewest preemptions that have reached it.
#[derive(Default)]
pub(super) struct Met(FxHashMap<Digest, u8>);

impl Met {
    /// Whether more can follow this time than has been explored.
    pub(super) fn insert(&mut self, state: Digest, preemptions: u8) -> bool {
        let fewest = self.0.entry(state).or_insert(u8::MAX);
        preemptions < std::mem::replace(fewest, preemptions.min(*fewest))
    }
}

/// Stands for the whole state of an execution.
#[derive(Default)]
pub(super) struct Fingerprint {
    /// Stands for the contents of shared memory.
    pub(super) contents: Digest,
    /// Each thread's local state: a deterministic thread is a function of what it has seen.
    pub(super) seen: Vec<Digest>,
    writes: Vec<u32>,
}

impl Fingerprint {
    pub(super) fn reset(&mut self, threads: usize) {
        self.contents = Digest::default();
        self.seen.clear();
        self.seen.resize(threads, Digest::default());
        self.writes.clear();
        self.writes.resize(threads, 0);
    }

    /// Names `thread`'s next write, the same way in every execution, and never 0.
    #[inline]
    pub(super) fn name_write(&mut self, thread: usize) -> u32 {
        self.writes[thread] += 1;
        self.writes[thread] << 8 | thread as u32
    }

    /// Under a bound, what can follow depends also on who ran `last`.
    pub(super) fn state(&self, last: Option<usize>) -> Digest {
        let mut state = self.contents;
        self.seen.iter().for_each(|&seen| state.join(seen));
        if let Some(last) = last {
            state.add(last as u128);
        }
        state
    }
}

/// The verdict of an engine for Rust on C would be wrong, either way. True if it has met some.
pub(super) fn refuse_c() -> bool {
    with(|x| {
        if x.coverage.ran_c {
            let message = "this engine checks only Rust, and this model runs C: use Engine::Lkmm";
            x.trace.clear();
            x.fault = Some((FailureKind::Build, message.into()));
        }
        x.coverage.ran_c
    })
}

//! The two engines. Each runs all the executions of the current plan.

pub(crate) mod fiber;
pub(crate) mod sequential;
pub(crate) mod weak;

use rustc_hash::FxHashMap;

use crate::FailureKind;
use crate::execution::{Digest, with};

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
    fn admit(&mut self) -> bool {
        self.0 += 1;
        with(|x| {
            let limit = x.program.execution_limit;
            if self.0 > limit {
                x.trace.clear();
                let message = format!("cut short after {limit} executions, so nothing is shown");
                x.fault = Some((FailureKind::Limit, message));
            }
            self.0 <= limit
        })
    }
}

/// The states met so far, each with the fewest preemptions that have reached it.
#[derive(Default)]
struct Met(FxHashMap<Digest, u8>);

impl Met {
    /// Whether more can follow this time than has been explored.
    fn insert(&mut self, state: Digest, preemptions: u8) -> bool {
        let fewest = self.0.entry(state).or_insert(u8::MAX);
        preemptions < std::mem::replace(fewest, preemptions.min(*fewest))
    }
}

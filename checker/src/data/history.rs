//! Histories of calls, and whether one is linearizable.

use std::any::Any;
use std::fmt::Debug;

/// A sequential specification: the state of the structure, if calls never overlapped.
pub trait Spec: Clone + 'static {
    /// A call with its result, as [`call`](crate::call) records it.
    type Call: Debug + 'static;

    /// Takes the call's effect, or returns false if it could not give that result in this state.
    fn apply(&mut self, call: &Self::Call) -> bool;
}

pub(crate) trait Description: Any + Debug {}

impl<T: Any + Debug> Description for T {}

pub(crate) const MAX_CALLS: usize = u64::BITS as usize;

#[derive(Default)]
pub(crate) struct Call {
    /// The calls that had returned before this one took its first step.
    pub(crate) after: u64,
    pub(crate) description: Option<Box<dyn Description>>,
}

/// Whether some order of the calls respects both real time and `spec`.
pub(crate) fn is_linearizable<S: Spec>(spec: &S, calls: &[Call]) -> bool {
    let described: Vec<(u64, &S::Call)> = calls
        .iter()
        .map(|call| {
            let description: &dyn Any = call.description.as_deref().expect("a call never returned");
            (
                call.after,
                description
                    .downcast_ref()
                    .expect("a call is not of the Spec's Call type"),
            )
        })
        .collect();
    extends(spec, &described, 0)
}

fn extends<S: Spec>(spec: &S, calls: &[(u64, &S::Call)], placed: u64) -> bool {
    placed.count_ones() as usize == calls.len()
        || calls.iter().enumerate().any(|(index, &(after, call))| {
            let ready = placed & 1 << index == 0 && after & !placed == 0;
            ready && {
                let mut next = spec.clone();
                next.apply(call) && extends(&next, calls, placed | 1 << index)
            }
        })
}

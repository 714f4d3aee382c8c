//! The calls of a history, and the progress that they promise.

use std::rc::Rc;

use super::{Mode, fail, is_on, when_on, with};
use crate::FailureKind;
use crate::engine::sequential;
use crate::history::{Call, Description, MAX_CALLS};
use crate::step::{Action, Site, Step};

/// That a call never waits, and perhaps that it takes few steps.
#[derive(Clone, Copy)]
pub(crate) struct Promise {
    limit: Option<u32>,
    steps: u32,
}

impl Promise {
    pub(crate) fn new(limit: Option<u32>) -> Self {
        Self { limit, steps: 0 }
    }
}

pub(crate) fn promising<R>(promise: Promise, run: impl FnOnce() -> R) -> R {
    let outer = with(|x| x.thread().promise.replace(promise));
    let result = run();
    let inner = with(|x| std::mem::replace(&mut x.thread().promise, outer));
    if let Some(inner) = inner {
        charge(inner.steps, Site::Unknown);
    }
    result
}

pub(super) fn count_against_promise(site: Site) {
    charge(1, site);
}

#[inline]
fn charge(steps: u32, site: Site) {
    let broken = when_on(|x| {
        let promise = x.thread().promise.as_mut()?;
        promise.steps += steps;
        promise.limit.filter(|&limit| promise.steps > limit)
    });
    if let Some(Some(limit)) = broken {
        let who = with(|x| x.who());
        fail(
            FailureKind::Progress,
            format!("{who} passes its wait-free limit of {limit} steps at {site}"),
        );
    }
}

/// Begins a call, which takes its place in real time at its first step.
pub(crate) fn invoke() -> Option<usize> {
    let call = when_on(|x| {
        x.calls.push(Call::default());
        let call = x.calls.len() - 1;
        x.thread().invoked.push(call);
        call
    })?;
    if call == MAX_CALLS {
        fail(
            FailureKind::Limit,
            format!("a history has at most {MAX_CALLS} calls"),
        );
    }
    Some(call)
}

/// Other threads may go first, even if nothing that the call touches is contended: the order of
/// calls in real time is part of a history.
#[inline]
pub(super) fn first_step() {
    let Some(ordered) = with(|x| {
        let ordered = x.mode == Mode::Sequential && x.program.judge.is_some();
        (!x.thread().invoked.is_empty()).then_some(ordered)
    }) else {
        return;
    };
    if ordered {
        sequential::let_others_run();
    }
    with(|x| {
        if ordered {
            let returns = x
                .threads
                .iter()
                .fold(0, |all, thread| all << 8 | u128::from(thread.returns));
            x.thread().seen.add(returns);
        }
        while let Some(call) = x.thread().invoked.pop() {
            x.calls[call].after = x.returned;
        }
    });
}

pub(crate) fn respond(call: usize, description: Box<dyn Description>) {
    if is_on() {
        first_step();
        with(|x| {
            x.calls[call].description = Some(description);
            x.returned |= 1 << call;
            x.thread().returns += 1;
            x.record(Step::new(Action::Return(call), Site::Unknown));
        });
    }
}

pub(super) fn judge() {
    let (program, calls) = with(|x| (Rc::clone(&x.program), std::mem::take(&mut x.calls)));
    let linearizable = program.judge.as_ref().is_none_or(|judge| judge(&calls));
    with(|x| x.calls = calls);
    if !linearizable {
        let history = with(|x| {
            let described = x.calls.iter().flat_map(|call| &call.description);
            described
                .map(|call| format!("{call:?}"))
                .collect::<Vec<_>>()
                .join(", ")
        });
        let message =
            format!("no order of these calls fits both real time and the specification: {history}");
        fail(FailureKind::NotLinearizable, message);
    }
}

//! The calls of a history, and the progress that they promise.

use std::rc::Rc;

use crate::data::history::{Call, Description, MAX_CALLS};
use crate::data::{Action, FailureKind, Site, Step};
use crate::state::thread::Promise;
use crate::state::{engine, fail, is_on, when_on, with};

pub(crate) fn promising<R>(promise: Promise, run: impl FnOnce() -> R) -> R {
    let outer = with(|x| {
        x.coverage.needs_real_time = true;
        x.thread().activity.promise.replace(promise)
    });
    let result = run();
    let inner = with(|x| std::mem::replace(&mut x.thread().activity.promise, outer));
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
        let promise = x.thread().activity.promise.as_mut()?;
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
        x.history.calls.push(Call::default());
        let call = x.history.calls.len() - 1;
        x.thread().activity.invoked.push(call);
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

/// Places the calls that have begun after those that have returned.
#[inline]
pub(super) fn first_step() {
    if with(|x| x.thread().activity.invoked.is_empty()) {
        return;
    }
    engine().before_call();
    with(|x| {
        while let Some(call) = x.thread().activity.invoked.pop() {
            x.history.calls[call].after = x.history.returned;
        }
    });
}

pub(crate) fn respond(call: usize, description: Box<dyn Description>) {
    if is_on() {
        first_step();
        with(|x| {
            x.history.calls[call].description = Some(description);
            x.history.returned |= 1 << call;
            x.thread().returns += 1;
            x.record(Step::new(Action::Return(call), Site::Unknown));
        });
    }
}

pub(super) fn judge() {
    let (program, calls) = with(|x| (Rc::clone(&x.program), std::mem::take(&mut x.history.calls)));
    let linearizable = program.judge.as_ref().is_none_or(|judge| judge(&calls));
    with(|x| x.history.calls = calls);
    if !linearizable {
        let history = with(|x| {
            let described = x.history.calls.iter().flat_map(|call| &call.description);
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

//! Measuring a suite, which gives its report.

use super::case::{Case, OURS};
use super::host::Machine;
use super::latency::Tail;
use super::plan::Plan;
use super::report::{Report, Time, VERSION};
use super::suite::{Suite, Target};
use super::verdict::{Figure, Spread};
use super::{tails, timing};

pub(super) fn report(suite: &Suite, plan: &Plan) -> Report {
    let machine = Machine::detect();
    let (runs, values): (Vec<_>, Vec<_>) = timing::measure(suite, plan).into_iter().unzip();
    let time = |case: &Case| {
        let (workload, threads, contender) = case.key();
        let ratios = runs
            .iter()
            .filter_map(|run| run.speedup((workload, threads, OURS), &[contender]));
        Some(Time {
            workload: workload.to_owned(),
            threads,
            contender: contender.to_owned(),
            ns: Spread::of(runs.iter().filter_map(|run| run.ns(case.key())))?,
            over_ours: Spread::of(ratios).filter(|_| contender != OURS),
        })
    };
    let figure = |(index, target): (usize, &Target)| Figure {
        requirement: target.requirement.map(String::from),
        name: target.name.clone(),
        goal: target.goal,
        value: Spread::of(values.iter().filter_map(|run| run[index])),
    };
    let skipped = suite.skipped.iter();
    let mut report = Report {
        version: VERSION,
        name: suite.name.to_owned(),
        operation: suite.operation.to_owned(),
        machine,
        quick: plan.quick,
        runs: runs.len(),
        rounds: runs.iter().map(|run| run.rounds).min().unwrap_or(0),
        skipped: skipped.map(|(who, why)| format!("{who}: {why}")).collect(),
        peers: suite.peers.clone(),
        figures: suite.targets.iter().enumerate().map(figure).collect(),
        times: suite.cases.iter().filter_map(time).collect(),
        tails: tails::measure(suite, plan),
    };
    report.skipped.extend(out_of_time(suite, &report));
    report
}

/// A note of the cases that the plan left no time for.
fn out_of_time(suite: &Suite, report: &Report) -> Option<String> {
    let ran = |tail: &&Tail| {
        let mut calls = report.tails.iter().flat_map(|tails| &tails.calls);
        calls.any(|call| call.workload == tail.workload && call.contender == tail.contender)
    };
    let all = suite.cases.len() + suite.tails.len();
    let left = all - report.times.len() - suite.tails.iter().filter(ran).count();
    (left > 0).then(|| format!("{left} of {all} cases: out of time; run without `--quick`"))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::super::verdict::{Goal, check};
    use super::*;

    #[test]
    fn a_check_fails_on_a_median_that_misses_or_is_absent() {
        let passes = |goal, threads| {
            let (mut suite, run) = (Suite::new("scripted", "nothing"), Cell::new(0));
            suite.case("work", 1, OURS, move || {
                let ns = [1, 9, 3, 2, 100][run.replace(run.get() + 1)];
                move |count| Duration::from_nanos(count * ns)
            });
            suite.require("fast", "time", goal, move |run| {
                run.ns(("work", threads, OURS))
            });
            check(&report(&suite, &Plan::FULL).figures).is_ok()
        };
        assert!(passes(Goal::AtMost(3.0), 1) && passes(Goal::AtLeast(3.0), 1));
        assert!(!passes(Goal::AtMost(2.9), 1) && !passes(Goal::AtLeast(3.1), 1));
        assert!(!passes(Goal::AtLeast(0.0), 2) && passes(Goal::Report, 2));
    }
}

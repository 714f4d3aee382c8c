//! All that was measured of one structure. This is the JSON; tables and plots are made from it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::host::Machine;
use super::plan::Plan;
use super::suite::{Case, Goal, OURS, Peer, Suite};
use super::{results, tails};

const VERSION: u64 = 1;

/// The name and the quantile of each of [`Call::ns`].
pub(super) const PERCENTILES: [(&str, f64); 4] = [
    ("p50", 0.5),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("maximum", 1.0),
];

#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    version: u64,
    pub(super) name: String,
    pub(super) operation: String,
    pub(super) machine: Machine,
    pub(super) quick: bool,
    pub(super) runs: usize,
    /// The fewest that a run had.
    pub(super) rounds: usize,
    pub(super) skipped: Vec<String>,
    pub(super) peers: Vec<Peer>,
    pub(super) figures: Vec<Figure>,
    pub(super) times: Vec<Time>,
    pub(super) tails: Option<Tails>,
}

/// One figure over the runs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Spread {
    pub(super) least: f64,
    pub(super) median: f64,
    pub(super) most: f64,
}

impl Spread {
    /// JSON has no infinities, so only finite figures count.
    pub(super) fn of(figures: impl Iterator<Item = f64>) -> Option<Self> {
        let mut figures: Vec<f64> = figures.filter(|figure| figure.is_finite()).collect();
        figures.sort_by(f64::total_cmp);
        let last = figures.len().checked_sub(1)?;
        Some(Self {
            least: figures[0],
            median: figures[last / 2].midpoint(figures[last.div_ceil(2)]),
            most: figures[last],
        })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Figure {
    pub(super) name: String,
    pub(super) goal: Goal,
    pub(super) value: Option<Spread>,
}

impl Figure {
    pub(super) fn verdict(&self) -> &'static str {
        match (self.goal, self.value) {
            (Goal::Report, _) => "",
            (_, None) => "not measured",
            (goal, Some(value)) if goal.is_met_by(value.median) => "met",
            _ => "MISSED",
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Time {
    pub(super) workload: String,
    pub(super) threads: usize,
    pub(super) contender: String,
    /// For one operation on each thread.
    pub(super) ns: Spread,
    pub(super) over_ours: Option<Spread>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tails {
    pub(super) cpus: usize,
    pub(super) threads: usize,
    pub(super) runs: usize,
    pub(super) calls: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Call {
    pub(super) workload: String,
    pub(super) call: String,
    pub(super) contender: String,
    #[serde(rename = "ns_p50_p99_p999_max")]
    pub(super) ns: [Spread; 4],
    /// Over all the threads.
    pub(super) a_second: Spread,
}

impl Call {
    /// Each percentile's median over the runs, and the maximum of them all.
    pub(super) fn shown(&self) -> [f64; 4] {
        let [p50, p99, p999, maximum] = self.ns;
        [p50.median, p99.median, p999.median, maximum.most]
    }
}

impl Report {
    pub(super) fn measure(suite: &Suite, plan: &Plan) -> Self {
        let machine = Machine::detect();
        let (runs, values): (Vec<_>, Vec<_>) = results::measure(suite, plan).into_iter().unzip();
        let time = |case: &Case| {
            let (workload, threads, contender) = (&*case.workload, case.threads, case.contender);
            let ns = runs
                .iter()
                .filter_map(|run| run.ns(workload, threads, contender));
            let ratios =
                (runs.iter()).filter_map(|run| run.speedup(workload, threads, &[contender]));
            Some(Time {
                workload: workload.to_owned(),
                threads,
                contender: contender.to_owned(),
                ns: Spread::of(ns)?,
                over_ours: Spread::of(ratios).filter(|_| contender != OURS),
            })
        };
        let figures = suite
            .targets
            .iter()
            .enumerate()
            .map(|(index, target)| Figure {
                name: target.name.clone(),
                goal: target.goal,
                value: Spread::of(values.iter().filter_map(|run| run[index])),
            });
        let mut report = Self {
            version: VERSION,
            name: suite.name.to_owned(),
            operation: suite.operation.to_owned(),
            machine,
            quick: plan.quick,
            runs: runs.len(),
            rounds: runs.iter().map(|run| run.rounds).min().unwrap_or(0),
            skipped: suite.skipped.clone(),
            peers: suite.peers.clone(),
            figures: figures.collect(),
            times: suite.cases.iter().filter_map(time).collect(),
            tails: tails::measure(suite, plan),
        };
        report.note_what_ran_out_of_time(suite);
        report
    }

    fn note_what_ran_out_of_time(&mut self, suite: &Suite) {
        let calls = self.tails.iter().flat_map(|tails| &tails.calls);
        let ran = |tail: &&tails::Tail| {
            let key = (tail.workload, tail.contender);
            calls
                .clone()
                .any(|call| (&*call.workload, &*call.contender) == key)
        };
        let done = self.times.len() + suite.tails.iter().filter(ran).count();
        let all = suite.cases.len() + suite.tails.len();
        if done < all {
            let note = format!(
                "{} of {all} cases: out of time; run without `--quick`",
                all - done
            );
            self.skipped.push(note);
        }
    }

    pub(super) fn from_json(text: &str) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_str(text)?;
        let version = &json["version"];
        ensure!(
            version == VERSION,
            "its version is {version}, and this program reads {VERSION}"
        );
        Ok(serde_json::from_value(json)?)
    }

    pub(super) fn check(&self) -> Result<()> {
        let failed = |figure: &&Figure| !matches!(figure.verdict(), "" | "met");
        let fault = |figure: &Figure| format!("{}: {}", figure.verdict(), figure.name);
        let faults: Vec<_> = self.figures.iter().filter(failed).map(fault).collect();
        ensure!(faults.is_empty(), "targets not met:\n{}", faults.join("\n"));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_check_fails_on_a_median_that_misses_or_is_absent() {
        let passes = |goal, threads| {
            let (mut suite, run) = (Suite::new("scripted", "nothing"), Cell::new(0));
            suite.case("work", 1, OURS, move || {
                let ns = [1, 9, 3, 2, 100][run.replace(run.get() + 1)];
                move |count| Duration::from_nanos(count * ns)
            });
            suite.target("time", goal, move |run| run.ns("work", threads, OURS));
            Report::measure(&suite, &Plan::FULL).check().is_ok()
        };
        assert!(passes(Goal::AtMost(3.0), 1) && passes(Goal::AtLeast(3.0), 1));
        assert!(!passes(Goal::AtMost(2.9), 1) && !passes(Goal::AtLeast(3.1), 1));
        assert!(!passes(Goal::AtLeast(0.0), 2) && passes(Goal::Report, 2));
    }
}

//! What the structures must show on 256 simulated CPUs. Each figure is the worse of those with the
//! two sizes of line.

use kslots_sim::{MAX_CPUS, Outcome};

use super::pool_workloads::{
    FAR_PUT, HALF_HOLD_3, HOT_CPU, PAGE_FEW_BUSY, PAGE_POLLED, PAGE_SELDOM_FULL, PAGE_SLEPT_ON,
    QUARTER_HOLD_3, passes_of_a_repeated_miss,
};
use super::pools::{Array, Objpool, OurList, Pool};
use super::results::{Row, measure};
use super::{Kind, LINES, workloads};
use crate::harness::verdict::Figure;
use crate::harness::{Goal, OURS};

const LOCAL: &str = "Simulated, 256 CPUs, steady demand: no line moves, 95% of linear scaling";
const LOCAL_ONE_LOCKED: &str = "Simulated, 256 CPUs, steady demand: no line moves, at most one \
                                locked instruction, 95% of linear scaling";
const SCARCE: &str = "Simulated, 256 CPUs, 2 objects a CPU or one hot CPU: ahead of objpool and \
                      the published array, under 0.05 transfers";
const FEW_BUSY: &str = "Simulated, 256 CPUs, 31 slots, CPUs 240 to 255 busy: under 0.05 transfers";
const FAR: &str = "Simulated, 256 CPUs, put on a far CPU: at most 374 ns";
const ONE_PASS: &str = "Simulated, a repeated miss: one pass over the CPUs";

/// The workloads of [`SCARCE`].
const SCARCE_WORKLOADS: [&str; 3] = [QUARTER_HOLD_3, HALF_HOLD_3, HOT_CPU];
const SCARCE_PEERS: [&str; 2] = [Objpool::NAME, Array::NAME];
/// Demand is steady in these too, but x86-64 gives XOL fewer slots than there are CPUs.
const REAL_XOL_WORKLOADS: [&str; 3] = [PAGE_SELDOM_FULL, PAGE_POLLED, PAGE_SLEPT_ON];

/// Simulates only what `structure`'s requirements need, and returns their rows.
pub fn simulate(structure: &str) -> Vec<Figure> {
    let mut own = workloads();
    own.retain_mut(|workload| {
        let is_scarce = SCARCE_WORKLOADS.contains(&workload.name);
        let contenders = &mut workload.contenders;
        contenders.retain(|it| it.name == OURS || is_scarce && SCARCE_PEERS.contains(&it.name));
        let is_named = is_scarce
            || [FAR_PUT, PAGE_FEW_BUSY].contains(&workload.name)
            || REAL_XOL_WORKLOADS.contains(&workload.name);
        workload.structure == structure && (workload.kind != Kind::Hard || is_named)
    });
    judge(&measure(&own, &[]))
}

/// The requirements' rows, from the results of one structure.
pub fn judge(rows: &[Row]) -> Vec<Figure> {
    let workloads = rows.chunk_by(|a, b| a.workload == b.workload);
    let mut figures = Vec::from_iter(workloads.flat_map(judge_workload));
    if rows.first().is_some_and(|row| row.structure == "freelist") {
        let name =
            format!("a repeated miss, {MAX_CPUS} CPUs: accesses for each word that it touches");
        // A get looks at its own CPU's words first, and counts the miss.
        let (goal, passes) = (
            Goal::AtMost(1.05),
            passes_of_a_repeated_miss::<OurList>(MAX_CPUS),
        );
        figures.push(Figure::exact(ONE_PASS, name, goal, passes));
    }
    figures
}

fn judge_workload(rows: &[Row]) -> Vec<Figure> {
    let Row { workload, kind, .. } = rows[0];
    let outcome = |contender, cpus, line| {
        let is_it = |row: &&Row| (row.contender, row.cpus, row.line) == (contender, cpus, line);
        rows.iter().find(is_it).expect("`measure` ran it").outcome
    };
    let mut figures = Vec::new();
    let mut add = |requirement, what: &str, goal, figure: &dyn Fn(Outcome, usize) -> f64| {
        let [a, b] = LINES.map(|line| figure(outcome(OURS, MAX_CPUS, line), line));
        let worse = if matches!(goal, Goal::AtLeast(_)) {
            a.min(b)
        } else {
            a.max(b)
        };
        figures.push(Figure::exact(
            requirement,
            format!("{workload}: {what}"),
            goal,
            worse,
        ));
    };
    const TRANSFERS: &str = "transfers an operation";
    let transfers = &|ours: Outcome, _| ours.each(ours.transfers);
    let locked = &|ours: Outcome, _| ours.each(ours.locked);

    if let Kind::Steady { one_locked } = kind {
        let text = if one_locked { LOCAL_ONE_LOCKED } else { LOCAL };
        add(
            text,
            "share of linear scaling",
            Goal::AtLeast(0.95),
            &|ours, line| ours.per_second / outcome(OURS, 1, line).per_second / MAX_CPUS as f64,
        );
        if one_locked {
            add(text, "locked instructions", Goal::AtMost(1.0), locked);
        }
        add(text, TRANSFERS, Goal::AtMost(0.0), transfers);
    } else if REAL_XOL_WORKLOADS.contains(&workload) {
        add(
            LOCAL_ONE_LOCKED,
            "locked instructions",
            Goal::AtMost(1.0),
            locked,
        );
        add(LOCAL_ONE_LOCKED, TRANSFERS, Goal::AtMost(0.0), transfers);
    } else if SCARCE_WORKLOADS.contains(&workload) {
        for peer in SCARCE_PEERS {
            add(
                SCARCE,
                &format!("speed over {peer}"),
                Goal::AtLeast(1.0),
                &|ours, line| outcome(peer, MAX_CPUS, line).ns_each() / ours.ns_each(),
            );
        }
        add(SCARCE, TRANSFERS, Goal::AtMost(0.05), transfers);
    } else if workload == PAGE_FEW_BUSY {
        add(FEW_BUSY, TRANSFERS, Goal::AtMost(0.05), transfers);
    } else if workload == FAR_PUT {
        add(FAR, "whole ns", Goal::AtMost(374.0), &|ours, _| {
            ours.ns_each().round()
        });
    }
    figures
}

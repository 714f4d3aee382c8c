//! What a task's request touches, and how much.

use std::collections::BTreeSet;

use crossbeam_utils::CachePadded;
use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{Ledger, Target};
use kslots_support::scripted::{Access, Scripted, disturbs, move_to, trace};

use crate::ledger;

fn churn(ledger: &Ledger<Scripted>, on: usize, bound: Option<usize>) -> impl Fn() -> Vec<Access> {
    let task = Box::new(CachePadded::new(ledger.task()));
    move || {
        move_to(on);
        // A shard's first request also marks it active.
        ledger.room(Target::task(&**task), Data).unwrap();
        let bound = bound.map(|cpu| ledger.reserve(Target::task_on(&**task, cpu), Data, 1));
        let accesses = trace(|| drop(ledger.reserve(Target::task(&**task), Data, 2).unwrap()));
        drop(bound);
        accesses
    }
}

#[test]
fn different_tasks_on_different_cpus_share_no_written_line() {
    let ledger = ledger(4);
    // Each is bound to the CPU that the other runs on. Last, they are bound to the same one.
    for (first, second, apart) in [
        (None, None, true),
        (Some(1), Some(0), true),
        (Some(2), Some(2), false),
    ] {
        let (first, second) = (churn(&ledger, 0, first), churn(&ledger, 1, second));
        let (a, b) = (first(), second());
        assert_eq!(disturbs(&a, &b) || disturbs(&b, &a), !apart);
    }
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_tasks_request_takes_the_same_steps_whatever_the_tasks_and_cpus() {
    let (small, large) = (ledger(2), ledger(4096));
    let others = Vec::from_iter((0..4096).map(|_| large.task()));
    let on = |(cpu, task)| large.reserve(Target::task_on(task, cpu), Data, 1).unwrap();
    let _held = Vec::from_iter(others.iter().enumerate().map(on));
    for bound in [None, Some(1)] {
        assert_eq!(
            churn(&small, 0, bound)().len(),
            churn(&large, 0, bound)().len()
        );
    }
}

#[test]
fn a_cpus_request_locks_only_the_shards_that_tasks_have_used_since_the_last() {
    let writes = |ledger: &Ledger<Scripted>| {
        let accesses = trace(|| drop(ledger.reserve(Target::cpu(1), Data, 1).unwrap()));
        accesses.iter().filter(|access| access.writes).count()
    };
    let (small, large) = (ledger(2), ledger(64));
    assert_eq!(writes(&small), writes(&large));
    churn(&large, 40, None)();
    assert!(writes(&large) > writes(&small));
    assert_eq!(writes(&small), writes(&large));
}

#[test]
fn a_cpus_request_reads_no_line_for_each_idle_cpu() {
    let ledger = ledger::<Scripted>(256);
    let accesses = trace(|| drop(ledger.reserve(Target::cpu(1), Data, 1).unwrap()));
    let lines = BTreeSet::from_iter(accesses.iter().flat_map(Access::lines));
    assert!(lines.len() <= 32, "{} lines", lines.len());
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn inheriting_a_breakpoint_on_each_cpu_takes_linear_steps() {
    let steps = |cpus| {
        let ledger = ledger::<Scripted>(cpus);
        let (parent, child) = (ledger.task(), ledger.task());
        let on = |index| ledger.reserve(Target::task_on(&parent, index % cpus), Data, 1);
        let held = Vec::from_iter((0..4 * cpus).map(|index| on(index).unwrap()));
        trace(|| ledger.inherit(&child, &held, &mut Vec::new()).unwrap()).len()
    };
    assert!(steps(512) < 9 * steps(64));
}

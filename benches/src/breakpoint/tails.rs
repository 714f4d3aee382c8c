//! Single requests, from more threads than CPUs. Each thread has a task and a CPU of its own.

use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{Builder, Ledger, Registers, Target};

use super::published::Published;
use super::workloads::TargetKind;
use super::{Baseline, DEFAULT_SIZE, IN_BATCHES, PUBLISHED, REQUESTS, SLOTS};
use crate::harness::{Latencies, OURS, Suite, TailRun};

pub(super) fn add(suite: &mut Suite) {
    for (workload, kind) in REQUESTS {
        let calls = &["reserve", "release"];
        suite.tail(workload, calls, OURS, move |tail_run| ours(tail_run, kind));
        suite.tail(workload, calls, PUBLISHED, move |tail_run| {
            published(tail_run, kind)
        });
    }
    suite.tail(
        IN_BATCHES,
        &["inherit", "modify", "exit"],
        OURS,
        task_lifetimes,
    );
}

fn cpus(tail_run: TailRun) -> usize {
    tail_run.threads.max(DEFAULT_SIZE.cpus)
}

fn ledger(tail_run: TailRun) -> Ledger {
    let ledger = Builder::new()
        .cpus(cpus(tail_run))
        .build(Registers::Shared(SLOTS));
    ledger.expect("the ledger is within the limits")
}

fn ours(tail_run: TailRun, kind: TargetKind) -> Latencies {
    let ledger = &ledger(tail_run);
    tail_run.run(|thread| {
        let task = ledger.task();
        move |watch| {
            let target = kind.target(&task, thread);
            let held = watch.time(0, || ledger.reserve(target, Data, 1).unwrap());
            watch.time(1, || drop(held));
        }
    })
}

fn published(tail_run: TailRun, kind: TargetKind) -> Latencies {
    let ledger = &<Published as Baseline>::new(cpus(tail_run), tail_run.threads, 0);
    tail_run.run(|thread| {
        let breakpoint = kind.breakpoint(thread, thread, 0);
        move |watch| {
            assert!(watch.time(0, || ledger.reserve(thread, breakpoint)));
            watch.time(1, || ledger.release(thread, breakpoint));
        }
    })
}

/// A task inherits two breakpoints, widens one, and exits. The baselines have none of these calls.
fn task_lifetimes(tail_run: TailRun) -> Latencies {
    let ledger = &ledger(tail_run);
    let parent = ledger.task();
    let parents = &[(); 2].map(|()| ledger.reserve(Target::task(&parent), Data, 1).unwrap());
    tail_run.run(|_| {
        move |watch| {
            let task = ledger.task();
            let mut held = Vec::with_capacity(parents.len());
            watch.time(0, || ledger.inherit(&task, parents, &mut held).unwrap());
            watch.time(1, || held[0].modify(Data, 2).unwrap());
            watch.time(2, || task.exit());
        }
    })
}

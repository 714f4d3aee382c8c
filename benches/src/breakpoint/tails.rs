//! Single requests, from more threads than CPUs. Each thread has a task and a CPU of its own.

use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{Builder, Ledger, Registers, Target};

use super::published::Published;
use super::workloads::Whom;
use super::{Baseline, COME_AND_GO, PUBLISHED, REQUESTS, SLOTS, USUAL};
use crate::harness::{Crowd, OURS, Seen, Suite};

pub(super) fn add(suite: &mut Suite) {
    for (workload, whom) in REQUESTS {
        let calls = &["reserve", "release"];
        suite.tail(workload, calls, OURS, move |crowd| ours(crowd, whom));
        suite.tail(workload, calls, PUBLISHED, move |crowd| {
            published(crowd, whom)
        });
    }
    suite.tail(COME_AND_GO, &["inherit", "modify", "exit"], OURS, lives);
}

fn cpus(crowd: Crowd) -> usize {
    crowd.threads.max(USUAL.cpus)
}

fn ledger(crowd: Crowd) -> Ledger {
    let ledger = Builder::new()
        .cpus(cpus(crowd))
        .build(Registers::Shared(SLOTS));
    ledger.expect("the ledger is within the limits")
}

fn ours(crowd: Crowd, whom: Whom) -> Seen {
    let ledger = &ledger(crowd);
    crowd.run(|thread| {
        let task = ledger.task();
        move |watch| {
            let target = whom.target(&task, thread);
            let held = watch.time(0, || ledger.reserve(target, Data, 1).unwrap());
            watch.time(1, || drop(held));
        }
    })
}

fn published(crowd: Crowd, whom: Whom) -> Seen {
    let ledger = &<Published as Baseline>::new(cpus(crowd), crowd.threads, 0);
    crowd.run(|thread| {
        let breakpoint = whom.breakpoint(thread, thread, 0);
        move |watch| {
            assert!(watch.time(0, || ledger.reserve(thread, breakpoint)));
            watch.time(1, || ledger.release(thread, breakpoint));
        }
    })
}

/// A task inherits two breakpoints, widens one, and exits. The baselines have none of these calls.
fn lives(crowd: Crowd) -> Seen {
    let ledger = &ledger(crowd);
    let parent = ledger.task();
    let parents = &[(); 2].map(|()| ledger.reserve(Target::task(&parent), Data, 1).unwrap());
    crowd.run(|_| {
        move |watch| {
            let task = ledger.task();
            let mut held = Vec::with_capacity(parents.len());
            watch.time(0, || ledger.inherit(&task, parents, &mut held).unwrap());
            watch.time(1, || held[0].modify(Data, 2).unwrap());
            watch.time(2, || task.exit());
        }
    })
}

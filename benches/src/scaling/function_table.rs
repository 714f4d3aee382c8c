//! The function table's workloads. An operation is a lookup that hits, with its guard.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;
use kslots::function_table::{Builder, FunctionTable};
use kslots::platform::Atomics;
use kslots_sim::{Length, Machine, Outcome, Sim, simulate};

use super::jitter::Jitter;
use super::{Contender, Kind, Workload};
use crate::harness::OURS;

const FUNCTIONS: usize = 47_000;
/// A step looks up this many functions: the same for every CPU, so all their lines are shared.
const CALLED: usize = 16;

#[derive(Clone, Copy)]
enum Guard {
    Registered,
    Unregistered,
    /// A registered reader that also does what a reader-writer lock does to read: it counts itself
    /// in and out of one word. Its writer is spared the lock.
    ReadLocked,
}

pub(super) fn workloads() -> Vec<Workload> {
    let case = |kind, name, contenders| Workload {
        structure: "function-table",
        name,
        kind,
        contenders,
    };
    macro_rules! both {
        ($writer:expr) => {
            vec![
                Contender::new(OURS, |m| lookups(m, Guard::Registered, $writer)),
                Contender::new("read lock", |m| lookups(m, Guard::ReadLocked, $writer)),
            ]
        };
    }
    let unregistered = Contender::new(OURS, |m| lookups(m, Guard::Unregistered, false));
    vec![
        case(Kind::ONE_LOCKED, "lookup", both!(false)),
        case(Kind::ONE_LOCKED, "lookup, no reader", vec![unregistered]),
        case(Kind::Hard, "lookups beside a writer", both!(true)),
    ]
}

fn address(function: usize) -> usize {
    0x8100_0000 + 48 * function
}

/// Spread over the table.
fn called(turn: usize) -> usize {
    address(turn % CALLED * (FUNCTIONS / CALLED))
}

fn table(machine: Machine) -> Box<CachePadded<FunctionTable<u64, Sim>>> {
    let builder = Builder::new().platform().cpus(machine.cpus).seed(1);
    let table = builder.build().expect("it fits in memory");
    let all = (0..FUNCTIONS).map(|function| (address(function), 0));
    table.insert_batch(all).expect("the addresses differ");
    Box::new(table.into())
}

/// With a `writer`, CPU 0 replaces the value of a function that all are calling every 10 µs, and
/// the others make a lookup every 1 µs.
fn lookups(machine: Machine, guard: Guard, writer: bool) -> Outcome {
    let (table, jitter) = (table(machine), Jitter::new(machine));
    let readers = Vec::from_iter((0..machine.cpus).map(|_| table.reader().unwrap()));
    let lock = CachePadded::new(AtomicU64::new(0));
    let lookup = |cpu: usize, address| match guard {
        Guard::Registered => readers[cpu].pin().get(address).is_some(),
        Guard::Unregistered => table.pin().get(address).is_some(),
        Guard::ReadLocked => {
            Sim::fetch_add(&lock, 1, Acquire);
            let found = readers[cpu].pin().get(address).is_some();
            Sim::fetch_add(&lock, u64::MAX, Release);
            found
        }
    };
    let length = Length {
        warm_up: 1,
        operations: (4 * CALLED * machine.cpus) as u64,
    };
    simulate(machine, length, |cpu| {
        for turn in cpu..cpu + CALLED {
            if writer && cpu == 0 {
                jitter.work(10_000.0);
                table.replace(called(turn), 1).unwrap();
            } else {
                jitter.work(if writer { 1_000.0 } else { 0.0 });
                assert!(lookup(cpu, called(turn)));
            }
        }
        if writer && cpu == 0 { 0 } else { CALLED as u64 }
    })
}

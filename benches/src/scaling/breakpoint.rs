//! The ledger's workloads. Each CPU has a task of its own, and every request must succeed.

use std::cell::RefCell;

use crossbeam_utils::CachePadded;
use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{Builder, Ledger, Registers, Target};
use kslots_sim::{Length, Machine, Outcome, Sim, simulate};

use super::jitter::{Jitter, default_length};
use super::{Contender, Kind, Workload};
use crate::breakpoint::published::Published;
use crate::breakpoint::{Baseline, Breakpoint, SLOTS};
use crate::harness::OURS;

#[derive(Clone, Copy, PartialEq)]
enum Load {
    Task,
    TaskOnCpu,
    /// CPU 0 makes a CPU's request every 100 µs, and the others a task's every 10 µs.
    Mixed,
    Cpu,
}

pub(super) fn workloads() -> Vec<Workload> {
    let case = |kind, name, ours, published| Workload {
        structure: "breakpoint",
        name,
        kind,
        contenders: vec![
            Contender::new(OURS, ours),
            Contender::new("published ledger", published),
        ],
    };
    macro_rules! requests {
        ($kind:expr, $name:expr, $load:expr) => {
            case($kind, $name, |m| ours(m, $load), |m| published(m, $load))
        };
    }
    let steady = Kind::Steady { one_locked: false };
    vec![
        requests!(steady, "a task's request", Load::Task),
        requests!(steady, "a task's request on its CPU", Load::TaskOnCpu),
        case(steady, "tasks come and go", our_forks, published_forks),
        requests!(Kind::Hard, "one CPU's requests among tasks'", Load::Mixed),
        requests!(Kind::Hard, "every CPU's requests", Load::Cpu),
    ]
}

/// An operation is a reserve and its release, which `request` makes on a CPU.
fn requests(machine: Machine, load: Load, request: impl Fn(usize, Load)) -> Outcome {
    let (jitter, cpus) = (Jitter::new(machine), machine.cpus as u64);
    let length = match load {
        Load::Task | Load::TaskOnCpu => default_length(machine),
        Load::Mixed => Length {
            warm_up: 2,
            operations: 64 * cpus,
        },
        Load::Cpu => Length {
            warm_up: 0,
            operations: 16,
        },
    };
    simulate(machine, length, |cpu| {
        let (ns, load) = match (load, cpu) {
            (Load::Mixed, 0) => (100_000.0, Load::Cpu),
            (Load::Mixed, _) => (10_000.0, Load::Task),
            _ => (0.0, load),
        };
        jitter.work(ns);
        request(cpu, load);
        1
    })
}

fn ledger(machine: Machine) -> Box<CachePadded<Ledger<Sim>>> {
    let builder = Builder::new().platform().cpus(machine.cpus);
    let ledger = builder.build(Registers::Shared(SLOTS));
    Box::new(ledger.expect("the sizes are within the limits").into())
}

fn ours(machine: Machine, load: Load) -> Outcome {
    let ledger = ledger(machine);
    let tasks = Vec::from_iter((0..machine.cpus).map(|_| CachePadded::new(ledger.task())));
    requests(machine, load, |cpu, load| {
        let target = match load {
            Load::Cpu => Target::cpu(cpu),
            Load::TaskOnCpu => Target::task_on(&*tasks[cpu], cpu),
            _ => Target::task(&*tasks[cpu]),
        };
        drop(ledger.reserve(target, Data, 1).unwrap());
    })
}

/// Every other task, so that no two in use share a line.
fn task_of(cpu: usize) -> Option<usize> {
    Some(2 * cpu)
}

fn published_ledger(machine: Machine) -> Box<CachePadded<Published<Sim>>> {
    // Its hash is sized for 16 tasks a CPU, which spreads those in use over more lines.
    Box::new(Published::new(machine.cpus, 16 * machine.cpus, 0).into())
}

fn published(machine: Machine, load: Load) -> Outcome {
    let ledger = published_ledger(machine);
    requests(machine, load, |cpu, load| {
        let breakpoint = Breakpoint {
            task: task_of(cpu).filter(|_| load != Load::Cpu),
            cpu: (load != Load::Task).then_some(cpu),
            index: 0,
        };
        assert!(ledger.reserve(cpu, breakpoint));
        ledger.release(cpu, breakpoint);
    })
}

/// An operation is a new task that reserves 4 breakpoints and releases them. It uses no batch call,
/// since the baseline has none.
fn our_forks(machine: Machine) -> Outcome {
    let ledger = ledger(machine);
    let place = |_| CachePadded::new(RefCell::new(ledger.task()));
    let places = Vec::from_iter((0..machine.cpus).map(place));
    simulate(machine, default_length(machine), |cpu| {
        let mut child = places[cpu].borrow_mut();
        *child = ledger.task();
        let reserve = |()| ledger.reserve(Target::task(&*child), Data, 1).unwrap();
        drop([(); SLOTS].map(reserve));
        1
    })
}

fn published_forks(machine: Machine) -> Outcome {
    let ledger = published_ledger(machine);
    simulate(machine, default_length(machine), |cpu| {
        let breakpoint = |index| Breakpoint {
            task: task_of(cpu),
            cpu: None,
            index,
        };
        assert!((0..SLOTS).all(|index| ledger.reserve(cpu, breakpoint(index))));
        (0..SLOTS).for_each(|index| ledger.release(cpu, breakpoint(index)));
        1
    })
}

//! The recorder's workloads. An operation is the write of one 16-byte record, which must succeed.

use crossbeam_utils::CachePadded;
use kslots::recorder::{Builder, Mode, Recorder};
use kslots_sim::{Machine, Outcome, Sim, simulate};

use super::jitter::{Jitter, default_length};
use super::{Contender, Kind, Workload};
use crate::harness::OURS;
use crate::recorder::locked::LockedRing;

type Record = [u64; 2];

const LOCKED: &str = "locked ring";

pub(super) fn workloads() -> Vec<Workload> {
    let case = |kind, name, contenders| Workload {
        structure: "recorder",
        name,
        kind,
        contenders,
    };
    let steady = Kind::ONE_LOCKED;
    vec![
        case(
            steady,
            "record",
            vec![
                Contender::new(OURS, |machine| ours(machine, false)),
                Contender::new(LOCKED, |machine| locked(machine, false)),
            ],
        ),
        case(
            steady,
            "record, overwriting",
            vec![Contender::new(OURS, overwriting)],
        ),
        case(
            Kind::Hard,
            "one CPU drains all",
            vec![
                Contender::new(OURS, |machine| ours(machine, true)),
                Contender::new(LOCKED, |machine| locked(machine, true)),
            ],
        ),
    ]
}

/// With a reader, that is CPU 0, which drains every 100 µs; the others write every 10 µs.
fn record(machine: Machine, write: impl Fn() -> bool, reader: Option<&dyn Fn()>) -> Outcome {
    let jitter = Jitter::new(machine);
    simulate(machine, default_length(machine), |cpu| {
        match reader {
            Some(drain) if cpu == 0 => {
                jitter.work(100_000.0);
                drain();
                return 0;
            }
            Some(_) => jitter.work(10_000.0),
            None => {}
        }
        assert!(write(), "there is room for every record");
        1
    })
}

/// Room for twice a CPU's share of a run.
fn room(machine: Machine) -> usize {
    let length = default_length(machine);
    2 * (length.warm_up + length.operations / machine.cpus as u64) as usize
}

fn recorder(machine: Machine, mode: Mode, capacity: usize) -> Recorder<Record, Sim> {
    let builder = Builder::new().platform().cpus(machine.cpus).mode(mode);
    builder.build(capacity).expect("it fits in memory")
}

fn ours(machine: Machine, read: bool) -> Outcome {
    let recorder = recorder(machine, Mode::DropNewest, room(machine));
    let drain = || recorder.drain().for_each(drop);
    let write = || recorder.try_write([1, 2]).is_ok();
    record(machine, write, read.then_some(&drain))
}

/// So small that it wraps, again and again.
fn overwriting(machine: Machine) -> Outcome {
    let recorder = recorder(machine, Mode::OverwriteOldest, 8);
    record(machine, || recorder.try_write([1, 2]).is_ok(), None)
}

/// Only its lock and its indices are counted: its records move for nothing.
fn locked(machine: Machine, read: bool) -> Outcome {
    let ring = LockedRing::<Record, Sim>::new(machine.cpus * room(machine));
    let ring = Box::new(CachePadded::new(ring));
    let drain = || ring.drain(usize::MAX, drop);
    record(machine, || ring.write([1, 2]), read.then_some(&drain))
}

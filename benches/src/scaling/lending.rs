//! The workloads of the freelist and of the XOL slots. An operation is a get and its put.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::iter;

use kslots_sim::{Length, Machine, Outcome, simulate, work};

use super::pace::{Pace, usual};
use super::pools::{Array, Objpool, OneHead, OurList, OurSlots, Pool, Sbitmap, Uprobes, build};
use super::{Contender, Kind, Workload};

/// The objects or slots for each CPU, where there are enough.
const SHARE: usize = 8;
/// The slots in one page on x86-64.
const PAGE: usize = 31;

/// A workload's contenders: `$run`, with `L` standing for each of these pools in turn.
macro_rules! each {
    ([$($pool:ty),*] $run:expr) => {
        vec![$({
            type L = $pool;
            Contender::new(L::NAME, $run)
        }),*]
    };
}

macro_rules! lists {
    ($run:expr) => {
        each!([OurList, OneHead, Array, Objpool, Sbitmap<false>, Sbitmap<true>] $run)
    };
}

macro_rules! slots {
    ($run:expr) => {
        each!([OurSlots, Uprobes<true>, Uprobes<false>, Objpool, Sbitmap<false>, Sbitmap<true>] $run)
    };
}

pub(super) fn freelist() -> Vec<Workload> {
    let case = |kind, name, contenders| Workload {
        structure: "freelist",
        name,
        kind,
        contenders,
    };
    let hard = |name, contenders| case(Kind::Hard, name, contenders);
    vec![
        case(Kind::ONE_LOCKED, "get and put", lists!(steady::<L>)),
        hard("32 held", lists!(hold_many::<L>)),
        hard(
            "2 a CPU, a quarter hold 3",
            lists!(|m| some_hold_three::<L>(m, 4)),
        ),
        hard(
            "2 a CPU, half hold 3",
            lists!(|m| some_hold_three::<L>(m, 2)),
        ),
        hard(
            "put on the next CPU",
            lists!(|m| put_elsewhere::<L>(m, 1, SHARE, 4)),
        ),
        hard(
            "put on the next CPU, many out",
            // Among the per-CPU designs alone: the one-head list gains nothing from a larger share.
            each!([OurList, Array, Objpool, Sbitmap<false>, Sbitmap<true>]
                |m| put_elsewhere::<L>(m, 1, 64, 16)),
        ),
        hard(
            "put on a far CPU",
            lists!(|m| put_elsewhere::<L>(m, usize::MAX, SHARE, 4)),
        ),
        hard("one hot CPU", lists!(one_hot_cpu::<L>)),
        hard("empty, polled by all", lists!(empty::<L>)),
    ]
}

pub(super) fn xol() -> Vec<Workload> {
    let case = |kind, name, contenders| Workload {
        structure: "xol",
        name,
        kind,
        contenders,
    };
    let hard = |name, contenders| case(Kind::Hard, name, contenders);
    let steady = slots!(steady::<L>);
    let sleeping = each!([OurSlots, Uprobes<true>, Uprobes<false>] |m| probes::<L>(m, BUSY, true));
    vec![
        case(Kind::ONE_LOCKED, "acquire and release", steady),
        hard(
            "31 slots, seldom all held",
            slots!(|m| probes::<L>(m, CALM, false)),
        ),
        hard(
            "31 slots, all wanted, polling",
            slots!(|m| probes::<L>(m, BUSY, false)),
        ),
        hard("31 slots, all wanted, sleeping", sleeping),
    ]
}

pub(super) fn steady<L: Pool>(machine: Machine) -> Outcome {
    repeat::<L>(machine, 0.0)
}

/// With objects enough, each CPU gets one, puts it back, and works for about `ns`.
pub(super) fn repeat<L: Pool>(machine: Machine, ns: f64) -> Outcome {
    let pool = build::<L>(SHARE * machine.cpus, machine.cpus);
    let pace = Pace::new(machine);
    simulate(machine, usual(machine), |_| {
        pool.put(pool.get());
        pace.about(ns);
        1
    })
}

/// Gets `count`, works, and puts them back in reverse, as nested calls return.
fn hold<L: Pool>(pool: &L, count: usize, work: impl FnOnce()) -> u64 {
    let held = Vec::from_iter((0..count).map(|_| pool.get()));
    work();
    held.into_iter().rev().for_each(|held| pool.put(held));
    count as u64
}

/// Each CPU holds more than its home cells have, and less than its share.
fn hold_many<L: Pool>(machine: Machine) -> Outcome {
    let pool = build::<L>(64 * machine.cpus, machine.cpus);
    let length = Length {
        warm_up: 2,
        operations: 64 * machine.cpus as u64,
    };
    simulate(machine, length, |_| hold::<L>(&pool, 32, || ()))
}

/// One CPU in `period` holds 3, and the others 1.
fn some_hold_three<L: Pool>(machine: Machine, period: usize) -> Outcome {
    let pool = build::<L>(2 * machine.cpus, machine.cpus);
    let pace = Pace::new(machine);
    simulate(machine, usual(machine), |cpu| {
        let count = if cpu % period == period - 1 { 3 } else { 1 };
        pace.about(200.0);
        hold::<L>(&pool, count, || pace.about(200.0))
    })
}

/// Each producer sends its objects to the CPU `distance` above it, or half the machine away if
/// that is less. The queue between them costs nothing, and is the same for all.
fn put_elsewhere<L: Pool>(
    machine: Machine,
    distance: usize,
    share: usize,
    in_flight: usize,
) -> Outcome {
    const WORK: f64 = 100.0;
    let distance = distance.min(machine.cpus / 2);
    let pool = build::<L>(share * machine.cpus, machine.cpus);
    let queues = Vec::from_iter((0..machine.cpus).map(|_| RefCell::new(VecDeque::new())));
    let pace = Pace::new(machine);
    let produce = |queue: &RefCell<VecDeque<_>>| {
        let has_room = queue.borrow().len() < in_flight;
        if has_room {
            let held = pool.get();
            work(0.0);
            queue.borrow_mut().push_back(held);
        }
        has_room
    };
    let consume = |queue: &RefCell<VecDeque<_>>| {
        // Objects past the first few are a backlog that never clears.
        if queue.borrow().len() + 4 <= in_flight {
            return false;
        }
        let held = queue.borrow_mut().pop_front();
        held.map(|held| pool.put(held)).is_some()
    };
    let pauses = vec![Cell::new(WORK); machine.cpus];
    // Long enough for each object to go round several times.
    let (usual, times) = (usual(machine), (share / SHARE) as u64);
    let length = Length {
        warm_up: usual.warm_up * times,
        operations: usual.operations * times,
    };
    simulate(machine, length, |cpu| {
        pace.about(pauses[cpu].get());
        let produces = (cpu / distance).is_multiple_of(2);
        let moved = match produces {
            true => produce(&queues[cpu + distance]),
            false => consume(&queues[cpu]),
        };
        // An idle CPU backs off, or a design that collapses would take minutes to simulate.
        pauses[cpu].update(|ns| if moved { WORK } else { 1.25 * ns });
        (moved && produces).into()
    })
}

/// CPU 0 holds 16 times its share, without a break. Each other CPU holds one now and then.
fn one_hot_cpu<L: Pool>(machine: Machine) -> Outcome {
    let pool = build::<L>(4 * machine.cpus.max(32), machine.cpus);
    let pace = Pace::new(machine);
    let length = Length {
        warm_up: 2,
        operations: 16_384,
    };
    simulate(machine, length, |cpu| {
        if cpu == 0 {
            return hold::<L>(&pool, 64, || ());
        }
        pace.about(100_000.0);
        hold::<L>(&pool, 1, || ())
    })
}

/// An operation is a get that fails.
fn empty<L: Pool>(machine: Machine) -> Outcome {
    let objects = SHARE * machine.cpus;
    let pool = build::<L>(objects, machine.cpus);
    iter::repeat_with(|| pool.get())
        .take(objects)
        .for_each(L::retire);
    let length = Length {
        warm_up: 1,
        operations: machine.cpus as u64,
    };
    simulate(machine, length, |_| {
        assert!(pool.try_get().is_none());
        1
    })
}

/// The nanoseconds of a probe's own work.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) holding: f64,
    pub(super) between: f64,
}

/// 256 CPUs want 2 slots on average.
const CALM: Probe = Probe {
    holding: 400.0,
    between: 50_000.0,
};
/// 256 CPUs want 128.
const BUSY: Probe = Probe {
    holding: 400.0,
    between: 400.0,
};

/// Every CPU hits probes, with one page of slots between them all.
pub(super) fn probes<L: Pool>(machine: Machine, probe: Probe, sleep: bool) -> Outcome {
    let (pool, pace) = (build::<L>(PAGE, machine.cpus), Pace::new(machine));
    let length = Length {
        warm_up: 4,
        operations: 4_096,
    };
    simulate(machine, length, |_| {
        pace.about(probe.between);
        let slot = match sleep {
            true => pool.get_or_sleep(),
            false => pool.get(),
        };
        pace.about(probe.holding);
        pool.put(slot);
        1
    })
}

//! The workloads of the freelist and of the XOL slots. An operation is a get and its put.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crossbeam_utils::CachePadded;
use kslots_sim::{Length, Machine, Outcome, simulate, work};

use super::jitter::{Jitter, default_length};
use super::pools::{Array, Objpool, OneHead, OurList, OurSlots, Pool, SbitmapPool, Uprobes, build};
use super::{Contender, Kind, Workload, machine};

/// The objects or slots for each CPU, where there are enough.
const SHARE: usize = 8;
/// The slots in one page on x86-64.
const PAGE: usize = 31;

pub(super) const QUARTER_HOLD_3: &str = "2 a CPU, a quarter hold 3";
pub(super) const HALF_HOLD_3: &str = "2 a CPU, half hold 3";
pub(super) const HOT_CPU: &str = "one hot CPU";
pub(super) const FAR_PUT: &str = "put on a far CPU";
pub(super) const PAGE_FEW_BUSY: &str = "31 slots, the last 16 CPUs busy";
pub(super) const PAGE_SELDOM_FULL: &str = "31 slots, seldom all held";
pub(super) const PAGE_POLLED: &str = "31 slots, all wanted, polling";
pub(super) const PAGE_SLEPT_ON: &str = "31 slots, all wanted, sleeping";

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
        each!([OurList, OneHead, Array, Objpool, SbitmapPool<false>, SbitmapPool<true>] $run)
    };
}

macro_rules! slots {
    ($run:expr) => {
        each!([OurSlots, Uprobes<true>, Uprobes<false>, Objpool, SbitmapPool<false>, SbitmapPool<true>] $run)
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
        hard(QUARTER_HOLD_3, lists!(|m| some_hold_three::<L>(m, 4))),
        hard(HALF_HOLD_3, lists!(|m| some_hold_three::<L>(m, 2))),
        hard(
            "put on the next CPU",
            lists!(|m| put_elsewhere::<L>(m, 1, SHARE, 4)),
        ),
        hard(
            "put on the next CPU, many out",
            // Among the per-CPU designs alone: the one-head list gains nothing from a larger share.
            each!([OurList, Array, Objpool, SbitmapPool<false>, SbitmapPool<true>]
                |m| put_elsewhere::<L>(m, 1, 64, 16)),
        ),
        hard(
            FAR_PUT,
            lists!(|m| put_elsewhere::<L>(m, usize::MAX, SHARE, 4)),
        ),
        hard(HOT_CPU, lists!(one_hot_cpu::<L>)),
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
    let sleeping =
        each!([OurSlots, Uprobes<true>, Uprobes<false>] |m| probes::<L>(m, FREQUENT_HITS, true));
    vec![
        case(Kind::ONE_LOCKED, "acquire and release", steady),
        hard(PAGE_FEW_BUSY, slots!(last_cpus_busy::<L>)),
        hard(
            PAGE_SELDOM_FULL,
            slots!(|m| probes::<L>(m, RARE_HITS, false)),
        ),
        hard(
            PAGE_POLLED,
            slots!(|m| probes::<L>(m, FREQUENT_HITS, false)),
        ),
        hard(PAGE_SLEPT_ON, sleeping),
    ]
}

pub(super) fn steady<L: Pool>(machine: Machine) -> Outcome {
    repeat::<L>(machine, 0.0)
}

/// With objects ample_slots, each CPU gets one, puts it back, and works for about `ns`.
pub(super) fn repeat<L: Pool>(machine: Machine, ns: f64) -> Outcome {
    let pool = build::<L>(SHARE * machine.cpus, machine.cpus);
    let jitter = Jitter::new(machine);
    simulate(machine, default_length(machine), |_| {
        pool.put(pool.get());
        jitter.work(ns);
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

/// Each CPU holds more than its cells have, and less than its share.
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
    let jitter = Jitter::new(machine);
    simulate(machine, default_length(machine), |cpu| {
        let count = if cpu % period == period - 1 { 3 } else { 1 };
        jitter.work(200.0);
        hold::<L>(&pool, count, || jitter.work(200.0))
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
    let jitter = Jitter::new(machine);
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
    let (base, times) = (default_length(machine), (share / SHARE) as u64);
    let length = Length {
        warm_up: base.warm_up * times,
        operations: base.operations * times,
    };
    simulate(machine, length, |cpu| {
        jitter.work(pauses[cpu].get());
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
    let jitter = Jitter::new(machine);
    let length = Length {
        warm_up: 2,
        operations: 16_384,
    };
    simulate(machine, length, |cpu| {
        if cpu == 0 {
            return hold::<L>(&pool, 64, || ());
        }
        jitter.work(100_000.0);
        hold::<L>(&pool, 1, || ())
    })
}

/// With every object out.
fn drained<L: Pool>(cpus: usize) -> Box<CachePadded<L>> {
    let pool = build::<L>(SHARE * cpus, cpus);
    (0..SHARE * cpus).for_each(|_| L::retire(pool.get()));
    pool
}

/// An operation is a get that fails.
fn empty<L: Pool>(machine: Machine) -> Outcome {
    let pool = drained::<L>(machine.cpus);
    let length = Length {
        warm_up: 1,
        operations: machine.cpus as u64,
    };
    simulate(machine, length, |_| {
        assert!(pool.try_get().is_none());
        1
    })
}

/// How often a repeated miss goes over a list for `cpus`: its accesses, over the words that it and
/// the miss before it touch.
pub(super) fn passes_of_a_repeated_miss<L: Pool>(cpus: usize) -> f64 {
    let pool = drained::<L>(cpus);
    let length = Length {
        warm_up: 1,
        operations: 1,
    };
    let outcome = simulate(machine(1, size_of::<u64>()), length, |_| {
        assert!(pool.try_get().is_none());
        1
    });
    outcome.accesses as f64 / outcome.lines as f64
}

/// The nanoseconds of a probe's own work.
#[derive(Clone, Copy)]
pub(super) struct Probe {
    pub(super) holding: f64,
    pub(super) between: f64,
}

/// 256 CPUs want 2 slots on average.
const RARE_HITS: Probe = Probe {
    holding: 400.0,
    between: 50_000.0,
};
/// 256 CPUs want 128.
const FREQUENT_HITS: Probe = Probe {
    holding: 400.0,
    between: 400.0,
};

/// With one page of slots, only the 16 CPUs with the highest numbers hit probes.
fn last_cpus_busy<L: Pool>(machine: Machine) -> Outcome {
    let (pool, jitter) = (build::<L>(PAGE, machine.cpus), Jitter::new(machine));
    simulate(machine, default_length(machine), |cpu| {
        if cpu + 16 < machine.cpus {
            work(100_000.0);
            return 0;
        }
        jitter.work(FREQUENT_HITS.between);
        hold::<L>(&pool, 1, || jitter.work(FREQUENT_HITS.holding))
    })
}

/// Every CPU hits probes, with one page of slots between them all.
pub(super) fn probes<L: Pool>(machine: Machine, probe: Probe, sleep: bool) -> Outcome {
    let (pool, jitter) = (build::<L>(PAGE, machine.cpus), Jitter::new(machine));
    let length = Length {
        warm_up: 4,
        operations: 4_096,
    };
    simulate(machine, length, |_| {
        jitter.work(probe.between);
        let slot = match sleep {
            true => pool.get_or_sleep(),
            false => pool.get(),
        };
        jitter.work(probe.holding);
        pool.put(slot);
        1
    })
}

//! The freelist's benchmarks: which workloads run, and what they must show.

mod allocators;
mod c;
mod memory;
pub mod objpool;
pub mod one_head;
pub mod pool;
pub mod pools;
pub mod published;
mod tails;
mod workloads;

use std::alloc::System;

use kslots::platform::{Native, Platform};

use crate::harness::{FLOOR, Host, JUDGED_THREADS, OURS, OURS_IN_C, Suite, floor};
use allocators::Allocator;
use pool::Pool;
use pools::{Kslots, Objpool, Published, Queue, Visitor, visit_all, visit_rust_pools};
use tails::Tails;
use workloads::{IN_FLIGHT, Pattern, Workload};

const OBJECTS: usize = 1_000;
const LOCKED: &str = Kslots::<true>::NAME;
const MIMALLOC: &str = mimalloc::MiMalloc::NAME;

const GET_AND_PUT: &str = "get and put";
const UNSHARED: &str = "get and put, a list each";
const UNEVEN: &str = "get and put, uneven shares";
const HELD_4: &str = "4 held";
const HELD_64: &str = "64 held";
const ONE_EACH: &str = "one object a thread";
const ONE_EACH_ON_ONE_CPU: &str = "one object a thread, all first on one CPU";
const NEARLY_EMPTY: &str = "nearly empty";
const PUT_ELSEWHERE: &str = "put on another thread";
const IN_BATCHES: &str = "put on another thread, in batches";
const MISS: &str = "a repeated miss";
const WIDE: &str = "256-CPU layout";

/// The workloads that run at every thread count.
const SCALED: [(&str, Pattern); 7] = [
    (GET_AND_PUT, Pattern::GetAndPut),
    (HELD_4, Pattern::Hold4),
    (HELD_64, Pattern::Hold64),
    (PUT_ELSEWHERE, Pattern::PutElsewhere),
    (IN_BATCHES, Pattern::PutElsewhereInBatches),
    (NEARLY_EMPTY, Pattern::NearlyEmpty),
    (MISS, Pattern::Empty),
];

/// The workloads of one thread on a pool that is laid out for 256 CPUs.
const WIDE_LAYOUT: [(&str, Pattern); 3] = [
    (WIDE, Pattern::GetAndPut),
    ("256-CPU layout, 64 held", Pattern::Hold64),
    ("256-CPU layout, a repeated miss", Pattern::Empty),
];

/// The workloads that also run on a million objects, each with its thread count there.
const AT_A_MILLION: [(&str, Pattern, usize); 3] = [
    (PUT_ELSEWHERE, Pattern::PutElsewhere, 2),
    (NEARLY_EMPTY, Pattern::NearlyEmpty, 1),
    (MISS, Pattern::Empty, 1),
];

const SWINGS: [(&str, u64); 3] = [
    ("demand swings every get", 1),
    ("demand swings every 100 gets", 100),
    ("demand swings every 10,000 gets", 10_000),
];

const ALLOCATOR: &str = "a bound; an object's contents between uses; and use from a handler";

/// Each peer that is called from Rust, and the promises of ours that it gives up.
const PEERS: [(&str, &str); 11] = [
    (
        Queue::NAME,
        "locality; and it waits for a stalled caller, so a handler can spin for ever",
    ),
    (pools::Opool::NAME, "as `ArrayQueue`, on which it is built"),
    (
        pools::Linear::NAME,
        "locality; and a bound, since it allocates when it runs out",
    ),
    (
        pools::ObjectPool::NAME,
        "locality; and use from a handler, since it takes a lock",
    ),
    (
        pools::Slab::NAME,
        "a bound; and use from a handler, since it allocates",
    ),
    (
        pools::MutexVec::NAME,
        "locality; and use from a handler, since it takes a lock",
    ),
    (pools::OneHead::NAME, "locality: every call writes one head"),
    (
        Published::NAME,
        "a true empty; and a cost that does not grow with the capacity",
    ),
    (
        Objpool::NAME,
        "a true empty; callers that share a CPU; and memory, since each CPU has room for every object",
    ),
    (MIMALLOC, ALLOCATOR),
    (System::NAME, ALLOCATOR),
];

/// Every case and requirement.
pub fn suite(host: &Host) -> Suite {
    let mut suite = Suite::new("freelist", "a get and its put, or for a get that fails");
    PEERS
        .iter()
        .for_each(|(name, gives_up)| suite.peer(name, gives_up));
    visit_all(&mut Tails(&mut suite));
    add_comparisons(&mut suite, host);
    add_own_cases(&mut suite, host);
    add_requirements(&mut suite);
    suite
}

/// Adds one workload for each pool that it visits.
struct Cases<'a>(&'a mut Suite, &'a str, Workload);

impl Visitor for Cases<'_> {
    fn visit<P: Pool>(&mut self) {
        let Self(ref mut suite, name, load) = *self;
        if load.suits::<P>() {
            suite.case(name, load.threads, P::NAME, move || load.runner::<P>());
        }
    }
}

impl Visitor for Vec<&'static str> {
    fn visit<P: Pool>(&mut self) {
        self.push(P::NAME);
    }
}

/// With objects enough, laid out for this host.
fn plenty(pattern: Pattern, threads: usize) -> Workload {
    Workload {
        pattern,
        threads,
        // So that a CPU's share is the same on a large host as on a small one.
        capacity: OBJECTS.max(OBJECTS / 2 * Native::cpus().max(threads)),
        cpus: Native::cpus(),
    }
}

fn sized(pattern: Pattern, threads: usize, capacity: usize) -> Workload {
    Workload {
        capacity,
        ..plenty(pattern, threads)
    }
}

/// The workloads that every peer runs.
fn add_comparisons(suite: &mut Suite, host: &Host) {
    let mut loads = Vec::new();
    for (name, pattern) in SCALED {
        let in_pairs = matches!(
            pattern,
            Pattern::PutElsewhere | Pattern::PutElsewhereInBatches
        );
        let counts = host
            .threads
            .iter()
            .filter(|&threads| !in_pairs || threads % 2 == 0);
        loads.extend(counts.map(|&threads| (name, plenty(pattern, threads))));
    }
    for &threads in host.threads.iter().filter(|&&threads| threads > 1) {
        loads.push((ONE_EACH, sized(Pattern::GetAndPut, threads, threads)));
        loads.push((
            ONE_EACH_ON_ONE_CPU,
            sized(Pattern::StartOnOneCpu, threads, threads),
        ));
    }
    for (name, pattern) in WIDE_LAYOUT {
        loads.push((
            name,
            Workload {
                cpus: 256,
                ..sized(pattern, 1, OBJECTS)
            },
        ));
    }

    let in_c = c::contenders(suite);
    for (name, load) in loads {
        visit_all(&mut Cases(suite, name, load));
        // Our header lays itself out for the host. The peers in C have no layout.
        let fits = |pool: &&c::Contender| pool.name != OURS_IN_C || load.cpus == Native::cpus();
        in_c.iter()
            .filter(fits)
            .for_each(|pool| pool.add_case(suite, name, load));
    }
    in_c[1..].iter().for_each(|peer| peer.add_tails(suite));
}

/// The workloads that set the list against itself, or against the floor.
fn add_own_cases(suite: &mut Suite, host: &Host) {
    for (name, pattern, threads) in AT_A_MILLION {
        if host.threads.contains(&threads) {
            let load = sized(pattern, threads, 1_000_000);
            Cases(suite, &at_a_million(name), load).visit::<Kslots>();
        }
    }
    for &threads in &host.threads {
        suite.case(GET_AND_PUT, threads, FLOOR, move || floor(threads));
    }
    if !host.threads.contains(&2) {
        return;
    }
    for (name, gets) in SWINGS {
        let mut cases = Cases(suite, name, sized(Pattern::Swing(gets), 2, 1));
        cases.visit::<Kslots>();
        cases.visit::<Kslots<true>>();
        cases.visit::<Published>();
        cases.visit::<Objpool>();
    }
    // Tells a miss in scaling that is the host's doing from one that comes of sharing.
    let load = plenty(Pattern::GetAndPut, 2);
    suite.case(UNSHARED, 2, OURS, move || load.unshared::<Kslots>());
    let load = sized(Pattern::GetAndPut, 2, Native::cpus() * IN_FLIGHT + 1);
    Cases(suite, UNEVEN, load).visit::<Kslots>();
}

fn at_a_million(workload: &str) -> String {
    format!("{workload}, 1M objects")
}

fn add_requirements(suite: &mut Suite) {
    for threads in JUDGED_THREADS {
        let text = "Get and put: 0.9× DPDK's speed, and 1.5× mimalloc's";
        suite.require_speed(text, (GET_AND_PUT, threads, OURS), &[c::DPDK], 0.9);
        suite.require_speed(text, (GET_AND_PUT, threads, OURS), &[MIMALLOC], 1.5);
    }
    for ours in [OURS, LOCKED] {
        let text = "Get and put, 1 thread: within 1.2× of the floor";
        suite.require_time(text, (GET_AND_PUT, 1, ours), (GET_AND_PUT, 1, FLOOR), 1.2);
        let text = "Get and put, 2 threads: 95% of the floor's scaling, and 3× ArrayQueue's speed";
        suite.require_scaling(text, GET_AND_PUT, ours);
        suite.require_speed(text, (GET_AND_PUT, 2, ours), &[Queue::NAME], 3.0);
    }
    let peers = [&PEERS.map(|(name, _)| name)[..], &c::PEERS].concat();
    for (workload, threads) in [(HELD_4, 1), (HELD_4, 2), (WIDE, 1)] {
        let text = "4 held, and laid out for 256 CPUs: at most 10% behind the fastest peer";
        suite.require_speed(text, (workload, threads, OURS), &peers, 0.91);
    }
    for threads in JUDGED_THREADS {
        let text = "64 held: 0.8× mimalloc's speed";
        suite.require_speed(text, (HELD_64, threads, OURS), &[MIMALLOC], 0.8);
    }
    for workload in [ONE_EACH, ONE_EACH_ON_ONE_CPU, NEARLY_EMPTY] {
        let text = "One object a thread, 2 threads: within 1.2× of our time with plenty, and on \
                    the locked path 1.5× the speed of the published array and objpool";
        suite.require_time(text, (workload, 2, OURS), (GET_AND_PUT, 2, OURS), 1.2);
        for peer in [Published::NAME, Objpool::NAME] {
            suite.require_speed(text, (workload, 2, LOCKED), &[peer], 1.5);
        }
    }
    let mut rust_pools = Vec::new();
    visit_rust_pools(&mut rust_pools);
    for (workload, least) in [(PUT_ELSEWHERE, 1.2), (IN_BATCHES, 3.0)] {
        let text =
            "Put on another thread: 1.2× the fastest Rust pool's speed, and 3× in batches of 32";
        suite.require_speed(text, (workload, 2, OURS), &rust_pools, least);
    }
    for (workload, _) in SWINGS {
        let text =
            "Demand that swings between two CPUs: reserved words cost at most 1.2× the locked path";
        suite.require_time(text, (workload, 2, OURS), (workload, 2, LOCKED), 1.2);
    }
    for (workload, _, threads) in AT_A_MILLION {
        let text = "1M objects: within 2× of the time with 500 a CPU";
        let large = (&*at_a_million(workload), threads, OURS);
        suite.require_time(text, large, (workload, threads, OURS), 2.0);
    }
    for threads in JUDGED_THREADS {
        let text = "The C, get and put: within 1.1× of the locked path";
        let [in_c, locked] = [OURS_IN_C, LOCKED].map(|ours| (GET_AND_PUT, threads, ours));
        suite.require_time(text, in_c, locked, 1.1);
    }
    suite.require_c_level_with(
        "The C, every other workload: within 1.1× of the locked path",
        LOCKED,
    );
    memory::require(suite);
}

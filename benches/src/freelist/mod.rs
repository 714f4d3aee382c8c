//! The freelist's benchmarks: which workloads run, and what they must show.

mod c;
mod memory;
pub mod one_head;
pub mod pools;
pub mod published;
mod tails;
mod workloads;

use kslots::platform::{Native, Platform};

use crate::harness::{Goal, Host, OURS, Suite, floor};
use pools::{Kslots, Pool, Queue, Visitor, visit_peers};
use tails::Tails;
use workloads::{IN_FLIGHT, Pattern, Workload};

const OBJECTS: usize = 1_000;
const FLOOR: &str = "floor";

const GET_AND_PUT: &str = "get and put";
const UNSHARED: &str = "get and put, a list each";
const UNEVEN: &str = "get and put, uneven shares";
const HELD_4: &str = "4 held";
const HELD_64: &str = "64 held";
const WIDE: &str = "256-CPU layout";
const WIDE_HELD_64: &str = "256-CPU layout, 64 held";
const WIDE_EMPTY: &str = "256-CPU layout, empty";
const PUT_ELSEWHERE: &str = "put on another thread";
const NEARLY_EMPTY: &str = "nearly empty";
const EMPTY: &str = "empty";

/// The workloads that run at every thread count.
const SCALED: [(&str, Pattern); 6] = [
    (GET_AND_PUT, Pattern::GetAndPut),
    (HELD_4, Pattern::Hold4),
    (HELD_64, Pattern::Hold64),
    (PUT_ELSEWHERE, Pattern::PutElsewhere),
    (NEARLY_EMPTY, Pattern::NearlyEmpty),
    (EMPTY, Pattern::Empty),
];

/// Each peer in Rust, and the promises of ours that it gives up.
const PEERS: [(&str, &str); 8] = [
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
        pools::Locked::NAME,
        "locality; and use from a handler, since it takes a lock",
    ),
    (pools::OneHead::NAME, "locality: every call writes one head"),
    (
        pools::Published::NAME,
        "a true empty; and a cost that does not grow with the capacity",
    ),
];

/// The workloads that also run on a million objects, each with its thread count there.
const AT_A_MILLION: [(&str, Pattern, usize); 3] = [
    (PUT_ELSEWHERE, Pattern::PutElsewhere, 2),
    (NEARLY_EMPTY, Pattern::NearlyEmpty, 1),
    (EMPTY, Pattern::Empty, 1),
];

/// Every case and target.
pub fn suite(host: &Host) -> Suite {
    let mut suite = Suite::new("freelist", "a get and its put, or for a get that fails");
    add_cases(&mut suite, host);
    PEERS
        .iter()
        .for_each(|(name, gives_up)| suite.peer(name, gives_up));
    Tails(&mut suite).visit::<Kslots>();
    visit_peers(&mut Tails(&mut suite));
    add_speed_targets(&mut suite, host);
    add_c(&mut suite, host);
    memory::add_targets(&mut suite);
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

fn native(pattern: Pattern, threads: usize) -> Workload {
    Workload {
        pattern,
        threads,
        // So that a CPU's share is the same on a large host as on a small one.
        capacity: OBJECTS.max(OBJECTS / 2 * Native::cpus().max(threads)),
        cpus: Native::cpus(),
    }
}

fn scaled(host: &Host) -> impl Iterator<Item = (&'static str, Workload)> {
    let loads = SCALED.into_iter().flat_map(|(name, pattern)| {
        host.threads
            .iter()
            .map(move |&threads| (name, native(pattern, threads)))
    });
    loads.filter(|(_, load)| load.pattern != Pattern::PutElsewhere || load.threads % 2 == 0)
}

fn add_c(suite: &mut Suite, host: &Host) {
    let contenders = c::contenders(suite);
    for (name, load) in scaled(host) {
        contenders
            .iter()
            .for_each(|pool| pool.add_case(suite, name, load));
    }
    contenders[1..]
        .iter()
        .for_each(|peer| peer.add_tails(suite));
    for (name, pattern) in SCALED {
        suite.c_target(
            name,
            if pattern == Pattern::PutElsewhere {
                2
            } else {
                1
            },
        );
    }
}

fn add_cases(suite: &mut Suite, host: &Host) {
    let mut add = |name, load| {
        let mut cases = Cases(suite, name, load);
        cases.visit::<Kslots>();
        visit_peers(&mut cases);
    };
    scaled(host).for_each(|(name, load)| add(name, load));
    for (name, pattern) in [
        (WIDE, Pattern::GetAndPut),
        (WIDE_HELD_64, Pattern::Hold64),
        (WIDE_EMPTY, Pattern::Empty),
    ] {
        add(
            name,
            Workload {
                cpus: 256,
                capacity: OBJECTS,
                ..native(pattern, 1)
            },
        );
    }
    for (name, pattern, threads) in AT_A_MILLION {
        if host.threads.contains(&threads) {
            let load = Workload {
                capacity: 1_000_000,
                ..native(pattern, threads)
            };
            Cases(suite, &at_a_million(name), load).visit::<Kslots>();
        }
    }
    if host.threads.contains(&2) {
        let load = native(Pattern::GetAndPut, 2);
        suite.case(UNSHARED, 2, OURS, move || load.unshared::<Kslots>());
        // Only CPU 0 has the larger stride, and the others take a longer way to find theirs.
        let load = Workload {
            capacity: Native::cpus() * IN_FLIGHT + 1,
            ..load
        };
        Cases(suite, UNEVEN, load).visit::<Kslots>();
    }
    for &threads in &host.threads {
        suite.case(GET_AND_PUT, threads, FLOOR, move || floor(threads));
    }
}

fn at_a_million(workload: &str) -> String {
    format!("{workload}, 1M objects")
}

impl Visitor for Vec<&'static str> {
    fn visit<P: Pool>(&mut self) {
        self.push(P::NAME);
    }
}

fn against_fastest_peer(suite: &mut Suite, workload: &'static str, threads: usize, goal: Goal) {
    let mut peers = Vec::new();
    visit_peers(&mut peers);
    let name = format!("{workload}, {threads}T: speed over the fastest peer's");
    suite.target(name, goal, move |run| {
        run.speedup(workload, threads, &peers)
    });
}

fn add_speed_targets(suite: &mut Suite, host: &Host) {
    let name = format!("{GET_AND_PUT}, 1T: time over the floor's");
    suite.target(name, Goal::AtMost(1.2), |run| {
        run.speedup(GET_AND_PUT, 1, &[FLOOR]).map(f64::recip)
    });
    against_fastest_peer(suite, GET_AND_PUT, 1, Goal::AtLeast(1.6));
    let name = format!("{GET_AND_PUT}, 2T: share of the floor's scaling");
    suite.target(name, Goal::AtLeast(0.95), |run| {
        run.scaling(GET_AND_PUT, 2, FLOOR)
    });
    // Tells a miss of that target that is the host's doing from one that comes of sharing.
    let name = format!("{GET_AND_PUT}, 2T: speed over that with a list each");
    suite.target(name, Goal::Report, |run| {
        Some(run.ns(UNSHARED, 2, OURS)? / run.ns(GET_AND_PUT, 2, OURS)?)
    });
    let name = format!("{GET_AND_PUT}, 2T: speed over ArrayQueue's");
    suite.target(name, Goal::AtLeast(3.0), |run| {
        run.speedup(GET_AND_PUT, 2, &[Queue::NAME])
    });

    // At most 10% more time, to the table's two decimals.
    let level = Goal::AtLeast(0.91);
    for (workload, threads) in [
        (HELD_4, 1),
        (HELD_4, 2),
        (HELD_64, 1),
        (HELD_64, 2),
        (WIDE, 1),
    ] {
        against_fastest_peer(suite, workload, threads, level);
    }
    let name = format!("{PUT_ELSEWHERE}, 2T: speed over ArrayQueue's");
    suite.target(name, level, |run| {
        run.speedup(PUT_ELSEWHERE, 2, &[Queue::NAME])
    });
    for (workload, pattern, threads) in AT_A_MILLION {
        let few = native(pattern, threads).capacity;
        let name = format!("{workload}, {threads}T: time at 1M objects over that at {few}");
        suite.target(name, Goal::AtMost(2.0), move |run| {
            let large = run.ns(&at_a_million(workload), threads, OURS)?;
            Some(large / run.ns(workload, threads, OURS)?)
        });
    }

    for workload in [PUT_ELSEWHERE, NEARLY_EMPTY, EMPTY] {
        for &threads in &host.threads {
            if workload != PUT_ELSEWHERE || threads % 2 == 0 {
                against_fastest_peer(suite, workload, threads, Goal::Report);
            }
        }
    }
    for workload in [WIDE_HELD_64, WIDE_EMPTY] {
        against_fastest_peer(suite, workload, 1, Goal::Report);
    }
}

//! The freelist's benchmarks: which workloads run, and what they must show.

mod memory;
pub mod one_head;
pub mod pools;
pub mod published;
mod workloads;

use kslots::platform::{Native, Platform};

use crate::harness::{Goal, Host, OURS, Suite, floor};
use pools::{Kslots, Pool, Queue, Visitor, visit_peers};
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
    add_speed_targets(&mut suite, host);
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

fn add_cases(suite: &mut Suite, host: &Host) {
    let native = |pattern, threads: usize| Workload {
        pattern,
        threads,
        capacity: OBJECTS.max(threads * IN_FLIGHT),
        cpus: Native::cpus(),
    };
    let mut add = |name, load| {
        let mut cases = Cases(suite, name, load);
        cases.visit::<Kslots>();
        visit_peers(&mut cases);
    };
    for (name, pattern) in [
        (GET_AND_PUT, Pattern::GetAndPut),
        (HELD_4, Pattern::Hold4),
        (HELD_64, Pattern::Hold64),
        (PUT_ELSEWHERE, Pattern::PutElsewhere),
        (NEARLY_EMPTY, Pattern::NearlyEmpty),
        (EMPTY, Pattern::Empty),
    ] {
        for &threads in &host.threads {
            if pattern != Pattern::PutElsewhere || threads % 2 == 0 {
                add(name, native(pattern, threads));
            }
        }
    }
    for (name, pattern) in [
        (WIDE, Pattern::GetAndPut),
        (WIDE_HELD_64, Pattern::Hold64),
        (WIDE_EMPTY, Pattern::Empty),
    ] {
        add(
            name,
            Workload {
                cpus: 256,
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
    for (workload, _, threads) in AT_A_MILLION {
        let name = format!("{workload}, {threads}T: time at 1M objects over that at 1,000");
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

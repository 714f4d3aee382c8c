//! The recorder's benchmarks: which workloads run, and what they must show.

mod c;
pub mod locked;
pub mod rings;
mod tails;
mod workloads;

use crate::harness::{Goal, Host, OURS, Suite, cpu_count, floor};
use c::{CkEach, CkShared, Header, InC, Kind};
use rings::{Kslots, Locked, Queue, Ring, Rtrb};
use workloads::{Phase, Workload};

/// 128 KiB of our slots, which is past the first-level cache and within the second.
const BATCH: usize = 4096;
/// 8 MiB of them.
const LARGE_BATCH: usize = 1 << 18;
const FLOOR: &str = "floor";

// Each is a name for the fill and one for the drain.
const OWN_CPU: [&str; 2] = ["fill", "drain"];
const ELSEWHERE: [&str; 2] = ["fill, read on another CPU", "drain on another CPU"];
const LARGE: [&str; 2] = ["fill, large buffer", "drain, large buffer"];
const FILL: &str = OWN_CPU[0];

/// Every case and target.
pub fn suite(host: &Host) -> Suite {
    let mut suite = Suite::new("recorder", "a record that is delivered");
    for &threads in &host.threads {
        add_cases(&mut suite, OWN_CPU, threads, BATCH, false);
        suite.case(FILL, threads, FLOOR, move || floor(threads));
    }
    add_cases(&mut suite, LARGE, 1, LARGE_BATCH, false);
    if host.threads.contains(&2) {
        add_cases(&mut suite, ELSEWHERE, 1, BATCH, true);
    }
    add_targets(&mut suite);
    add_peers_and_tails(&mut suite);
    suite
}

fn add_peers_and_tails(suite: &mut Suite) {
    const ONE_WRITER: &str = "a second writer, nested or not; and counts of losses";
    const WAITS: &str =
        "locality; and it waits for a stalled writer, so a handler can spin for ever";
    fn add<R: Ring>(suite: &mut Suite, gives_up: &str) {
        suite.peer(R::NAME, gives_up);
        tails::add::<R>(suite);
    }
    fn add_c<K: Kind>(suite: &mut Suite, gives_up: &str) {
        match K::calls() {
            Some(_) => add::<InC<K>>(suite, gives_up),
            None => crate::c::skip(suite, K::NAME, "libck-dev"),
        }
    }
    tails::add::<Kslots>(suite);
    add::<Rtrb>(suite, ONE_WRITER);
    add::<Queue>(suite, WAITS);
    add::<Locked>(suite, "locality; and a nested write deadlocks");
    add_c::<CkEach>(suite, ONE_WRITER);
    add_c::<CkShared>(suite, WAITS);
}

fn add_cases(suite: &mut Suite, names: [&str; 2], writers: usize, batch: usize, elsewhere: bool) {
    fn add<R: Ring>(suite: &mut Suite, name: &str, load: Workload) {
        suite.case(name, load.threads(), R::NAME, move || load.runner::<R>());
    }
    fn add_c<K: Kind>(suite: &mut Suite, name: &str, load: Workload) {
        // On one CPU, two of the header's readers would take no turns.
        if K::calls().is_some() && load.writers <= cpu_count() {
            add::<InC<K>>(suite, name, load);
        }
    }
    for (name, timed) in names.into_iter().zip([Phase::Fill, Phase::Drain]) {
        let load = Workload {
            timed,
            writers,
            batch,
            elsewhere,
        };
        if timed == Phase::Drain && writers > 1 {
            continue;
        }
        add::<Kslots>(suite, name, load);
        add_c::<Header>(suite, name, load);
        add::<Rtrb>(suite, name, load);
        add_c::<CkEach>(suite, name, load);
        if names == OWN_CPU {
            add_c::<CkShared>(suite, name, load);
            add::<Queue>(suite, name, load);
            add::<Locked>(suite, name, load);
        }
        if names == OWN_CPU && writers == 1 {
            add::<Kslots<true>>(suite, name, load);
        }
    }
}

fn add_targets(suite: &mut Suite) {
    for (mode, contender) in [("", OURS), (", overwriting", Kslots::<true>::NAME)] {
        let name = format!("{FILL}{mode}, 1T: time over the floor's");
        suite.target(name, Goal::AtMost(1.5), move |run| {
            Some(run.ns(FILL, 1, contender)? / run.ns(FILL, 1, FLOOR)?)
        });
    }
    let name = format!("{FILL}, 2T: share of the floor's scaling");
    suite.target(name, Goal::AtLeast(0.95), |run| run.scaling(FILL, 2, FLOOR));
    for (threads, peer, goal) in [
        (2, Queue::NAME, Goal::AtLeast(3.0)),
        (2, Locked::NAME, Goal::AtLeast(8.0)),
        (1, Rtrb::NAME, Goal::Report),
    ] {
        let name = format!("{FILL}, {threads}T: speed over {peer}'s");
        suite.target(name, goal, move |run| run.speedup(FILL, threads, &[peer]));
    }
    let name = format!("{FILL}, 2T: the floor's speed over {}'s", Queue::NAME);
    suite.target(name, Goal::Report, |run| {
        Some(run.ns(FILL, 2, Queue::NAME)? / run.ns(FILL, 2, FLOOR)?)
    });
    let name = format!("{FILL}, 2T: time over the floor's");
    suite.target(name, Goal::Report, |run| {
        Some(run.ns(FILL, 2, OURS)? / run.ns(FILL, 2, FLOOR)?)
    });
    for ([fill, drain], threads) in [(OWN_CPU, 1), (LARGE, 1), (ELSEWHERE, 2)] {
        let name = format!("{drain}: speed over that of one writer's fill");
        suite.target(name, Goal::AtLeast(1.0), move |run| {
            Some(run.ns(fill, threads, OURS)? / run.ns(drain, threads, OURS)?)
        });
    }
    for workload in [OWN_CPU, LARGE].concat() {
        suite.c_target(workload, 1);
    }
}

//! The recorder's benchmarks: which workloads run, and what they must show.

mod c;
mod crowd;
mod lengths;
pub mod locked;
pub mod rings;
mod tails;
mod workloads;

use crate::harness::{FLOOR, Host, OURS, OURS_IN_C, Suite, cpu_count, floor};
use c::{CkEach, CkShared, Header, InC, Kind, Unlocked};
use rings::{Kslots, Locked, Queue, Ring, Rtrb};
use workloads::{Phase, Workload};

/// 96 KiB of our records, which is past the first-level cache and within the second.
const BATCH: usize = 4096;
/// 6 MiB of them.
const LARGE_BATCH: usize = 1 << 18;

// Each is a name for the fill and one for the drain.
const OWN_CPU: [&str; 2] = ["fill", "drain"];
const ELSEWHERE: [&str; 2] = ["fill, read on another CPU", "drain on another CPU"];
const LARGE: [&str; 2] = ["fill, large buffer", "drain, large buffer"];
const FILL: &str = OWN_CPU[0];

/// Every case and requirement.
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
    add_requirements(&mut suite);
    lengths::add(&mut suite);
    crowd::add(&mut suite);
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
        add::<Kslots<false, true>>(suite, name, load);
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
            add_c::<Unlocked>(suite, name, load);
        }
    }
}

fn add_requirements(suite: &mut Suite) {
    const OVERWRITING: &str = Kslots::<true>::NAME;
    const LOCKED: &str = Kslots::<false, true>::NAME;
    for threads in [1, 2] {
        let text = "A write: 0.75× the speed of an rtrb for each thread";
        suite.require_speed(text, (FILL, threads, OURS), &[Rtrb::NAME], 0.75);
    }
    for ours in [LOCKED, OURS_IN_C] {
        let text = "A write with no rseq, and the C's: within 1.3× of the floor";
        suite.require_time(text, (FILL, 1, ours), (FILL, 1, FLOOR), 1.3);
    }
    for ours in [OURS, OVERWRITING] {
        let text = "A write, 1 thread: within 1.5× of the floor";
        suite.require_time(text, (FILL, 1, ours), (FILL, 1, FLOOR), 1.5);
    }
    let text =
        "2 threads: 95% of the floor's scaling, 3× ArrayQueue's speed, and 8× a locked ring's";
    suite.require_scaling(text, FILL, OURS);
    suite.require_speed(text, (FILL, 2, OURS), &[Queue::NAME], 3.0);
    suite.require_speed(text, (FILL, 2, OURS), &[Locked::NAME], 8.0);
    for ([fill, drain], threads, ours) in [
        (OWN_CPU, 1, OURS),
        (OWN_CPU, 1, OVERWRITING),
        (LARGE, 1, OURS),
        (ELSEWHERE, 2, OURS),
    ] {
        let text = "Draining: faster than one writer fills";
        suite.require_time(text, (drain, threads, ours), (fill, threads, ours), 1.0);
    }
    suite.require_c_level_with("The C: within 1.1× of the Rust with no rseq", LOCKED);
}

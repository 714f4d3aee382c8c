//! The C under real threads and nested signals.

use kslots::platform::{Native, Platform};

use super::pool::{KINDS, Kind, Pool};
use crate::signals::{EXACT_FIT, storm_with};
use crate::threads::race_adds_with_gets;

/// Returns the misses.
fn storm_a_list(calls: &[&str], kind: Kind, cpus: usize, capacity: usize) -> u64 {
    let pool = Pool::new(kind, cpus as u32, capacity as u32);
    let (uses, misses) = storm_with(calls, |_| pool.lease());
    assert_eq!(pool.counts(), (capacity, misses));
    pool.assert_whole();
    let all = Vec::from_iter((0..capacity).map(|_| pool.lease().unwrap()));
    assert_eq!(all.iter().map(|object| object.uses()).sum::<u64>(), uses);
    misses
}

#[test]
fn n_objects_serve_n_holders_in_threads_and_nested_handlers() {
    for kind in KINDS {
        assert_eq!(
            storm_a_list(&["get", "put"], kind, Native::cpus(), EXACT_FIT),
            0
        );
    }
}

/// As in BPF's freelist and Linux's objpool.
#[test]
fn with_one_possible_cpu_a_put_nested_in_a_put_finishes_and_loses_nothing() {
    for kind in KINDS {
        assert_eq!(storm_a_list(&["get", "put"], kind, 1, EXACT_FIT), 0);
    }
}

#[test]
fn nested_handlers_on_a_list_that_runs_empty_lose_nothing_and_count_each_miss() {
    assert!(storm_a_list(&["get"], Kind::Inline, 1, 11) > 0);
    assert!(storm_a_list(&["get"], Kind::CallerOwned, 3, 5) > 0);
}

#[test]
fn adds_that_race_with_adds_and_gets_fill_the_list_exactly() {
    race_adds_with_gets(
        |capacity| Pool::empty(3, capacity as u32),
        |pool, id| pool.add(id as u32).is_ok(),
        |pool| pool.lease().is_some(),
        |pool| {
            let all = pool.drain();
            let ids = all.iter().map(|object| object.id() as usize).collect();
            pool.put_all(all);
            ids
        },
    );
}

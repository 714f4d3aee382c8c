//! Real threads whose nested signal handlers use the list. The storm also fails on an allocation.

use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::StaticFreelist;
use kslots::freelist::Builder;
use kslots::platform::{Native, Platform};
use kslots_support::custody::Custody;
use kslots_support::signals::{Context, NESTING, storm};

use crate::drain;

const THREADS: usize = 3;
const HELD: usize = 4;
/// Just enough for every thread and every handler at once.
pub const EXACT_FIT: usize = THREADS * (NESTING + 1) * HELD;

#[derive(Default)]
struct Totals {
    uses: AtomicU64,
    misses: AtomicU64,
}

/// Has every context hold a few objects, over and over. Returns the gets that worked and failed.
pub fn storm_with<L: Deref<Target = Custody>>(
    kinds: &[&str],
    get: impl Fn(&Context) -> Option<L> + Sync,
) -> (u64, u64) {
    let totals = Totals::default();
    storm(THREADS, kinds, |context| {
        let mut held = [(); HELD].map(|()| {
            let lease = context.call("get", || get(context));
            lease.inspect(|object| object.enter())
        });
        let got = held.iter().flatten().count() as u64;
        totals.uses.fetch_add(got, Relaxed);
        totals.misses.fetch_add(HELD as u64 - got, Relaxed);
        held.rotate_left(context.round() % HELD);
        for lease in held.into_iter().flatten() {
            lease.leave();
            context.call("put", || drop(lease));
        }
    });
    (totals.uses.into_inner(), totals.misses.into_inner())
}

/// Returns the misses.
fn storm_a_list(kinds: &[&str], cpus: usize, capacity: usize) -> u64 {
    let list = Builder::new()
        .cpus(cpus)
        .build_from_fn(capacity, |_| Custody::default())
        .unwrap();
    let (uses, misses) = storm_with(kinds, |_| list.try_get());
    assert_eq!((list.free_estimate(), list.misses()), (capacity, misses));
    let all = drain(&list);
    assert_eq!(
        (all.len(), all.iter().map(|object| object.uses()).sum()),
        (capacity, uses)
    );
    misses
}

pub fn storm_an_exact_fit(cpus: usize) {
    assert_eq!(
        storm_a_list(&["get", "put"], cpus, EXACT_FIT),
        0,
        "a get failed while an object was free"
    );
}

#[test]
fn n_objects_serve_n_holders_in_threads_and_nested_handlers() {
    storm_an_exact_fit(Native::cpus());
}

#[test]
fn nested_handlers_finish_on_a_list_laid_out_for_one_cpu() {
    storm_an_exact_fit(1);
}

#[test]
fn nested_handlers_on_a_list_that_runs_empty_lose_nothing_and_count_each_miss() {
    // A deep handler seldom gets anything to put back, so only its gets have a quota.
    assert!(storm_a_list(&["get"], 1, 11) > 0);
    assert!(storm_a_list(&["get"], 3, 5) > 0);
}

#[test]
fn a_static_list_serves_nested_handlers_with_any_cpu_number() {
    static LIST: StaticFreelist<Custody, 3, { EXACT_FIT / 3 }> = StaticFreelist::empty();
    while LIST.try_add(Custody::default()).is_ok() {}
    let (uses, misses) = storm_with(&["get", "put"], |context| {
        LIST.try_get_on(context.round() % 5)
    });
    assert_eq!((misses, LIST.free_estimate()), (0, EXACT_FIT));
    let all = [(); EXACT_FIT].map(|()| LIST.try_get_on(0).unwrap());
    assert_eq!(all.iter().map(|object| object.uses()).sum::<u64>(), uses);
}

//! The contenders do the work that they are timed for.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::function_table::FunctionTable;
use kslots_bench::function_table::dedicated::{Hook, Link};
use kslots_bench::harness::{Host, Run};

#[test]
fn the_dedicated_hook_runs_both_handlers_around_the_function() {
    static SUM: AtomicU64 = AtomicU64::new(0);
    let link = Link::new(
        |hit| _ = SUM.fetch_add(hit.0 as u64, Relaxed),
        Some(|_, result| _ = SUM.fetch_add(100 * result, Relaxed)),
    );
    let guards = FunctionTable::new().unwrap();
    let hook = Hook::new(guards.reader().unwrap(), &link);
    assert_eq!(hook.call(8, || SUM.load(Relaxed)), 8);
    assert_eq!(SUM.load(Relaxed), 808);
}

#[test]
fn every_contender_finds_its_functions_beside_writers() {
    let suite = kslots_bench::function_table::suite(&Host { threads: vec![1] });
    assert_eq!(suite.idle_tails(), [""; 0]);
}

#[test]
fn every_row_finds_its_cases() {
    let threads = vec![1, 2];
    let suite = kslots_bench::function_table::suite(&Host { threads });
    let mut run = Run::default();
    suite
        .cases()
        .iter()
        .for_each(|case| run.record(case.key(), 1.0));
    assert_eq!(suite.unmeasured(&run), [""; 0]);
}

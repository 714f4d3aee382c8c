//! Writing while guards are held, which only the Rust allows.

use std::sync::Arc;
use std::time::Duration;
use std::{mem, thread};

use kslots::function_table::{Builder, FunctionTable};
use kslots_support::without_hanging;

use crate::{ALLOCATIONS_LEFT, FailingAlloc};

/// A table whose function 8 has a clone of the value.
fn one_function() -> (FunctionTable<Arc<()>>, Arc<()>) {
    let (table, value) = (FunctionTable::new().unwrap(), Arc::new(()));
    table.insert(8, Arc::clone(&value)).unwrap();
    (table, value)
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn retired_values_stay_bounded_though_every_write_is_under_a_guard() {
    let (table, value) = one_function();
    let reader = table.reader().unwrap();
    without_hanging(|| {
        for _ in 0..5_000 {
            // One of each kind: registered, in its CPU's word, and counted.
            let _guards = [reader.pin(), table.pin_on(0), table.pin_on(0)];
            table.replace(8, Arc::clone(&value)).unwrap();
            assert!(Arc::strong_count(&value) <= 2 + 1024 + 2);
        }
    });
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_long_guard_keeps_what_is_retired_until_the_next_write_after_it() {
    let (table, value) = one_function();
    let guard = table.pin();
    without_hanging(|| (0..5_000).for_each(|_| table.replace(8, Arc::clone(&value)).unwrap()));
    assert_eq!(Arc::strong_count(&value), 2 + 5_000);
    drop(guard);
    table.replace(8, Arc::clone(&value)).unwrap();
    assert_eq!(Arc::strong_count(&value), 2);
}

#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_leaked_guard_stops_no_growth() {
    let table = FunctionTable::new().unwrap();
    mem::forget(table.pin());
    without_hanging(|| (1..=5_000).for_each(|at| _ = table.insert(at, 0).unwrap()));
    assert_eq!(table.len(), 5_000);
}

#[test]
fn a_guards_holder_may_write_while_another_thread_waits_for_it() {
    let (table, value) = one_function();
    without_hanging(|| {
        thread::scope(|scope| {
            let _guard = table.pin();
            table.remove(8).unwrap();
            let waiter = scope.spawn(|| table.synchronize());
            thread::sleep(Duration::from_millis(50));
            table.insert(16, Arc::new(())).unwrap();
            assert!(!waiter.is_finished() && Arc::strong_count(&value) == 2);
        });
    });
    assert_eq!(Arc::strong_count(&value), 1);
}

#[test]
#[cfg_attr(miri, ignore = "leaks")]
fn a_removal_with_no_memory_ends_under_its_callers_guard() {
    static VALUE: std::sync::OnceLock<Arc<u8>> = std::sync::OnceLock::new();
    let value = VALUE.get_or_init(|| Arc::new(7));
    let table = Builder::new().platform::<FailingAlloc>().build().unwrap();
    table.insert(8, Arc::clone(value)).unwrap();
    let guard = table.pin();
    ALLOCATIONS_LEFT.set(Some(0));
    without_hanging(|| table.remove(8).unwrap());
    ALLOCATIONS_LEFT.set(None);
    assert_eq!((guard.get(8), table.len()), (None, 0));
    assert_eq!(Arc::strong_count(value), 2);
}

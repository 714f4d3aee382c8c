//! Real threads and signals, against a writer that never rests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread;

use kslots::function_table::{Dispatcher, FunctionTable, Handlers, Reader};
use kslots_c::function_table::{self as c, Event};
use kslots_support::signals::storm;
use kslots_support::without_hanging;

use crate::{addresses, functions};

/// Repeats `write` on another thread, at least 20 times, while `read` runs; and `read` meanwhile.
fn read_while_writing(write: impl Fn() + Sync, read: impl Fn()) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let (stop, rounds) = (AtomicBool::new(false), AtomicU64::new(0));
    without_hanging(|| {
        thread::scope(|scope| {
            let _stop = StopOnDrop(&stop);
            let writer = scope.spawn(|| {
                while !stop.load(Relaxed) {
                    write();
                    rounds.fetch_add(1, Relaxed);
                }
            });
            while rounds.load(Relaxed) < 20 && !writer.is_finished() {
                read();
            }
        });
    });
}

/// wasmtime#12787 too: the storm fails on an allocation.
#[test]
fn nested_signals_never_miss_a_key_while_the_table_changes() {
    struct Poisoned(usize);
    impl Drop for Poisoned {
        fn drop(&mut self) {
            // SAFETY: it is a valid place. A plain write would be optimized away.
            unsafe { (&raw mut self.0).write_volatile(0) }
        }
    }
    struct OneThread<'a>(Reader<'a, Box<Poisoned>>);
    // SAFETY: the storm has one thread.
    unsafe impl Sync for OneThread<'_> {}

    let (table, churn) = (FunctionTable::new().unwrap(), addresses(&functions(0..300)));
    table.insert(8, Box::new(Poisoned(8))).unwrap();
    let reader = &OneThread(table.reader().unwrap());
    let write = || {
        table
            .insert_batch(churn.iter().map(|&at| (at, Box::new(Poisoned(at)))))
            .unwrap();
        table.replace(8, Box::new(Poisoned(8))).unwrap();
        table.remove_batch(&churn).unwrap();
        table.synchronize();
    };
    read_while_writing(write, || {
        storm(1, &["registered", "counted"], |context| {
            let (other, OneThread(reader)) = (churn[context.round() % churn.len()], reader);
            let check = |guard: kslots::function_table::Guard<'_, Box<Poisoned>>| {
                let steady = guard.get(8).unwrap();
                assert!(guard.get(other).is_none_or(|value| value.0 == other) && steady.0 == 8);
            };
            context.call("registered", || check(reader.pin()));
            context.call("counted", || check(table.pin()));
        });
    });
}

#[test]
fn the_c_never_misses_a_key_while_the_table_changes() {
    let (table, churn) = (c::Table::new(&c::NATIVE, 1).unwrap(), functions(0..300));
    table.put(&[(8, 8)], false).unwrap();
    let write = || {
        table.put(&churn, false).unwrap();
        table.put(&[(8, 8)], true).unwrap();
        table.remove(&addresses(&churn)).unwrap();
        table.synchronize();
    };
    read_while_writing(write, || {
        for &(address, value) in &churn {
            assert_eq!(table.get(None, 8), Some((0, 8)));
            assert!(
                table
                    .get(None, address)
                    .is_none_or(|found| found.1 == value)
            );
        }
    });
}

/// The calls that are under a link. None may be when it is dropped.
#[derive(Default)]
struct OpenCalls(AtomicU64, Arc<AtomicU64>);

impl OpenCalls {
    fn note(&self, by: i64) {
        self.0.fetch_add(by as u64, Relaxed);
    }
}

impl Drop for OpenCalls {
    fn drop(&mut self) {
        assert_eq!(self.0.load(Relaxed), 0);
        self.1.fetch_add(1, Relaxed);
    }
}

#[test]
fn calls_that_sleep_are_balanced_while_links_come_and_go() {
    let (rust, c) = (
        Dispatcher::<()>::new().unwrap(),
        c::Dispatcher::new(&c::NATIVE, 1).unwrap(),
    );
    let (made, dropped) = (AtomicU64::new(0), Arc::new(AtomicU64::new(0)));
    let open = || {
        made.fetch_add(1, Relaxed);
        OpenCalls(AtomicU64::new(0), Arc::clone(&dropped))
    };
    let nap = || {
        thread::sleep(std::time::Duration::from_micros(100));
        0
    };
    let write = || {
        let handlers = Handlers::new(open())
            .on_entry(|open, _| open.note(1))
            .on_exit(|open, _, _| open.note(-1));
        let _rust = rust.attach(handlers, &[(8, 0)]).unwrap();
        let open = open();
        let listener = move |event, _, _, _| {
            open.note(i64::from(event == Event::Entry) - i64::from(event == Event::Exit));
            0
        };
        let _c = c.attach(false, Box::new(listener), &[(8, 0)]).unwrap();
        nap();
    };
    let caller = rust.caller().unwrap();
    read_while_writing(write, || {
        _ = caller.call(8, &(), || c.call(None, 8, &mut { nap }))
    });
    assert_eq!((rust.reap(), c.reap()), (0, 0));
    assert_eq!(dropped.load(Relaxed), made.load(Relaxed));
}

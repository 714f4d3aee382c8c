//! Single lookups, writes and traced calls, from more threads than CPUs.

use std::hint::black_box;

use kslots::function_table::{Dispatcher, Handlers};

use super::lookups::{Load, PAPAYA, dashmap, ours, papaya, scc};
use super::{FUNCTIONS, targets};
use crate::harness::{Latencies, OURS, Suite, TailRun};

pub(super) const NO_WRITER: &str = "no writer";
pub(super) const LOOKUP: &[&str] = &["lookup"];
/// Where there are writers, each thread adds and removes a function after this many lookups.
const LOOKUPS: usize = 100;

/// Goes round the keys, each thread from its own place.
pub(super) fn turns(keys: &[usize], thread: usize) -> impl FnMut() -> usize {
    let mut turn = thread * 4_099;
    move || {
        turn += 1;
        keys[turn % keys.len()]
    }
}

/// `reader` makes a thread's lookup, which takes its own guard. The writes say if they succeeded.
fn run<G: Fn(usize) -> Option<u64>>(
    (tail_run, writes): (TailRun, bool),
    reader: impl Fn() -> G + Sync,
    insert: impl Fn(usize) -> bool + Sync,
    remove: impl Fn(usize) -> bool + Sync,
) -> Latencies {
    let (keys, insert, remove) = (Load::UNIFORM_HITS.keys(), &insert, &remove);
    tail_run.run(|thread| {
        // Below every address in the table.
        let own = 16 * (thread + 1);
        let (get, mut keys) = (reader(), turns(&keys, thread));
        move |watch| {
            for _ in 0..LOOKUPS {
                let key = keys();
                assert_eq!(watch.time(0, || get(key)), Some(1));
            }
            if writes {
                assert!(watch.time(1, || insert(own)) && watch.time(2, || remove(own)));
            }
        }
    })
}

pub(super) fn add(suite: &mut Suite) {
    let with_writes: &[&str] = &["lookup", "insert", "remove"];
    for (workload, calls, writes) in [(NO_WRITER, LOOKUP, false), ("2% writes", with_writes, true)]
    {
        suite.tail(workload, calls, OURS, move |tail_run| {
            let table = ours();
            let reader = || {
                let reader = table.reader().unwrap();
                move |key| reader.pin().get(key)
            };
            let insert = |key| table.insert(key, 1).is_ok();
            run((tail_run, writes), reader, insert, |key| {
                table.remove(key).is_ok()
            })
        });
        suite.tail(workload, calls, PAPAYA, move |tail_run| {
            let map = papaya();
            let reader = || |key| map.pin().get(&key).copied();
            let insert = |key| map.pin().insert(key, 1).is_none();
            run((tail_run, writes), reader, insert, |key| {
                map.pin().remove(&key).is_some()
            })
        });
        suite.tail(workload, calls, "dashmap", move |tail_run| {
            let map = dashmap();
            let reader = || |key| map.get(&key).map(|value| *value);
            let insert = |key| map.insert(key, 1).is_none();
            run((tail_run, writes), reader, insert, |key| {
                map.remove(&key).is_some()
            })
        });
        suite.tail(workload, calls, "scc", move |tail_run| {
            let map = scc();
            let reader = || |key| map.peek_with(&key, |_, value| *value);
            let insert = |key| map.insert_sync(key, 1).is_ok();
            run((tail_run, writes), reader, insert, |key| {
                map.remove_sync(&key)
            })
        });
    }
    suite.tail("entry and exit", &["traced call"], OURS, traced_calls);
}

fn traced_calls(tail_run: TailRun) -> Latencies {
    let (dispatcher, keys) = (Dispatcher::<()>::new().unwrap(), Load::UNIFORM_HITS.keys());
    let handlers = Handlers::new(())
        .on_entry(|(), _| ())
        .on_exit(|(), _, _| ());
    let _link = dispatcher.attach(handlers, &targets(FUNCTIONS)).unwrap();
    tail_run.run(|thread| {
        let (caller, mut keys) = (dispatcher.caller().unwrap(), turns(&keys, thread));
        move |watch| {
            let key = keys();
            watch.time(0, || caller.call(key, &(), || black_box(0)));
        }
    })
}

//! Real threads that pass objects to each other, and add while others get.

use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use kslots::Freelist;
use kslots::freelist::{ArcLease, Builder};
use kslots_support::without_hanging;

use crate::drain;

#[test]
fn an_object_put_on_another_thread_keeps_what_was_written() {
    const ROUNDS: u64 = 5000;
    const IN_FLIGHT: usize = 30;
    // The channel's objects, one at each end of it, and one that is just leaving.
    let list = Arc::new(Freelist::from_fn(IN_FLIGHT + 3, |_| [0u64; 2]).unwrap());
    let (sender, receiver) = mpsc::sync_channel::<ArcLease<[u64; 2]>>(IN_FLIGHT);
    let consumer = thread::spawn(|| receiver.into_iter().for_each(|mut lease| lease[1] += 1));
    without_hanging(|| {
        for _ in 0..ROUNDS {
            let mut lease = list
                .try_get_arc()
                .expect("there are more objects than holders");
            assert_eq!(lease[0], lease[1]);
            lease[0] += 1;
            sender.send(lease).unwrap();
        }
        drop(sender);
        consumer.join().unwrap();
    });
    let list = Arc::into_inner(list).unwrap();
    assert_eq!(list.free_estimate(), list.capacity());
    assert_eq!(list.into_iter().flatten().sum::<u64>(), 2 * ROUNDS);
}

/// Has threads offer a list a few more objects than it has room for, getting one after each add.
pub fn race_adds_with_gets<L: Sync>(
    empty: impl FnOnce(usize) -> L,
    add: impl Fn(&L, usize) -> bool + Sync,
    get_and_put: impl Fn(&L) -> bool + Sync,
    contents: impl FnOnce(&L) -> Vec<usize>,
) {
    const THREADS: usize = 4;
    const EACH: usize = 10_000;
    const SURPLUS: usize = 99;
    let list = empty(THREADS * EACH - SURPLUS);
    let start = Barrier::new(THREADS);
    let add_and_get = |thread| {
        start.wait();
        let mut refused = Vec::new();
        for id in thread * EACH..(thread + 1) * EACH {
            if add(&list, id) {
                assert!(get_and_put(&list), "each holder has added one");
            } else {
                refused.push(id);
            }
        }
        refused
    };
    let mut all: Vec<usize> = without_hanging(|| {
        thread::scope(|scope| {
            let threads: [_; THREADS] =
                std::array::from_fn(|thread| scope.spawn(move || add_and_get(thread)));
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap())
                .collect()
        })
    });
    assert_eq!(all.len(), SURPLUS);
    all.extend(contents(&list));
    all.sort_unstable();
    assert!(all.into_iter().eq(0..THREADS * EACH));
}

#[test]
fn adds_that_race_with_adds_and_gets_fill_the_list_exactly() {
    race_adds_with_gets(
        |capacity| Builder::new().cpus(3).build_empty(capacity).unwrap(),
        |list, id| list.try_add(Box::new(id)).is_ok(),
        |list| list.try_get().is_some(),
        |list| drain(list).iter().map(|lease| ***lease).collect(),
    );
}

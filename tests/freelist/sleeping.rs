//! Gets that sleep until an object is free.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{fs, thread};

use kslots::freelist::Builder;
use kslots::platform::{Native, Platform};
use kslots::{Freelist, StaticFreelist};
use kslots_support::counting::Event::{Fence, Load, Locked, Store, Wait, Wake};
use kslots_support::counting::{Counting, Eager, count};
use kslots_support::custody::Custody;
use kslots_support::needs::{self, Need};
use kslots_support::process::isolated;
use kslots_support::{seccomp, without_hanging};

use crate::{assert_whole, drain, numbered};

const SHORT: Duration = Duration::from_millis(20);

/// Runs `sleep` on so many threads, and `wake` once the kernel has put them all to sleep.
fn wake_sleepers<R: Send>(
    sleepers: usize,
    sleep: impl Fn() -> R + Sync,
    wake: impl FnOnce(),
) -> Vec<R> {
    let is_asleep = |thread: libc::pid_t| {
        let stat = fs::read_to_string(format!("/proc/self/task/{thread}/stat"));
        stat.expect("a sleeper ended early").contains(") S ")
    };
    let (sender, ids) = mpsc::channel();
    let sleeper = || {
        // SAFETY: the call has no preconditions.
        sender.send(unsafe { libc::gettid() }).unwrap();
        sleep()
    };
    without_hanging(|| {
        thread::scope(|scope| {
            let threads = Vec::from_iter((0..sleepers).map(|_| scope.spawn(sleeper)));
            for id in ids.iter().take(sleepers) {
                while !is_asleep(id) {
                    thread::sleep(Duration::from_millis(1));
                }
            }
            wake();
            Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
        })
    })
}

fn serve_many_sleepers<P: Platform>(objects: usize) {
    const THREADS: u64 = 12;
    const ROUNDS: u64 = 100;
    let builder = Builder::new().platform::<P>();
    let list = builder.build_from_fn(objects, |_| Custody::default());
    let list = Arc::new(list.unwrap());
    let use_it = |object: &Custody, round| {
        object.enter();
        if round % 16 == 0 {
            thread::sleep(Duration::from_micros(50));
        }
        object.leave();
    };
    let work = || {
        for round in 0..ROUNDS {
            match round % 3 {
                0 => use_it(&list.get(), round),
                1 => use_it(&list.get_arc(), round),
                _ => use_it(&list.get_timeout(Duration::MAX).unwrap(), round),
            }
        }
    };
    let all = drain(&list);
    wake_sleepers(THREADS as usize, work, || drop(all));
    assert_eq!(list.misses(), 1, "only the drain missed");
    let all = drain(&list);
    let uses: u64 = all.iter().map(|object| object.uses()).sum();
    assert_eq!((all.len(), uses), (objects, THREADS * ROUNDS));
}

#[test]
fn many_sleepers_on_few_objects_are_all_served() {
    for objects in [1, 3] {
        serve_many_sleepers::<Native>(objects);
        serve_many_sleepers::<Eager>(objects);
    }
}

#[test]
fn a_time_out_is_never_early_and_counts_as_one_miss() {
    let list = numbered::<Native>(2, 1);
    let held = list.get_timeout(Duration::ZERO).expect("it is free");
    for (timeout, misses) in [(Duration::ZERO, 1), (SHORT, 2)] {
        let start = Instant::now();
        assert!(without_hanging(|| list.get_timeout(timeout)).is_none());
        assert!(start.elapsed() >= timeout);
        assert_eq!(list.misses(), misses);
    }
    assert_whole(&list, &[held]);
}

#[test]
fn sleepers_that_time_out_do_not_cost_another_its_wake_up() {
    let list = numbered::<Native>(2, 1);
    let held = list.get();
    let time_out_and_put = || {
        (0..3).for_each(|_| assert!(list.get_timeout(SHORT / 10).is_none()));
        drop(held);
    };
    assert_eq!(wake_sleepers(2, || *list.get(), time_out_and_put), [0, 0]);
    assert_eq!(list.misses(), 3);
}

#[test]
fn an_add_wakes_a_sleeper() {
    let list = Freelist::with_capacity(1).unwrap();
    let add = || list.try_add(7).unwrap();
    assert_eq!(wake_sleepers(1, || *list.get(), add), [7]);
}

#[test]
fn a_static_list_wakes_its_sleepers() {
    static LIST: StaticFreelist<u8, 2, 1> = StaticFreelist::empty();
    assert!(LIST.get_timeout(SHORT).is_none());
    let add = || LIST.try_add(7).unwrap();
    assert_eq!(wake_sleepers(3, || *LIST.get(), add), [7; 3]);
    assert_eq!(LIST.misses(), 1);
}

#[test]
fn a_batch_put_wakes_a_sleeper_for_each_object() {
    // Cells and a stack. Each sleeper keeps its object, so none wakes another.
    let list = numbered::<Native>(1, 20);
    let all = drain(&list);
    let held = wake_sleepers(20, || list.get(), || list.put_batch(all));
    assert_whole(&list, &held);
}

#[test]
fn a_batch_put_wakes_the_sleepers_of_the_list_that_lent_each_lease() {
    let (list, other) = (numbered::<Native>(1, 1), numbered(1, 12));
    let all = drain(&other);
    let held = wake_sleepers(12, || other.get(), || list.put_batch(all));
    assert_whole(&other, &held);
}

#[test]
fn a_sleeper_does_not_poll() {
    if needs::met(&[Need::Membarrier]) {
        let list = numbered::<Counting>(2, 0);
        let [waits] = count([Wait], || assert!(list.get_timeout(5 * SHORT).is_none()));
        // The last finds that the time is up.
        assert!(waits <= 2, "{waits} waits");
    }
}

#[test]
fn without_membarrier_a_sleeper_polls_and_is_served() {
    if !needs::met(&[Need::Seccomp]) {
        return;
    }
    isolated("", || {
        let list = numbered::<Counting>(2, 1);
        seccomp::refuse(libc::SYS_membarrier);
        let held = list.get();
        let time_out = || assert!(list.get_timeout(5 * SHORT).is_none());
        assert!((0..10).any(|_| count([Wait], time_out)[0] > 2));
        assert_eq!(wake_sleepers(1, || *list.get(), || drop(held)), [0]);
        serve_many_sleepers::<Eager>(2);
    });
}

#[test]
fn after_an_earlier_wait_a_put_is_again_one_store_and_one_load() {
    let list = numbered::<Counting>(1, 1);
    let put = |lease| count([Store, Load, Locked, Fence, Wake], || drop(lease));
    assert_eq!(put(list.get()), [1, 1, 0, 0, 0]);

    let held = list.get();
    assert!(list.get_timeout(SHORT).is_none());
    assert_eq!(put(held), [1, 1, 0, 0, 0]);

    let held = list.get();
    wake_sleepers(1, || drop(list.get()), || _ = put(held));
    assert_eq!(put(list.get()), [1, 1, 0, 0, 0]);
}

#[test]
fn a_forked_child_does_not_go_on_waking_its_parents_sleepers() {
    let list = numbered::<Counting>(1, 1);
    let held = list.get();
    let fork = || {
        // SAFETY: the child only gets and puts, which is safe in a signal handler, and exits.
        let child = unsafe { libc::fork() };
        drop(held);
        if child == 0 {
            let lease = list.try_get();
            let plain = count([Store, Locked, Wake], || drop(lease)) == [1, 0, 0];
            // SAFETY: the call has no preconditions.
            unsafe { libc::_exit(i32::from(!plain)) };
        }
        let mut status = -1;
        // SAFETY: the pointer is valid.
        unsafe { libc::waitpid(child, &mut status, 0) };
        assert_eq!(status, 0);
    };
    wake_sleepers(1, || drop(list.get()), fork);
}

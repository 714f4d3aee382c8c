//! The freelist's contenders are correct, so that the times are of real work.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kslots::platform::{self, Atomic, Atomics, Platform};
use kslots_bench::freelist::one_head::OneHeadList;
use kslots_bench::freelist::pool::Pool;
use kslots_bench::freelist::pools::{Visitor, visit_all};
use kslots_bench::freelist::published::PublishedArray;
use kslots_bench::freelist::suite;
use kslots_bench::harness::{Host, Run, timed};

#[test]
fn every_pool_lends_each_object_to_one_holder_and_loses_none() {
    const THREADS: usize = 3;
    const TURNS: u64 = 10_000;
    const CAPACITY: usize = 5;

    struct Stress;

    impl Visitor for Stress {
        fn visit<P: Pool>(&mut self) {
            if !P::BOUNDED || P::NEEDS_A_CPU_EACH {
                return;
            }
            let pool = &P::new(CAPACITY, 2);
            let writes = &AtomicU64::new(0);
            let get = || pool.get(|object| *object += 1);
            timed(0..THREADS, |_| {
                move || {
                    for _ in 0..TURNS {
                        for held in [get(), get()].into_iter().flatten() {
                            writes.fetch_add(1, Relaxed);
                            pool.put(held);
                        }
                    }
                }
            });
            let mut sum = 0;
            let drain = iter::from_fn(|| pool.get(|object| sum += *object));
            let all: Vec<_> = drain.take(CAPACITY + 1).collect();
            assert_eq!(
                (all.len(), sum),
                (CAPACITY, writes.load(Relaxed)),
                "{}",
                P::NAME
            );
            all.into_iter().for_each(P::retire);
            assert!(pool.get(|_| ()).is_none(), "{}", P::NAME);
        }
    }

    visit_all(&mut Stress);
}

#[test]
fn every_pools_batches_lend_each_object_once_and_return_them_all() {
    struct Batches;

    impl Visitor for Batches {
        fn visit<P: Pool>(&mut self) {
            let pool = P::new(5, 2);
            for stamp in 1..=2 {
                let mut batch = [(); 8].map(|()| None);
                let got = pool.get_batch(stamp, &mut batch);
                let expected = if P::BOUNDED { 5 } else { 8 };
                assert_eq!(
                    [got, batch.iter().flatten().count()],
                    [expected; 2],
                    "{}",
                    P::NAME
                );
                pool.put_batch(batch.into_iter().flatten());
            }
            if P::BOUNDED && !P::NEEDS_A_CPU_EACH {
                let held = pool.get(|stamp| assert_eq!(*stamp, 2, "{}", P::NAME));
                pool.put(held.unwrap());
            }
        }
    }

    visit_all(&mut Batches);
}

#[test]
fn the_one_head_list_survives_aba() {
    use std::cell::Cell;
    use std::sync::atomic::Ordering;

    thread_local!(static BEFORE_NEXT_CAS: Cell<Option<Box<dyn FnOnce()>>> = Cell::new(None));

    struct Stalling;

    // SAFETY: each operation is the machine's own.
    unsafe impl Platform for Stalling {
        fn machine() -> impl platform::Machine {
            StallingMachine
        }
    }

    struct StallingMachine;

    impl Atomics for StallingMachine {
        fn compare_exchange<A: Atomic>(
            atomic: &A,
            current: A::Value,
            new: A::Value,
            order: Ordering,
        ) -> Result<(), A::Value> {
            if let Some(others) = BEFORE_NEXT_CAS.take() {
                others();
            }
            atomic.compare_exchange(current, new, order)
        }
    }

    impl platform::Locks for StallingMachine {}
    impl platform::Sleep for StallingMachine {}
    impl platform::Sequences for StallingMachine {}
    impl platform::Observer for StallingMachine {}

    let list = Arc::new(OneHeadList::<_, Stalling>::new(["bottom", "kept", "top"]));
    let shared = list.clone();
    BEFORE_NEXT_CAS.set(Some(Box::new(move || {
        let top = shared.try_get();
        std::mem::forget(shared.try_get());
        drop(top);
    })));
    let all: Vec<_> = iter::from_fn(|| list.try_get()).take(4).collect();
    assert_eq!(
        all.iter().map(|node| **node).collect::<Vec<_>>(),
        ["top", "bottom"]
    );
}

#[test]
fn the_published_array_starts_at_its_own_shard_wraps_round_and_drops_what_it_holds() {
    struct PastTheCount;

    // SAFETY: only the CPU number differs from the defaults.
    unsafe impl Platform for PastTheCount {
        fn cpu() -> usize {
            4
        }
    }

    let alive = Arc::new(());
    let nodes = (0..6).map(|index| Box::new((index, alive.clone())));
    let array = PublishedArray::<_, PastTheCount>::new(nodes.collect(), 3);
    let all: Vec<_> = iter::from_fn(|| array.try_get()).collect();
    assert_eq!(
        all.iter().map(|node| node.0).collect::<Vec<_>>(),
        [2, 3, 4, 5, 0, 1]
    );
    all.into_iter().for_each(|node| array.add(node));
    assert_eq!(Arc::strong_count(&alive), 7);
    drop(array);
    assert_eq!(Arc::strong_count(&alive), 1);
}

#[test]
fn every_case_runs_and_every_row_finds_its_cases() {
    let suite = suite(&Host {
        threads: vec![1, 2],
    });
    let mut run = Run::default();
    for case in suite.cases() {
        run.record(case.key(), (case.build)()(300).as_nanos() as f64);
    }
    assert_eq!(suite.unmeasured(&run), [""; 0]);
    assert_eq!(suite.idle_tails(), [""; 0]);
}

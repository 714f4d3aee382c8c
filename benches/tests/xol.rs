//! The baseline does its job, and the suite runs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use kslots_bench::harness::{Host, Run};
use kslots_bench::xol::{bitmap::Bitmap, suite};

#[test]
fn the_bitmap_lends_each_slot_once() {
    for slots in [1, 31, 64, 65, 1023] {
        let bitmap = Bitmap::<true>::new(slots);
        assert!(
            std::iter::from_fn(|| bitmap.try_acquire())
                .take(slots + 1)
                .eq(0..slots)
        );
        bitmap.release(slots / 2);
        assert_eq!(bitmap.try_acquire(), Some(slots / 2));
    }
}

#[test]
fn the_bitmap_serves_more_threads_than_slots() {
    let (bitmap, taken) = (Bitmap::<false>::new(1), AtomicBool::new(false));
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for _ in 0..100 {
                    let slot = bitmap.acquire();
                    assert!(!taken.swap(true, Relaxed));
                    thread::yield_now();
                    taken.store(false, Relaxed);
                    bitmap.release(slot);
                }
            });
        }
    });
}

#[test]
fn every_case_runs_and_every_row_has_its_cases() {
    let mut host = Host::detect().unwrap();
    host.threads = vec![1, 2];
    let (suite, mut run) = (suite(&host), Run::default());
    for case in suite.cases() {
        run.record(case.key(), (case.build)()(20).as_nanos() as f64);
    }
    assert_eq!(suite.unmeasured(&run), [""; 0]);
    assert_eq!(suite.idle_tails(), [""; 0]);
}

//! Real threads, real sleeps and real signals.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use kslots::xol::{AcquireError, Builder, Xol};
use kslots_support::{signals, without_hanging};

use crate::{BASE, Page, move_to};

both! {
    fn more_threads_than_slots_all_finish_with_the_right_bytes<A>() {
        const THREADS: usize = 8;
        const STEPS: usize = 1_000;
        let xol = &A::build(4, 3, 32);
        let taken = &[const { AtomicBool::new(false) }; 3];
        let first = [(); 3].map(|()| xol.try_acquire(&[0]).unwrap());
        thread::scope(|scope| {
            for thread in 0..THREADS {
                scope.spawn(move || {
                    for step in 0..STEPS {
                        move_to((thread + step / 64) % 5);
                        let bytes = &[(step / 8 % 3) as u8; 32][..1 + 31 * (thread % 2)];
                        let held = xol.acquire(bytes).unwrap();
                        let address = A::address(&held);
                        assert!(!taken[(address - BASE) / 32].swap(true, Relaxed));
                        if step % 64 == 0 {
                            thread::sleep(Duration::from_micros(50));
                        }
                        assert!(xol.memory().holds(address, bytes));
                        taken[(address - BASE) / 32].store(false, Relaxed);
                        xol.release(held);
                    }
                });
            }
            while xol.counts()[3] < THREADS as u64 {
                thread::sleep(Duration::from_millis(1));
            }
            first.into_iter().for_each(|held| xol.release(held));
        });
        let [hits, writes, steals, _] = xol.counts();
        assert_eq!((hits + writes, xol.free_estimate()), ((THREADS * STEPS + 3) as u64, 3));
        assert!(hits > 0 && steals > 0);
    }

    fn a_wait_times_out_no_sooner_than_asked<A>() {
        let xol = A::build(1, 1, 4);
        let held = xol.acquire_timeout(&[1], 0).unwrap();
        assert_eq!(xol.acquire_timeout(&[1], 0).err(), Some(libc::ETIMEDOUT));
        let start = Instant::now();
        assert_eq!(xol.acquire_timeout(&[1], 300).err(), Some(libc::ETIMEDOUT));
        // The C counts whole jiffies.
        assert!(start.elapsed() >= Duration::from_millis(299));
        xol.release(held);
        assert_eq!((xol.counts(), xol.free_estimate()), ([0, 1, 0, 1], 1));
    }

    fn a_waiter_sleeps_until_a_release_wakes_it<A>() {
        let xol = A::build(1, 1, 4);
        let held = xol.acquire(&[1]).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                let before = sleeps();
                xol.release(xol.acquire_timeout(&[2], u32::MAX).unwrap());
                assert!((1..10).contains(&(sleeps() - before)), "it span, or polled");
            });
            while xol.counts()[3] == 0 {
                thread::sleep(Duration::from_millis(1));
            }
            thread::sleep(Duration::from_millis(300));
            xol.release(held);
        });
    }
}

/// How often this thread has given up its CPU.
fn sleeps() -> libc::c_long {
    // SAFETY: all zeroes is a valid usage, and the pointer is to it.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert_eq!(libc::getrusage(libc::RUSAGE_THREAD, &mut usage), 0);
        usage.ru_nvcsw
    }
}

#[test]
fn the_slot_of_a_dying_thread_comes_back() {
    let xol = Xol::new(Page::new(4), 4).unwrap();
    let held = xol.acquire(&[1]).unwrap();
    without_hanging(|| {
        thread::scope(|scope| {
            let dying = scope.spawn(|| {
                let _held = held;
                while xol.counts().waits == 0 {
                    thread::yield_now();
                }
                panic!("in mid-step");
            });
            drop(xol.acquire_timeout(&[2], Duration::MAX).unwrap());
            assert!(dying.join().is_err());
        });
    });
}

/// wasmtime#12787: a handler's first use of thread-local storage allocated. The storm fails on any
/// allocation.
#[test]
fn nested_signal_handlers_are_served_without_allocating() {
    let holders = 2 * (signals::NESTING + 1);
    let xol = Builder::new().build(Page::new(holders * 4), 4).unwrap();
    // Arms the releases, so that handlers take that path too.
    let all = Vec::from_iter((0..holders).map(|_| xol.acquire(&[0]).unwrap()));
    let late = xol.acquire_timeout(&[0], Duration::from_nanos(1));
    assert_eq!(late.unwrap_err(), AcquireError::TimedOut);
    drop(all);
    signals::storm(2, &["acquire", "release"], |context| {
        let bytes = [(context.round() % 7) as u8; 4];
        let slot = context.call("acquire", || xol.try_acquire(&bytes));
        let address = slot.expect("N slots serve N holders").into_address();
        assert!(xol.memory().holds(address, &bytes));
        context.call("release", || xol.release(address)).unwrap();
    });
    assert_eq!(xol.free_estimate(), holders);
}

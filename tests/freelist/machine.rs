//! The native platform: real CPU numbers, with and without rseq, and glibc's own allocator.

use kslots::Freelist;
use kslots::platform::{Native, Platform};
use kslots_support::process::{allowed_cpus, isolated, pin_to};

use crate::{assert_whole, numbered};

fn check_that_each_cpu_is_served_from_its_own_shard() {
    let list = Freelist::from_fn(Native::cpus(), |index| index).unwrap();
    for cpu in allowed_cpus() {
        pin_to(cpu);
        assert_eq!(list.try_get().as_deref(), Some(&cpu));
    }
}

#[test]
fn each_cpu_is_served_from_its_own_shard() {
    isolated("", check_that_each_cpu_is_served_from_its_own_shard);
}

/// As in jemalloc#2054. The process is confined before it first counts its CPUs.
#[test]
fn affinity_to_sparse_cpus_gives_a_number_past_their_count_and_it_works() {
    isolated("", || {
        let allowed = allowed_cpus();
        let highest = *allowed.last().unwrap();
        pin_to(highest);
        assert!(Native::cpus() > highest, "sized by the affinity mask");
        for &cpu in allowed.iter().rev().step_by(2) {
            pin_to(cpu);
            for cpus in [1, cpu.max(1), Native::cpus()] {
                assert_whole(&numbered::<Native>(cpus, 21), &[]);
            }
        }
    });
}

#[cfg(target_env = "gnu")]
mod glibc {
    use std::thread;

    use super::*;

    #[test]
    fn with_rseq_turned_off_the_cpu_number_is_still_right() {
        isolated("glibc.pthread.rseq=0", || {
            // SAFETY: the name is a C string, and where it exists it is a constant `unsigned int`.
            let size = unsafe {
                libc::dlsym(libc::RTLD_DEFAULT, c"__rseq_size".as_ptr())
                    .cast::<u32>()
                    .as_ref()
            };
            assert_eq!(size.copied().unwrap_or(0), 0, "rseq is still on");
            check_that_each_cpu_is_served_from_its_own_shard();
            crate::signals::storm_an_exact_fit(Native::cpus());
        });
    }

    /// How many bytes `malloc` gives out while a new thread runs `first_calls`. Thread-local
    /// storage goes to `malloc` directly, past Rust's allocator.
    fn malloced_by_a_fresh_thread(first_calls: impl FnOnce() + Send) -> i64 {
        // SAFETY: `mallinfo` has no preconditions.
        let in_use = || i64::from(unsafe { libc::mallinfo() }.uordblks);
        let (started, go) = (std::sync::Barrier::new(2), std::sync::Barrier::new(2));
        thread::scope(|scope| {
            let fresh = scope.spawn(|| {
                // The count is the whole process's, so the parent must be done spawning.
                started.wait();
                let before = in_use();
                first_calls();
                let grown = in_use() - before;
                go.wait();
                grown
            });
            started.wait();
            go.wait();
            fresh.join().unwrap()
        })
    }

    fn check_that_first_calls_allocate_nothing() {
        thread_local!(static LAZY: Vec<u8> = const { Vec::new() });
        let canary = || match cfg!(target_feature = "crt-static") {
            // There, Rust keeps a thread's destructors in a list that has room already.
            true => std::mem::forget(std::hint::black_box(Box::new(0))),
            false => LAZY.with(|_| ()),
        };
        assert!(malloced_by_a_fresh_thread(canary) > 0, "malloc goes unseen");

        let list = Freelist::with_capacity(40).unwrap();
        let malloced = malloced_by_a_fresh_thread(|| {
            let ((), usage) = kslots_support::allocator::measure(|| {
                assert!(list.try_get().is_none());
                (0..40).for_each(|id| list.try_add(id).unwrap());
                assert_eq!(list.try_get_batch(&mut [const { None }; 41]), 40);
                assert_eq!((list.free_estimate(), list.misses()), (40, 2));
            });
            assert_eq!(usage.requests, 0);
        });
        assert_eq!(malloced, 0);
    }

    /// As in wasmtime#12787. Without its cache, `malloc` counts each request.
    #[test]
    fn a_fresh_threads_first_calls_allocate_nothing() {
        isolated(
            "glibc.malloc.tcache_count=0",
            check_that_first_calls_allocate_nothing,
        );
    }

    #[test]
    fn without_rseq_a_fresh_threads_first_calls_allocate_nothing() {
        isolated(
            "glibc.malloc.tcache_count=0:glibc.pthread.rseq=0",
            check_that_first_calls_allocate_nothing,
        );
    }
}

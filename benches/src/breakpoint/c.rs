//! The C header, on the same workloads. Its loops are in `c/breakpoint.c`.

use std::ffi::c_int;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::workloads::Whom;
use super::{COME_AND_GO, REQUESTS, SLOTS, USUAL};
use crate::c::{AsKernel, Raw};
use crate::harness::{OURS_IN_C, Suite, timed};

unsafe extern "C" {
    safe fn ks_bench_breakpoint_create(tasks: usize, held: usize) -> Raw;
    fn ks_bench_breakpoint_destroy(system: Raw);
    fn ks_bench_breakpoint_fork(
        system: Raw,
        first: usize,
        share: usize,
        turn: usize,
        count: u64,
    ) -> usize;
    fn ks_bench_breakpoint_request(system: Raw, whom: Whom, first: usize, cpu: c_int, count: u64);
}

/// A ledger of the usual size, with its tasks.
struct System(Raw);

impl System {
    fn new(held: usize) -> Self {
        let _kernel = AsKernel::with(USUAL.cpus);
        Self(ks_bench_breakpoint_create(USUAL.tasks, held))
    }
}

impl Drop for System {
    fn drop(&mut self) {
        let _kernel = AsKernel::with(USUAL.cpus);
        // SAFETY: nothing uses it after this.
        unsafe { ks_bench_breakpoint_destroy(self.0) }
    }
}

fn forks(threads: usize) -> impl FnMut(u64) -> Duration {
    let (system, share) = (System::new(SLOTS), USUAL.tasks / threads);
    let mut turns = vec![CachePadded::new(0); threads];
    move |count| {
        let system = &system;
        timed(turns.iter_mut().enumerate(), |(thread, turn)| {
            let (kernel, first) = (AsKernel::with(USUAL.cpus), thread * share);
            move || {
                // SAFETY: the system is live, and this share of its tasks is this thread's alone.
                **turn = unsafe { ks_bench_breakpoint_fork(system.0, first, share, **turn, count) };
                kernel
            }
        })
    }
}

fn requests(whom: Whom, threads: usize) -> impl FnMut(u64) -> Duration {
    let (system, share) = (System::new(whom.held()), USUAL.tasks / threads);
    move |count| {
        let system = &system;
        timed(0..threads, |thread| {
            let (kernel, first) = (AsKernel::with(USUAL.cpus), thread * share);
            move || {
                // SAFETY: the system is live, and with at most a thread a CPU, a share has 16 tasks.
                unsafe { ks_bench_breakpoint_request(system.0, whom, first, thread as _, count) };
                kernel
            }
        })
    }
}

pub(super) fn add(suite: &mut Suite, threads: usize) {
    assert!(threads <= USUAL.cpus);
    suite.case(COME_AND_GO, threads, OURS_IN_C, move || forks(threads));
    for (workload, whom) in REQUESTS {
        suite.case(workload, threads, OURS_IN_C, move || {
            requests(whom, threads)
        });
    }
    if threads == 1 {
        suite.c_target(COME_AND_GO, 1);
        REQUESTS
            .iter()
            .for_each(|(workload, _)| suite.c_target(workload, 1));
    }
}

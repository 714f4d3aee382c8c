//! The C header, on the same workloads. Its loops are in `c/breakpoint.c`.

use std::ffi::c_int;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::workloads::TargetKind;
use super::{COME_AND_GO, DEFAULT_SIZE, IN_BATCHES, REQUESTS, SLOTS};
use crate::c::{CPtr, KernelCpuIds};
use crate::harness::{OURS_IN_C, Suite, timed};

unsafe extern "C" {
    safe fn ks_bench_breakpoint_create(tasks: usize, held: usize) -> CPtr;
    fn ks_bench_breakpoint_destroy(system: CPtr);
    fn ks_bench_breakpoint_fork(
        system: CPtr,
        first: usize,
        share: usize,
        turn: usize,
        count: u64,
        batched: bool,
    ) -> usize;
    fn ks_bench_breakpoint_request(
        system: CPtr,
        kind: TargetKind,
        first: usize,
        cpu: c_int,
        count: u64,
    );
}

/// A ledger of the usual size, with its tasks.
struct System(CPtr);

impl System {
    fn new(held: usize) -> Self {
        let _kernel = KernelCpuIds::with(DEFAULT_SIZE.cpus);
        Self(ks_bench_breakpoint_create(DEFAULT_SIZE.tasks, held))
    }
}

impl Drop for System {
    fn drop(&mut self) {
        let _kernel = KernelCpuIds::with(DEFAULT_SIZE.cpus);
        // SAFETY: nothing uses it after this.
        unsafe { ks_bench_breakpoint_destroy(self.0) }
    }
}

fn forks(batched: bool, threads: usize) -> impl FnMut(u64) -> Duration {
    let (system, share) = (System::new(SLOTS), DEFAULT_SIZE.tasks / threads);
    let mut turns = vec![CachePadded::new(0); threads];
    move |count| {
        let system = &system;
        timed(turns.iter_mut().enumerate(), |(thread, turn)| {
            let (kernel, first) = (KernelCpuIds::with(DEFAULT_SIZE.cpus), thread * share);
            move || {
                // SAFETY: the system is live, and this share of its tasks is this thread's alone.
                **turn = unsafe {
                    ks_bench_breakpoint_fork(system.0, first, share, **turn, count, batched)
                };
                kernel
            }
        })
    }
}

fn requests(kind: TargetKind, threads: usize) -> impl FnMut(u64) -> Duration {
    let (system, share) = (System::new(kind.held()), DEFAULT_SIZE.tasks / threads);
    move |count| {
        let system = &system;
        timed(0..threads, |thread| {
            let (kernel, first) = (KernelCpuIds::with(DEFAULT_SIZE.cpus), thread * share);
            move || {
                // SAFETY: the system is live, and with at most a thread a CPU, a share has 16 tasks.
                unsafe { ks_bench_breakpoint_request(system.0, kind, first, thread as _, count) };
                kernel
            }
        })
    }
}

pub(super) fn add(suite: &mut Suite, threads: usize) {
    assert!(threads <= DEFAULT_SIZE.cpus);
    for (workload, batched) in [(COME_AND_GO, false), (IN_BATCHES, true)] {
        suite.case(workload, threads, OURS_IN_C, move || {
            forks(batched, threads)
        });
    }
    for (workload, kind) in REQUESTS {
        suite.case(workload, threads, OURS_IN_C, move || {
            requests(kind, threads)
        });
    }
}

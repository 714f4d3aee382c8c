//! The C header, on the workloads that write nothing. Its loops are in `c/xol.c`.

use std::time::Duration;

use super::{HOT, MISS_SLOTS, ONE, TRACE, Trace, ZIPF, ample_slots, first_turn, hot, miss, zipf};
use crate::c::{CPtr, KernelCpuIds};
use crate::harness::{Host, OURS_IN_C, Suite, timed};

unsafe extern "C" {
    safe fn ks_bench_xol_create(slots: usize) -> CPtr;
    fn ks_bench_xol_destroy(xol: CPtr);
    fn ks_bench_xol_repeat(xol: CPtr, count: u64);
    fn ks_bench_xol_follow(xol: CPtr, trace: &[u16; TRACE], first: u64, count: u64);
    fn ks_bench_xol_miss(xol: CPtr, first: u64, count: u64);
}

/// Which instructions the steps run.
enum Steps {
    Same,
    Follow(Trace),
    AllNew,
}

struct Xol(CPtr);

impl Xol {
    fn run(&self, steps: &Steps, first: u64, count: u64) {
        // SAFETY: the allocator is live, and its calls work from any thread.
        unsafe {
            match steps {
                Steps::Same => ks_bench_xol_repeat(self.0, count),
                Steps::Follow(trace) => ks_bench_xol_follow(self.0, trace, first, count),
                Steps::AllNew => ks_bench_xol_miss(self.0, first, count),
            }
        }
    }
}

impl Drop for Xol {
    fn drop(&mut self) {
        // SAFETY: no slot is held, and nothing uses it after this.
        unsafe { ks_bench_xol_destroy(self.0) }
    }
}

fn runner(slots: usize, threads: usize, steps: Steps) -> impl FnMut(u64) -> Duration {
    let _kernel = KernelCpuIds::native();
    let (xol, mut done) = (Xol(ks_bench_xol_create(slots)), 0);
    move |count| {
        let (xol, steps) = (&xol, &steps);
        done += count;
        timed(0..threads, |thread| {
            let (kernel, first) = (KernelCpuIds::native(), first_turn(done - count, thread));
            move || {
                xol.run(steps, first, count);
                kernel
            }
        })
    }
}

pub(super) fn add(suite: &mut Suite, host: &Host) {
    let workloads = [
        (ONE, ample_slots(), (|| Steps::Same) as fn() -> Steps),
        (HOT, ample_slots(), || Steps::Follow(hot())),
        (ZIPF, 1_023, || Steps::Follow(zipf())),
    ];
    for (name, slots, steps) in workloads {
        for &threads in &host.threads {
            suite.case(name, threads, OURS_IN_C, move || {
                runner(slots, threads, steps())
            });
        }
    }
    for slots in MISS_SLOTS {
        suite.case(&miss(slots), 1, OURS_IN_C, move || {
            runner(slots, 1, Steps::AllNew)
        });
    }
}

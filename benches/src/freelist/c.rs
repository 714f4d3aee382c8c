//! The C header and the C peers, on the same workloads. Their loops are in `c/pool_loops.h`.

use std::ffi::{c_uint, c_void};
use std::iter;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use super::tails::{CALLS, WORKLOAD};
use super::workloads::{BATCH, IN_FLIGHT, Pattern, Workload, in_rounds};
use crate::c::{CPtr, KernelCpuIds, skip};
use crate::harness::{OURS_IN_C, Suite, on_first_cpu, timed};

pub(super) const DPDK: &str = "DPDK mempool";
pub(super) const PEERS: [&str; 3] = [DPDK, "ck_stack", "ck_ring"];

type Cache = *mut c_void;

/// `struct pool_calls`.
#[repr(C)]
struct Calls {
    create: extern "C" fn(c_uint) -> Option<CPtr>,
    destroy: unsafe extern "C" fn(CPtr),
    attach: unsafe extern "C" fn(CPtr) -> Cache,
    detach: unsafe extern "C" fn(CPtr, Cache),
    get: unsafe extern "C" fn(CPtr, Cache) -> Option<CPtr>,
    put: unsafe extern "C" fn(CPtr, Cache, CPtr),
    get_and_put: unsafe extern "C" fn(CPtr, Cache, u64),
    hold: unsafe extern "C" fn(CPtr, Cache, u64, u64),
    poll_empty: unsafe extern "C" fn(CPtr, Cache, u64) -> bool,
    getter: unsafe extern "C" fn(CPtr, Cache, &Channel, u64),
    putter: unsafe extern "C" fn(CPtr, Cache, &Channel, u64),
    batch_getter: unsafe extern "C" fn(CPtr, Cache, &Channel, u64),
    batch_putter: unsafe extern "C" fn(CPtr, Cache, &Channel, u64),
}

/// Room for a `struct channel`: two lines of 128 bytes, and the pointers.
#[repr(C, align(128))]
struct Channel([AtomicUsize; 32 + IN_FLIGHT]);

unsafe extern "C" {
    safe static ks_bench_freelist: &'static Calls;
    safe static ks_bench_ck_pool_stack: Option<&'static Calls>;
    safe static ks_bench_ck_pool_ring: Option<&'static Calls>;
    safe static ks_bench_dpdk: Option<&'static Calls>;
}

/// A pool that is written in C.
#[derive(Clone, Copy)]
pub(super) struct Contender {
    pub(super) name: &'static str,
    calls: &'static Calls,
}

/// Our header, and then the peers that can run here.
pub(super) fn contenders(suite: &mut Suite) -> Vec<Contender> {
    let (name, calls) = (OURS_IN_C, ks_bench_freelist);
    let mut contenders = vec![Contender { name, calls }];
    for (name, calls, package, gives_up) in [
        (
            PEERS[0],
            ks_bench_dpdk,
            "libdpdk-dev",
            "a true empty, since one thread's cache is closed to the others; use from a handler \
             that interrupts it; and its ring waits for a stalled caller",
        ),
        (
            PEERS[1],
            ks_bench_ck_pool_stack,
            "libck-dev",
            "locality: every call writes one head",
        ),
        (
            PEERS[2],
            ks_bench_ck_pool_ring,
            "libck-dev",
            "locality; and a put waits for every earlier put, so a handler can spin for ever",
        ),
    ] {
        suite.peer(name, gives_up);
        match calls {
            None => skip(suite, name, package),
            Some(calls) if Pool::new(calls, 1).is_none() => {
                suite.skip(name, "it is installed, but does not start here");
            }
            Some(calls) => contenders.push(Contender { name, calls }),
        }
    }
    contenders
}

impl Contender {
    fn pool(self, capacity: usize) -> Pool {
        let pool = Pool::new(self.calls, capacity);
        pool.unwrap_or_else(|| panic!("{} has no memory for {capacity} objects", self.name))
    }

    pub(super) fn add_case(self, suite: &mut Suite, workload: &str, load: Workload) {
        suite.case(workload, load.threads, self.name, move || {
            let mut pool = self.pool(load.capacity);
            match load.pattern {
                Pattern::NearlyEmpty => pool.retire_all_but(load.capacity, load.threads),
                Pattern::Empty => pool.retire_all_but(load.capacity, 0),
                _ => {}
            }
            move |count| {
                if load.pattern == Pattern::StartOnOneCpu {
                    pool.retire_all_but(load.capacity, load.capacity);
                }
                pool.time(load, count)
            }
        });
    }

    /// Only for the peers: the header counts on a kernel to turn preemption off.
    pub(super) fn add_tails(self, suite: &mut Suite) {
        suite.tail(WORKLOAD, CALLS, self.name, move |tail_run| {
            let pool = self.pool(tail_run.threads * IN_FLIGHT);
            tail_run.run(|_| {
                let user = pool.user();
                move |watch| {
                    if let Some(object) = watch.time(0, || user.get()) {
                        // SAFETY: it has just come from this pool.
                        watch.time(1, || unsafe { user.put(object) });
                    }
                }
            })
        });
    }
}

struct Pool {
    calls: &'static Calls,
    raw: CPtr,
    /// Kept out until the drop.
    retired: Vec<CPtr>,
}

/// One thread's use of a pool.
struct ThreadHandle<'a> {
    pool: &'a Pool,
    cache: Cache,
    _kernel: KernelCpuIds,
}

impl Pool {
    fn new(calls: &'static Calls, capacity: usize) -> Option<Self> {
        let _kernel = KernelCpuIds::native();
        let (raw, retired) = ((calls.create)(capacity as c_uint)?, Vec::new());
        Some(Self {
            calls,
            raw,
            retired,
        })
    }

    fn user(&self) -> ThreadHandle<'_> {
        // SAFETY: the pool is live.
        let cache = unsafe { (self.calls.attach)(self.raw) };
        ThreadHandle {
            pool: self,
            cache,
            _kernel: KernelCpuIds::native(),
        }
    }

    /// As for the Rust: leaves the objects that the first thread would come to last.
    fn retire_all_but(&mut self, capacity: usize, left: usize) {
        self.retired = on_first_cpu(|| {
            let user = self.user();
            let mut all: Vec<_> = iter::from_fn(|| user.get()).collect();
            assert_eq!(all.len(), capacity);
            for object in all.split_off(capacity - left) {
                // SAFETY: it has just come from this pool.
                unsafe { user.put(object) };
            }
            all
        });
    }

    fn time(&self, load: Workload, count: u64) -> Duration {
        let size = match load.pattern {
            Pattern::Hold4 => 4,
            Pattern::Hold64 => 64,
            Pattern::PutElsewhereInBatches => BATCH as u64,
            _ => 1,
        };
        in_rounds(count, size, |rounds| self.time_rounds(load, size, rounds))
    }

    fn time_rounds(&self, load: Workload, size: u64, rounds: u64) -> Duration {
        let channel = |_| Channel([0; _].map(Into::into));
        let channels: Vec<_> = (0..load.threads / 2).map(channel).collect();
        timed(0..load.threads, |thread| {
            let (user, channel) = (self.user(), channels.get(thread / 2));
            move || {
                let (calls, raw, cache) = (self.calls, user.pool.raw, user.cache);
                // SAFETY: the pool is live, the cache is this thread's, and each channel is new and
                // has one getter and one putter.
                unsafe {
                    match (load.pattern, channel) {
                        (Pattern::Hold4 | Pattern::Hold64, _) => {
                            (calls.hold)(raw, cache, size, rounds)
                        }
                        (Pattern::Empty, _) => assert!((calls.poll_empty)(raw, cache, rounds)),
                        (Pattern::PutElsewhere, Some(channel)) => {
                            [calls.getter, calls.putter][thread % 2](raw, cache, channel, rounds);
                        }
                        (Pattern::PutElsewhereInBatches, Some(channel)) => {
                            let end = [calls.batch_getter, calls.batch_putter][thread % 2];
                            end(raw, cache, channel, rounds);
                        }
                        _ => (calls.get_and_put)(raw, cache, rounds),
                    }
                }
                user
            }
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let user = self.user();
        for &object in &self.retired {
            // SAFETY: `retire_all_but` got it from this pool.
            unsafe { user.put(object) };
        }
        drop(user);
        let _kernel = KernelCpuIds::native();
        // SAFETY: every object is back, and every user has gone.
        unsafe { (self.calls.destroy)(self.raw) }
    }
}

impl ThreadHandle<'_> {
    fn get(&self) -> Option<CPtr> {
        // SAFETY: the pool is live, and the cache is this thread's.
        unsafe { (self.pool.calls.get)(self.pool.raw, self.cache) }
    }

    /// # Safety
    ///
    /// `object` is out of this pool, and is not used again.
    unsafe fn put(&self, object: CPtr) {
        // SAFETY: the object is out of this pool, which is live, and the cache is this thread's.
        unsafe { (self.pool.calls.put)(self.pool.raw, self.cache, object) }
    }
}

impl Drop for ThreadHandle<'_> {
    fn drop(&mut self) {
        // SAFETY: the cache came from `attach`, and is not used again.
        unsafe { (self.pool.calls.detach)(self.pool.raw, self.cache) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pool_in_c_still_has_all_its_objects_after_each_workload() {
        use Pattern::{GetAndPut, Hold64, PutElsewhere, PutElsewhereInBatches};
        for contender in contenders(&mut Suite::new("", "")) {
            let (threads, capacity, cpus) = (2, 1_000, 0);
            let mut pool = contender.pool(capacity);
            for pattern in [GetAndPut, Hold64, PutElsewhere, PutElsewhereInBatches] {
                pool.time(
                    Workload {
                        pattern,
                        threads,
                        capacity,
                        cpus,
                    },
                    2_000,
                );
            }
            pool.retire_all_but(capacity, 0);
            let all = std::collections::HashSet::<_>::from_iter(&pool.retired);
            assert_eq!(all.len(), capacity, "{}", contender.name);
        }
    }
}

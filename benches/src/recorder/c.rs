//! The C header and Concurrency Kit's rings. Their loops are in `c/ring_loops.h`.

use std::ffi::c_uint;
use std::marker::PhantomData;
use std::sync::Arc;

use super::rings::{Record, Ring};
use crate::c::{CPtr, KernelCpuIds};
use crate::harness::OURS_IN_C;

/// `struct ring_calls`.
#[repr(C)]
pub struct Calls {
    create: extern "C" fn(c_uint) -> CPtr,
    destroy: unsafe extern "C" fn(CPtr),
    write_one: unsafe extern "C" fn(CPtr, &Record) -> bool,
    read_one: unsafe extern "C" fn(CPtr, c_uint, &mut Record) -> bool,
    fill: unsafe extern "C" fn(CPtr, usize),
    drain: unsafe extern "C" fn(CPtr, c_uint, usize) -> u64,
}

unsafe extern "C" {
    safe static ks_bench_recorder: &'static Calls;
    safe static ks_bench_recorder_unlocked: Option<&'static Calls>;
    safe static ks_bench_ck_spsc: Option<&'static Calls>;
    safe static ks_bench_ck_mpmc: Option<&'static Calls>;
}

/// One of the rings in C.
pub(super) trait Kind: 'static {
    const NAME: &'static str;
    /// `None` if it was not built.
    fn calls() -> Option<&'static Calls>;
    /// How many writers share a ring, and its capacity, for this many with `capacity` each.
    fn shape(writers: usize, capacity: usize) -> (usize, usize);
}

/// Our header. Its readers take no lock, so no two writers may share a CPU.
pub(super) enum Header {}

impl Kind for Header {
    const NAME: &'static str = OURS_IN_C;

    fn calls() -> Option<&'static Calls> {
        Some(ks_bench_recorder)
    }

    fn shape(writers: usize, capacity: usize) -> (usize, usize) {
        (writers, capacity)
    }
}

/// The same with the instructions of an x86-64 kernel, so each writer must have a CPU to itself.
pub(super) enum Unlocked {}

impl Kind for Unlocked {
    const NAME: &'static str = "kslots in C, unlocked";

    fn calls() -> Option<&'static Calls> {
        ks_bench_recorder_unlocked
    }

    fn shape(writers: usize, capacity: usize) -> (usize, usize) {
        (writers, capacity)
    }
}

/// A ring for each writer.
pub(super) enum CkEach {}

impl Kind for CkEach {
    const NAME: &'static str = "ck_ring each";

    fn calls() -> Option<&'static Calls> {
        ks_bench_ck_spsc
    }

    fn shape(_: usize, capacity: usize) -> (usize, usize) {
        (1, capacity)
    }
}

/// One ring for all.
pub(super) enum CkShared {}

impl Kind for CkShared {
    const NAME: &'static str = "ck_ring shared";

    fn calls() -> Option<&'static Calls> {
        ks_bench_ck_mpmc
    }

    fn shape(writers: usize, capacity: usize) -> (usize, usize) {
        (writers, writers * capacity)
    }
}

struct Owned(&'static Calls, CPtr);

impl Drop for Owned {
    fn drop(&mut self) {
        let _kernel = KernelCpuIds::native();
        // SAFETY: its last end has gone.
        unsafe { (self.0.destroy)(self.1) }
    }
}

/// A writer's or a reader's end. A ring has no more of either than its kind allows.
pub(super) struct End(Arc<Owned>);

pub(super) struct InC<K>(PhantomData<K>);

impl<K: Kind> Ring for InC<K> {
    const NAME: &'static str = K::NAME;
    type Writer = End;
    type Reader = End;

    fn lanes(writers: usize, capacity: usize) -> Vec<(End, End)> {
        let (calls, _kernel) = (K::calls().expect("it was built"), KernelCpuIds::native());
        let (sharers, capacity) = K::shape(writers, capacity);
        let lanes = |_| {
            let ring = Arc::new(Owned(calls, (calls.create)(capacity as c_uint)));
            (0..sharers).map(move |_| (End(ring.clone()), End(ring.clone())))
        };
        (0..writers / sharers).flat_map(lanes).collect()
    }

    fn write(End(ring): &mut End, record: Record) -> bool {
        // SAFETY: the ring is live, and allows this end.
        unsafe { (ring.0.write_one)(ring.1, &record) }
    }

    fn drain(End(ring): &mut End, cpu: usize, most: usize, mut each: impl FnMut(Record)) {
        let mut record = [0; 2];
        for _ in 0..most {
            // SAFETY: the ring is live, and allows this end.
            if !unsafe { (ring.0.read_one)(ring.1, cpu as c_uint, &mut record) } {
                break;
            }
            each(record);
        }
    }

    fn fill(End(ring): &mut End, batch: usize) {
        let _kernel = KernelCpuIds::native();
        // SAFETY: the ring is live, and allows this end.
        unsafe { (ring.0.fill)(ring.1, batch) }
    }

    fn count(End(ring): &mut End, cpu: usize, most: usize) -> u64 {
        let _kernel = KernelCpuIds::native();
        // SAFETY: the ring is live, and allows this end.
        unsafe { (ring.0.drain)(ring.1, cpu as c_uint, most) }
    }
}

#[cfg(test)]
mod tests {
    use kslots::platform::{Native, Platform};

    use super::*;
    use crate::harness::on_first_cpu;

    fn check<K: Kind>() {
        let (mut writer, mut reader) = InC::<K>::lanes(1, 8).remove(0);
        let (cpu, mut kept) = (Native::cpu(), Vec::new());
        InC::<K>::fill(&mut writer, 8);
        InC::<K>::drain(&mut reader, cpu, 3, |record| kept.push(record[0]));
        assert_eq!(
            (kept, InC::<K>::count(&mut reader, cpu, 99)),
            (vec![0, 1, 2], 5)
        );
    }

    #[test]
    fn each_ring_in_c_delivers_a_whole_batch_in_order() {
        on_first_cpu(check::<Header>);
        if CkEach::calls().and(CkShared::calls()).is_some() {
            on_first_cpu(check::<CkEach>);
            on_first_cpu(check::<CkShared>);
        }
    }
}

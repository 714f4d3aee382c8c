//! A reserved head, on the real kernel.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use kslots::recorder::{Builder, Event};
use kslots_support::counting::Event::{Commit, Fence, Locked, RestartBarrier};
use kslots_support::counting::{Counting, Eager, count};
use kslots_support::needs::{self, Need};
use kslots_support::process::{allowed_cpus, pin_to};
use kslots_support::without_hanging;

#[test]
fn a_write_takes_no_locked_instruction_and_no_fence_unless_that_is_turned_off() {
    if !needs::met(&[Need::Rseq]) {
        return;
    }
    pin_to(allowed_cpus()[0]);
    let builder = Builder::new().platform::<Counting>();
    let (fixed, bytes) = (
        builder.build::<u64>(64).unwrap(),
        builder.build_bytes(1 << 18).unwrap(),
    );
    let write = || {
        fixed.try_write(1).unwrap();
        bytes.try_write_parts(1u8, &[0; 2000]).unwrap();
    };
    // The first write reserves, and a preemption may cost a later one a locked instruction.
    assert!((0..60).any(|_| count([Locked, Fence, Commit], write) == [0, 0, 4]));
    let shared = builder.reserve_words(false).build::<u64>(64).unwrap();
    let writes = || (0..64).for_each(|record| shared.try_write(record).unwrap());
    assert_eq!(count([Locked, Commit], writes), [128, 0]);
}

#[test]
fn writes_from_another_cpu_revoke_the_head_and_none_is_lost() {
    if !needs::met(&[Need::Rseq, Need::TwoCpus]) {
        return;
    }
    const REVOCATIONS: u64 = 2000;
    let cpus = allowed_cpus();
    let recorder = Builder::new()
        .platform::<Eager>()
        .build::<[u64; 2]>(1 << 12)
        .unwrap();
    let is_over = AtomicBool::new(false);
    let mut next = [0; 2];
    let mut drain = || {
        for [writer, number] in recorder.drain_on(cpus[0]).filter_map(Event::record) {
            assert_eq!(number, next[writer as usize]);
            next[writer as usize] += 1;
        }
    };
    let write = |writer, written: &mut u64| {
        *written += u64::from(recorder.try_write_on(cpus[0], [writer, *written]).is_ok())
    };
    let mut written = [0; 2];
    let [owners, strangers] = &mut written;
    without_hanging(|| {
        thread::scope(|scope| {
            scope.spawn(|| {
                pin_to(cpus[1]);
                while RestartBarrier.count() < REVOCATIONS {
                    write(1, strangers);
                }
                is_over.store(true, Relaxed);
            });
            pin_to(cpus[0]);
            while !is_over.load(Relaxed) {
                (0..1000).for_each(|_| write(0, owners));
                drain();
            }
        });
    });
    drain();
    assert_eq!(next, written);
}

//! Single writes and drains, from more threads than CPUs.

use std::hint::black_box;
use std::sync::Mutex;

use kslots::platform::{Native, Platform};

use super::BATCH;
use super::rings::Ring;
use crate::harness::Suite;

/// Each thread drains after this many writes, so a ring fills only if a stalled caller blocks it.
const WRITES: usize = 16;

pub(super) fn add<R: Ring>(suite: &mut Suite) {
    suite.tail(
        "16 writes and a drain",
        &["write", "drain", "dropped write"],
        R::NAME,
        |tail_run| {
            let lanes = Mutex::new(R::lanes(tail_run.threads, BATCH));
            tail_run.run(|_| {
                let lane = lanes.lock().expect("no holder panics").pop();
                let (mut writer, mut reader) = lane.expect("each thread has a lane");
                let cpu = Native::cpu();
                move |watch| {
                    for serial in 0..WRITES as u64 {
                        watch.start();
                        let written = black_box(R::write(&mut writer, [serial, !serial]));
                        watch.stop(if written { 0 } else { 2 });
                    }
                    watch.time(1, || {
                        R::drain(&mut reader, cpu, WRITES, |record| _ = black_box(record))
                    });
                }
            })
        },
    );
}

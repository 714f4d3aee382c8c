//! Far more writers than CPUs, so that many are preempted in mid-write.

use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use kslots::platform::{Native, Platform};
use kslots::recorder::Builder;

use super::rings::Record;
use crate::harness::{Goal, Suite, cpu_count};

const THREADS_FOR_EACH_CPU: usize = 8;
const LENGTH: Duration = Duration::from_millis(500);

/// Each thread writes 16 records and drains its CPU's buffer, again and again.
fn percent_dropped(reserves: bool) -> f64 {
    let recorder = Builder::new()
        .reserve_words(reserves)
        .build::<Record>(super::BATCH);
    let (recorder, end) = (
        recorder.expect("it fits in memory"),
        Instant::now() + LENGTH,
    );
    let work = || {
        let (mut written, mut delivered) = (0, 0);
        while Instant::now() < end {
            for _ in 0..64 {
                (0..16).for_each(|serial| _ = recorder.try_write([serial; 2]));
                written += 16;
                delivered += recorder
                    .drain_on(Native::cpu())
                    .filter_map(|event| event.record())
                    .count();
            }
        }
        (written, delivered)
    };
    let (written, delivered) = thread::scope(|scope| {
        let threads =
            Vec::from_iter((0..THREADS_FOR_EACH_CPU * cpu_count()).map(|_| scope.spawn(work)));
        let counts = threads
            .into_iter()
            .map(|thread| thread.join().expect("it does not panic"));
        counts.fold((0, 0), |all, one| (all.0 + one.0, all.1 + one.1))
    });
    let left = recorder.drain().filter_map(|event| event.record()).count();
    100.0 * (written - delivered - left) as f64 / written as f64
}

pub(super) fn add(suite: &mut Suite) {
    for (name, reserves) in [("kslots", true), ("kslots, locked", false)] {
        let (name, figure) = (format!("{name}: percent dropped"), OnceLock::new());
        let text = "8 threads a CPU, drained as they go: under 0.1% dropped";
        suite.require(text, name, Goal::AtMost(0.1), move |_| {
            Some(*figure.get_or_init(|| percent_dropped(reserves)))
        });
    }
}

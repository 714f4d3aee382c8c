//! Records of mixed lengths, beside a bare copy into a ring.

use std::hint::black_box;
use std::time::{Duration, Instant};

use kslots::recorder::Recorder;

use crate::harness::{OURS, Suite, on_first_cpu};

const WORKLOAD: &str = "fill, mixed lengths";
const BARE: &str = "a bare copy";
const LONGEST: usize = 1024;
/// They take about 140 KiB, as a batch of short records does.
const BATCH: usize = 256;
const RING: usize = 1 << 18;

/// Times the batches that `write` takes, with `empty` between them. The lengths do not repeat soon
/// enough for a branch predictor to learn them.
fn time(count: u64, mut write: impl FnMut(&[u8]), mut empty: impl FnMut(usize)) -> Duration {
    let mut random = fastrand::Rng::with_seed(1);
    let (source, mut spent) = (black_box([7; LONGEST]), Duration::ZERO);
    let batches = count.div_ceil(BATCH as u64);
    for _ in 0..batches {
        let lengths: [u16; BATCH] = std::array::from_fn(|_| random.u16(16..=LONGEST as u16));
        let start = Instant::now();
        lengths.iter().for_each(|&len| write(&source[..len.into()]));
        spent += start.elapsed();
        empty(BATCH);
    }
    spent.mul_f64(count as f64 / (batches * BATCH as u64) as f64)
}

pub(super) fn add(suite: &mut Suite) {
    suite.case(WORKLOAD, 1, OURS, || {
        let recorder = Recorder::with_bytes(RING).expect("the recorder fits in memory");
        move |count| {
            let empty = |written| {
                let mut delivered = 0;
                let Ok(()) = recorder.try_visit(|event| {
                    delivered += usize::from(event.record().is_some());
                    Ok::<(), std::convert::Infallible>(())
                });
                assert_eq!(delivered, written);
            };
            on_first_cpu(|| {
                time(
                    count,
                    |record| _ = recorder.try_write_parts((), record),
                    empty,
                )
            })
        }
    });
    suite.case(WORKLOAD, 1, BARE, || {
        let (mut ring, mut head) = (vec![1u8; RING + LONGEST], 0);
        move |count| {
            let write = |record: &[u8]| {
                ring[head..][..record.len()].copy_from_slice(record);
                head = (head + record.len().next_multiple_of(8)) % RING;
            };
            let spent = on_first_cpu(|| time(count, write, |_| ()));
            black_box(&ring);
            spent
        }
    });
    let text = "Lengths from 16 to 1,024 bytes: within 1.5× of a bare copy into a ring";
    suite.require_time(text, (WORKLOAD, 1, OURS), (WORKLOAD, 1, BARE), 1.5);
}

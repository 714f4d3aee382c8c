//! The recorder's contenders do the job that they are timed on.

use kslots::platform::{Native, Platform};
use kslots_bench::harness::{Host, Run, on_first_cpu};
use kslots_bench::recorder::rings::{Kslots, Locked, Queue, Ring, Rtrb};

/// What comes out after six records are offered to a ring with room for four.
fn kept<R: Ring>() -> Vec<u64> {
    on_first_cpu(|| {
        let (mut writer, mut reader) = R::lanes(1, 4).remove(0);
        (0..6).for_each(|serial| _ = R::write(&mut writer, [serial; 2]));
        let mut kept = Vec::new();
        R::drain(&mut reader, Native::cpu(), 6, |record| kept.push(record[1]));
        kept
    })
}

#[test]
fn each_contender_holds_its_capacity_in_order() {
    for kept in [kept::<Kslots>, kept::<Queue>, kept::<Locked>, kept::<Rtrb>] {
        assert_eq!(kept(), [0, 1, 2, 3]);
    }
    assert_eq!(kept::<Kslots<true>>(), [2, 3, 4, 5]);
}

#[test]
fn every_row_finds_its_cases_and_the_small_ones_deliver() {
    let threads = vec![1, 2];
    let suite = kslots_bench::recorder::suite(&Host { threads });
    let mut run = Run::default();
    for case in suite.cases() {
        // A case that delivers nothing panics. The large buffers are slow without optimization.
        let large = case.workload.contains("large");
        let time = (!large).then(|| (case.build)()(300));
        run.record(case.key(), time.map_or(1.0, |time| time.as_secs_f64()));
    }
    assert_eq!(suite.unmeasured(&run), [""; 0]);
    assert_eq!(suite.idle_tails(), [""; 0]);
}

//! The counts on 256 simulated CPUs, which are exact, and the baselines that only they use.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, iter};

use kslots_bench::scaling::results::{LINEAR, measure, targets};
use kslots_bench::scaling::rings::Rings;
use kslots_bench::scaling::spread_bitmap::SpreadBitmap;
use kslots_bench::scaling::{Kind, machine, page, tables, workloads};
use kslots_sim::{Length, Sim, simulate, work};

#[test]
fn a_steady_state_makes_no_transfer_and_scales_in_proportion() {
    let mut steady = workloads();
    steady.retain(|workload| workload.kind != Kind::Hard);
    for workload in &mut steady {
        workload.contenders.truncate(1);
    }
    let targets = targets(&measure(&steady, &[]));
    for target in &targets {
        let scales = (LINEAR..1.01).contains(&target.share_of_linear);
        assert!(target.transfers == 0 && scales, "{target:?}");
    }
    let found = targets.iter().map(|it| (it.workload, it.locked, it.met));
    let expected = [
        ("get and put", 1.0, true),
        ("acquire and release", 1.0, true),
        ("a task's request", 4.0, true),
        ("a task's request on its CPU", 6.0, true),
        ("tasks come and go", 4.0, true),
        ("lookup", 0.0, true),
        ("lookup, no reader", 1.0, true),
        ("record", 1.0, true),
        ("record, overwriting", 1.0, true),
    ];
    assert_eq!(Vec::from_iter(found), expected);
    assert_published("targets", &tables::targets(&targets));
}

/// The page is the record of every count, so a change to any has to be published.
#[track_caller]
fn assert_published(name: &str, table: &str) {
    // Elsewhere a padded value may be shorter than the longer line.
    if align_of::<crossbeam_utils::CachePadded<u8>>() != kslots_sim::MAX_LINE {
        return;
    }
    let text = fs::read_to_string(page::path()).unwrap();
    let published = &text[page::locate(&text, name).unwrap()];
    assert!(
        published == table,
        "the counts have moved from\n{published}to\n{table}If that is meant, run \
         `cargo xtask bench scaling --publish`, and check the page's account of the losses."
    );
}

fn assert_counts(structure: &str) {
    let mut own = workloads();
    own.retain(|workload| workload.structure == structure);
    assert_published(structure, &tables::counts(&measure(&own, &[])));
}

#[test]
fn the_freelists_counts_are_as_published() {
    assert_counts("freelist");
}

#[test]
fn the_xol_slots_counts_are_as_published() {
    assert_counts("xol");
}

#[test]
fn the_ledgers_counts_are_as_published() {
    assert_counts("breakpoint");
}

#[test]
fn the_function_tables_counts_are_as_published() {
    assert_counts("function-table");
}

#[test]
fn the_recorders_counts_are_as_published() {
    assert_counts("recorder");
}

#[test]
fn a_design_that_shares_a_line_misses_the_targets() {
    let mut list = workloads().swap_remove(0);
    let mut shared = list.contenders[4];
    assert_eq!(shared.name, "sbitmap");
    shared.name = list.contenders[0].name;
    list.contenders = vec![shared];
    list.kind = Kind::Steady { locked: None };
    let target = targets(&measure(&[list], &[])).remove(0);
    assert!(target.transfers > 0 && target.share_of_linear < LINEAR && !target.met);
}

#[test]
fn no_count_depends_on_where_the_heap_puts_things() {
    for workload in workloads() {
        for contender in &workload.contenders {
            let first = (contender.run)(machine(8, 128));
            let _in_the_way = Vec::from_iter((0..300).map(|size| vec![0u8; 16 * size + 1]));
            let second = (contender.run)(machine(8, 128));
            assert_eq!(first, second, "{}: {}", workload.name, contender.name);
        }
    }
}

/// Lends under contention, and then must still have every number, once.
fn lends_each_number_once(
    count: usize,
    get: impl Fn(usize) -> Option<usize>,
    put: impl Fn(usize, usize),
) {
    let held = Vec::from_iter((0..count).map(|_| AtomicBool::new(false)));
    let length = Length {
        warm_up: 0,
        operations: 2_000,
    };
    simulate(machine(8, 64), length, |cpu| {
        let numbers = Vec::from_iter((0..cpu).filter_map(|_| get(cpu)));
        for &number in &numbers {
            assert!(!held[number].swap(true, Relaxed), "{number} is lent twice");
        }
        work(100.0);
        for &number in &numbers {
            held[number].store(false, Relaxed);
            put(cpu, number);
        }
        numbers.len() as u64
    });
    let mut left = Vec::from_iter(iter::from_fn(|| get(3)).take(count + 1));
    left.sort_unstable();
    assert_eq!(left, Vec::from_iter(0..count));
}

#[test]
fn the_rings_lend_each_number_once() {
    for count in [1, 8, 31, 300] {
        let rings = Rings::<Sim>::new(count, 8);
        lends_each_number_once(count, |cpu| rings.try_get(cpu), |cpu, n| rings.put(cpu, n));
    }
}

#[test]
fn the_spread_bitmap_lends_each_number_once() {
    for count in [1, 8, 31, 300] {
        for new in [SpreadBitmap::<Sim>::new, SpreadBitmap::a_word_each] {
            let bits = new(count, 8);
            lends_each_number_once(count, |cpu| bits.try_get(cpu), |cpu, n| bits.put(cpu, n));
        }
    }
}

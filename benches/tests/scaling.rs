//! The counts on 256 simulated CPUs, which are exact, and the baselines that only they use.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, iter};

use kslots_bench::freelist::objpool::Rings;
use kslots_bench::harness::verdict::{Verdict, requirements};
use kslots_bench::scaling::requirements::judge;
use kslots_bench::scaling::results::measure;
use kslots_bench::scaling::sbitmap::Sbitmap;
use kslots_bench::scaling::{Kind, PAGE, Workload, machine, tables, workloads};
use kslots_sim::{Length, Sim, simulate, work};

/// The verdict on the steady state, were this the only workload, and its first contender ours.
fn verdict(mut workload: Workload) -> Verdict {
    workload.contenders.truncate(1);
    requirements(&judge(&measure(&[workload], &[])))[0].verdict()
}

#[test]
fn a_steady_state_makes_no_transfer_and_scales_in_proportion() {
    for mut workload in workloads().into_iter().filter(|it| it.kind != Kind::Hard) {
        let name = workload.name;
        // With no rseq, a recorder's write takes two locked instructions. Its counts are published.
        if workload.structure == "recorder" {
            workload.kind = Kind::Steady { one_locked: false };
        }
        assert_eq!(verdict(workload), Verdict::Met, "{name}");
    }
}

#[test]
fn xol_is_judged_with_the_slots_that_x86_really_has() {
    let real_size = workloads()
        .into_iter()
        .find(|it| it.name == "31 slots, seldom all held");
    assert_eq!(verdict(real_size.unwrap()), Verdict::Missed);
}

#[test]
fn xol_slots_move_to_the_few_cpus_that_are_busy() {
    let few_busy = workloads()
        .into_iter()
        .find(|it| it.name == "31 slots, the last 16 CPUs busy");
    assert_eq!(verdict(few_busy.unwrap()), Verdict::Met);
}

/// The page is the record of every count, so a change to any has to be published.
#[track_caller]
fn assert_published(name: &str, table: &str) {
    // Elsewhere a padded value may be shorter than the longer line.
    if align_of::<crossbeam_utils::CachePadded<u8>>() != kslots_sim::MAX_LINE {
        return;
    }
    let section = format!("<!-- bench:{name} -->\n\n{table}\n<!-- /bench -->");
    assert!(
        fs::read_to_string(PAGE).unwrap().contains(&section),
        "the counts have moved to\n{table}If that is meant, run \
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
fn a_design_that_shares_a_line_misses_the_requirement() {
    let mut list = workloads().swap_remove(0);
    let mut shared = list.contenders[4];
    assert_eq!(shared.name, "sbitmap");
    shared.name = list.contenders[0].name;
    list.contenders = vec![shared];
    list.kind = Kind::Steady { one_locked: false };
    assert_eq!(verdict(list), Verdict::Missed);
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
        for new in [Sbitmap::<Sim>::new, Sbitmap::a_word_each] {
            let bits = new(count, 8);
            lends_each_number_once(count, |cpu| bits.try_get(cpu), |cpu, n| bits.put(cpu, n));
        }
    }
}

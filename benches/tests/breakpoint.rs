//! The baselines decide as the ledger does, and the suite is whole.

use kslots::breakpoint::{Builder, Kind, Registers, Target};
use kslots_bench::breakpoint::list_walk::ListWalk;
use kslots_bench::breakpoint::published::Published;
use kslots_bench::breakpoint::{Baseline, Breakpoint, SLOTS, suite};
use kslots_bench::harness::{Host, Run};

fn agrees_with_the_ledger<B: Baseline>() {
    const CPUS: usize = 3;
    const TASKS: usize = 6;
    let ledger = Builder::new()
        .cpus(CPUS)
        .build(Registers::Shared(SLOTS))
        .unwrap();
    let (baseline, tasks) = (B::new(CPUS, TASKS, 0), [(); TASKS].map(|()| ledger.task()));
    // The last row is for the CPUs' own.
    let mut held = [const { [const { None }; SLOTS] }; TASKS + 1];
    let (mut random, mut refused) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..20_000 {
        let (row, index, cpu) = (
            random.usize(..=TASKS),
            random.usize(..SLOTS),
            random.usize(..CPUS),
        );
        if let Some((old, _reservation)) = held[row][index].take() {
            baseline.release(0, old);
            continue;
        }
        let (target, task, cpu) = match tasks.get(row) {
            None => (Target::cpu(cpu), None, Some(cpu)),
            Some(task) if random.bool() => (Target::task(task), Some(row), None),
            Some(task) => (Target::task_on(task, cpu), Some(row), Some(cpu)),
        };
        let (new, ours) = (
            Breakpoint { task, cpu, index },
            ledger.reserve(target, Kind::Data, 1),
        );
        assert_eq!(baseline.reserve(0, new), ours.is_ok(), "{new:?}");
        refused += usize::from(ours.is_err());
        held[row][index] = ours.ok().map(|reservation| (new, reservation));
    }
    assert!(refused > 200, "only {refused} were refused");
}

#[test]
fn the_list_walk_gives_the_ledgers_verdicts() {
    agrees_with_the_ledger::<ListWalk>();
}

#[test]
fn the_published_ledger_gives_the_ledgers_verdicts() {
    agrees_with_the_ledger::<Published>();
}

#[test]
fn the_cases_run_and_every_row_finds_its_own() {
    let suite = suite(&Host {
        threads: vec![1, 2],
    });
    let mut run = Run::default();
    for case in suite.cases() {
        // Unoptimized, these take seconds, and they share their code with cases that do run.
        if case.contender != "list walk" && !case.workload.contains("1000000") {
            (case.build)()(50);
        }
        run.record(case.key(), 1.0);
    }
    assert_eq!(suite.unmeasured(&run), [""; 0]);
    assert_eq!(suite.idle_tails(), [""; 0]);
}

//! The ledger's promises, one by one, on one thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use kslots::breakpoint::Kind::{Data, Instruction};
use kslots::breakpoint::{
    Builder, Class, Ledger, Registers, RequestError, Reservation, Target, Task,
};
use kslots::platform::Native;
use kslots::{Error, MAX_CPUS};
use kslots_support::allocator::{Usage, measure, refusing_after};

use crate::ledger;

#[test]
fn it_is_a_maximum_of_sums_and_not_a_sum_of_maxima() {
    let ledger = ledger::<Native>(2);
    let task = ledger.task();
    let _cpu = ledger.reserve(Target::cpu(0), Data, 3).unwrap();
    let _bound = ledger.reserve(Target::task_on(&task, 1), Data, 3).unwrap();
    assert_eq!(ledger.room(Target::task(&task), Data), Ok(1));
}

/// hw_breakpoint, 2013: a task's breakpoint was not counted on an offline CPU.
#[test]
#[cfg_attr(miri, ignore = "too long for Miri")]
fn a_task_counts_on_a_cpu_that_never_runs_and_the_refusal_says_so() {
    let ledger = ledger::<Native>(MAX_CPUS);
    let (task, last) = (ledger.task(), Target::cpu(MAX_CPUS - 1));
    let _task = ledger.reserve(Target::task(&task), Data, 3).unwrap();
    let _cpu = ledger.reserve(last.clone(), Data, 1).unwrap();
    for target in [last, Target::task(&task)] {
        assert_eq!(
            ledger.reserve(target, Data, 1).unwrap_err().to_string(),
            "too few shared registers left on CPU 8191: the CPU holds 1 and a task 3"
        );
    }
}

#[test]
fn what_is_another_ledgers_is_an_error_and_changes_nothing() {
    let (ours, theirs) = (ledger::<Native>(2), ledger::<Native>(2));
    let (task, stranger) = (ours.task(), theirs.task());
    let own = ours.reserve(Target::task_on(&task, 0), Data, 1).unwrap();
    let foreign = theirs.reserve(Target::task(&stranger), Data, 1).unwrap();
    let mut copies = Vec::new();
    let errors = [
        ours.reserve(Target::task(&stranger), Data, 1).err(),
        ours.room(Target::task(&stranger), Data).err(),
        ours.inherit(&stranger, [&own], &mut copies).err(),
        ours.inherit(&task, [&own, &foreign], &mut copies).err(),
    ];
    assert_eq!(errors, [Some(RequestError::OtherLedger); 4]);
    assert!(copies.is_empty());
    assert_eq!(ours.room(Target::cpu(0), Data), Ok(3));
    assert_eq!(theirs.room(Target::cpu(0), Data), Ok(3));
}

#[test]
fn a_bad_request_names_its_cause() {
    let registers = Registers::Separate {
        instruction: 0,
        data: 32,
    };
    let ledger = Builder::new().cpus(2).build(registers).unwrap();
    let error = |cpu, kind, weight| ledger.reserve(Target::cpu(cpu), kind, weight).unwrap_err();
    let cpu = usize::MAX;
    assert_eq!(
        error(cpu, Data, 1),
        RequestError::NoSuchCpu { cpu, cpus: 2 }
    );
    assert_eq!(error(0, Data, 0), RequestError::ZeroWeight);
    assert_eq!(
        error(0, Instruction, 1),
        RequestError::NoRegisters(Class::Instruction)
    );
    assert!(matches!(
        error(0, Data, usize::MAX),
        RequestError::NoSpace(_)
    ));
    assert!(!ledger.in_use());
}

#[test]
fn a_size_past_its_limit_or_a_lack_of_memory_is_an_error() {
    let build = |cpus, slots| {
        Builder::new()
            .cpus(cpus)
            .build(Registers::Shared(slots))
            .err()
    };
    for (cpus, slots, cause) in [
        (0, 4, "CPU count"),
        (MAX_CPUS + 1, 4, "CPU count"),
        (1, 33, "register count"),
    ] {
        assert!(
            matches!(build(cpus, slots), Some(Error::OutOfRange { what, .. }) if what == cause)
        );
    }
    assert!(matches!(
        refusing_after(0, || build(1, 4)),
        Some(Error::OutOfMemory { .. })
    ));
}

#[test]
fn a_failed_allocation_at_any_point_leaks_no_slot_and_no_memory() {
    let ledger = ledger::<Native>(8);
    let parent = ledger.task();
    let on = |cpu| ledger.reserve(Target::task_on(&parent, cpu), Data, 1);
    let held = Vec::from_iter((0..8).map(|cpu| on(cpu).unwrap()));
    assert_eq!(
        refusing_after(0, || on(0).err()),
        Some(RequestError::OutOfMemory)
    );
    assert_eq!(ledger.room(Target::cpu(0), Data), Ok(3));

    let inherits = |&grants: &usize| {
        let (inherited, usage) = measure(|| {
            let (child, mut copies) = (ledger.task(), Vec::new());
            let result = refusing_after(grants, || ledger.inherit(&child, &held, &mut copies));
            let room = ledger.room(Target::task(&child), Data).unwrap();
            let expected = if result.is_ok() { (3, 8) } else { (4, 0) };
            assert_eq!((room, copies.len()), expected);
            drop(copies);
            result.is_ok()
        });
        assert_eq!(usage.kept, 0);
        inherited
    };
    assert!((0..).find(inherits).unwrap() > 8);
}

#[test]
fn only_a_task_on_one_cpu_allocates() {
    let ledger = ledger::<Native>(2);
    let ((), usage) = measure(|| {
        let task = ledger.task();
        for target in [Target::task(&task), Target::cpu(1)] {
            ledger
                .reserve(target, Data, 1)
                .unwrap()
                .modify(Data, 4)
                .unwrap();
        }
    });
    assert_eq!(usage, Usage::NONE);
    assert!(size_of::<Task>() <= 64);
}

#[test]
fn a_panic_among_the_parents_leaves_the_child_with_nothing() {
    let ledger = ledger::<Native>(2);
    let (parent, child) = (ledger.task(), ledger.task());
    let held = ledger
        .reserve(Target::task_on(&parent, 1), Data, 1)
        .unwrap();
    let parents = (0..2).map(|index| [&held].get(index).copied().expect("planted"));
    let mut copies = Vec::new();
    catch_unwind(AssertUnwindSafe(|| {
        ledger.inherit(&child, parents, &mut copies)
    }))
    .unwrap_err();
    assert!(copies.is_empty());
    assert_eq!(ledger.room(Target::task(&child), Data), Ok(4));
}

#[test]
fn dropping_a_task_releases_what_was_forgotten() {
    let ledger = ledger::<Native>(2);
    for cpu in [None, Some(1)] {
        let task = ledger.task();
        let target = cpu.map_or(Target::task(&task), |cpu| Target::task_on(&task, cpu));
        // Forgotten, but where a leak checker still finds its memory.
        static KEPT: AtomicPtr<()> = AtomicPtr::new(std::ptr::null_mut());
        let forgotten = Box::into_raw(Box::new((
            KEPT.load(Relaxed),
            ledger.reserve(target, Data, 2),
        )));
        KEPT.store(forgotten.cast(), Relaxed);
        assert!(ledger.in_use());
        drop(task);
        assert!(!ledger.in_use());
    }
}

#[test]
fn one_struct_can_own_a_task_and_its_reservations_and_cross_threads() {
    struct Thread<'a>(Arc<Task<'a>>, Vec<Reservation<'a>>);

    let ledger = Ledger::new(Registers::Shared(4)).unwrap();
    let mut thread = Thread(Arc::new(ledger.task()), Vec::new());
    let target = Target::task_on(thread.0.clone(), 0);
    thread.1.push(ledger.reserve(target, Data, 4).unwrap());
    assert_eq!(ledger.room(Target::cpu(0), Data), Ok(0));
    std::thread::scope(|scope| drop(scope.spawn(|| drop(thread))));
    assert!(!ledger.in_use());
}

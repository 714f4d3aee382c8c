//! Requests racing one another. Histories are judged only under sequential consistency, so where
//! two race for one register, the scenario also says that exactly one wins.
//!
//! Threads that share a shard are on CPUs 0 and 2 of a ledger for two. On one CPU the C's could not
//! interleave as the Rust's do, since its spinlocks turn preemption off.

use std::cell::Cell;

use kslots::breakpoint::{Kind, Registers, Registers::Shared};
use kslots_check::Model;
use kslots_support::breakpoint::spec::Request::{
    self, Exit, InUse, Inherit, Modify, Release, Reserve, Room,
};
use kslots_support::breakpoint::spec::{Breakpoint, Outcome};
use kslots_support::scenario;

use crate::history::{C, Ledger, Rust, cpu, holding, task, task_on};

const ONE_EACH: Registers = Registers::Separate {
    instruction: 1,
    data: 1,
};
const THAW: &str = "breakpoint: waited for the thaw";

fn asks<L: Ledger>(request: Request) -> impl Fn(&L) {
    move |ledger| _ = ledger.ask(request.clone())
}

fn tries<L: Ledger>(request: Request) -> impl Fn(&L) {
    move |ledger| _ = ledger.try_ask(request.clone())
}

fn instruction(breakpoint: Breakpoint) -> Breakpoint {
    Breakpoint {
        kind: Kind::Instruction,
        ..breakpoint
    }
}

/// Two threads, on CPUs 0 and 1, of whose requests exactly one is admitted.
fn one_wins<L: Ledger>(model: Model<L>, requests: [Request; 2]) -> Model<L> {
    // Each thread writes its own, and only the final check reads them.
    let won: &'static [Cell<bool>; 2] = Box::leak(Box::default());
    let racing = requests
        .into_iter()
        .enumerate()
        .fold(model, |model, (index, request)| {
            model.thread(index, move |ledger| {
                won[index].set(ledger.ask(request.clone()) == Outcome::Done)
            })
        });
    racing
        .finally(|_| assert_ne!(won[0].get(), won[1].get()))
        .require("refused")
}

scenario! {
    fn a_task_and_a_cpu_race_for_the_last_slot<L: Ledger>() -> Model<L> {
        one_wins(holding(Shared(1), &[]), [Reserve(0, cpu(0)), Reserve(1, task(0))])
            .require_path(THAW)
    }
}

scenario! {
    fn a_bound_task_and_its_cpu_race_for_the_last_slot<L: Ledger>() -> Model<L> {
        one_wins(holding(Shared(2), &[task(0)]), [Reserve(1, task_on(0, 1)), Reserve(2, cpu(1))])
            .require_path(THAW)
    }
}

scenario! {
    fn an_unbound_request_counts_where_its_task_is_bound<L: Ledger>() -> Model<L> {
        one_wins(holding(Shared(2), &[task_on(0, 1)]), [Reserve(1, cpu(1)), Reserve(2, task(0))])
    }
}

scenario! {
    fn two_cpu_requests_race_for_the_last_slot<L: Ledger>() -> Model<L> {
        one_wins(holding(Shared(1), &[]), [Reserve(0, cpu(1)), Reserve(1, cpu(1))])
    }
}

scenario! {
    fn one_task_races_itself_from_two_cpus<L: Ledger>() -> Model<L> {
        one_wins(holding(Shared(1), &[]), [Reserve(0, task(0)), Reserve(1, task_on(0, 1))])
    }
}

scenario! {
    fn a_modify_between_classes_races_a_cpu_for_the_new_one<L: Ledger>() -> Model<L> {
        let model = holding(ONE_EACH, &[instruction(task(0))]);
        one_wins(model, [Modify(0, Kind::Data, 1), Reserve(1, cpu(1))])
    }
}

scenario! {
    fn an_inheritance_is_all_or_nothing_beside_a_cpu<L: Ledger>() -> Model<L> {
        let model = holding(Shared(3), &[task(0), task_on(0, 1), task(1)]);
        one_wins(model, [Inherit(1, vec![(0, 3), (1, 4)]), Reserve(5, cpu(1))])
            .require_path("breakpoint: inheritance undone")
    }
}

scenario! {
    fn a_refused_modify_never_lets_go_of_its_old_register<L: Ledger>() -> Model<L> {
        holding::<L>(ONE_EACH, &[instruction(cpu(0)), task(1)])
            .thread(0, asks(Modify(0, Kind::Data, 1)))
            .thread(1, |ledger| assert_ne!(ledger.ask(Reserve(2, instruction(task(0)))), Outcome::Done))
            .require("refused")
    }
}

scenario! {
    fn a_modify_is_never_seen_in_both_classes_or_in_neither<L: Ledger>() -> Model<L> {
        holding::<L>(ONE_EACH, &[instruction(task_on(0, 0))])
            .thread(0, asks(Modify(0, Kind::Data, 1)))
            .thread(1, |ledger| {
                let rooms = [cpu(0), instruction(cpu(0))].map(|asked| ledger.ask(Room(asked)));
                assert_ne!(rooms, [Outcome::Count(0); 2]);
                assert_eq!(ledger.ask(InUse), Outcome::Count(1));
            })
    }
}

scenario! {
    fn different_tasks_on_different_cpus_never_wait_for_each_other<L: Ledger>() -> Model<L> {
        let churn = |number: usize| move |ledger: &L| kslots_check::lock_free(|| {
            ledger.must(Reserve(number, task_on(number, 0)));
            ledger.must(Reserve(2 + number, task(number)));
            ledger.must(Release(number));
        });
        holding(Shared(2), &[]).thread(0, churn(0)).thread(1, churn(1))
    }
}

scenario! {
    /// The sweep must not add the shard that a task has left to one that it had yet to enter.
    fn a_task_that_migrates_is_counted_once<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(1), &[])
            .thread(1, |ledger| {
                if ledger.ask(Reserve(0, task(0))) == Outcome::Done {
                    ledger.must(Release(0));
                }
            })
            .migration(0)
            .thread(2, asks(Reserve(1, cpu(0))))
            .require("refused")
            .require_path(THAW)
    }
}

scenario! {
    fn two_tasks_may_share_a_shard<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(2), &[task(0)])
            .thread(0, asks(Modify(0, Kind::Data, 2)))
            .thread(2, |ledger| {
                ledger.must(Reserve(1, task(1)));
                ledger.must(Exit(1));
            })
    }
}

scenario! {
    fn a_release_may_race_its_tasks_exit<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(2), &[task_on(0, 1), task(0)])
            .thread(0, asks(Exit(0)))
            .thread(1, |ledger| {
                ledger.must(Release(0));
                ledger.ask(Reserve(2, task(0)));
            })
            .require("exited")
    }
}

scenario! {
    fn a_try_on_another_cpu_is_busy_or_right<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(1), &[])
            .thread(0, asks(Reserve(0, cpu(0))))
            .thread(1, |ledger| {
                ledger.try_ask(Reserve(1, cpu(0)));
                ledger.try_ask(Reserve(2, task(0)));
            })
            .require("busy")
            .require("refused")
    }
}

scenario! {
    fn a_task_waits_out_a_freezer_that_only_tries<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(1), &[])
            .thread(0, tries(Reserve(0, cpu(0))))
            .thread(1, asks(Reserve(1, task(0))))
            .require("busy")
            .require("refused")
            .require_path(THAW)
    }
}

scenario! {
    /// The BPF freelist, 2026: a call nested in another on the same CPU span for ever.
    fn a_try_in_an_nmi_finishes_inside_any_request<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(2), &[task(0)])
            .thread(0, |ledger| {
                ledger.ask(Reserve(1, task(0)));
                ledger.ask(Reserve(2, cpu(1)));
            })
            .nmi(|ledger| {
                ledger.try_ask(Reserve(3, cpu(0)));
                ledger.try_ask(Release(0));
                ledger.try_ask(Exit(0));
            })
            .require("busy")
            .require("exited")
    }
}

scenario! {
    fn two_tasks_and_a_cpu_race_for_the_last_slot<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(1), &[])
            .thread(0, asks(Reserve(0, task(0))))
            .thread(1, asks(Reserve(1, task_on(1, 0))))
            .thread(2, asks(Reserve(2, cpu(0))))
            .require("refused")
            .require_path(THAW)
    }
}

scenario! {
    fn a_task_meets_both_kinds_of_freezer<L: Ledger>() -> Model<L> {
        holding::<L>(Shared(2), &[cpu(0)])
            .thread(0, asks(Reserve(1, task(0))))
            .thread(1, asks(Reserve(2, cpu(0))))
            .thread(2, tries(Release(0)))
            .require("busy")
            .require_path(THAW)
    }
}

/// No request of the C allocates.
#[test]
fn a_failed_allocation_leaks_no_slot() {
    let model = holding::<Rust>(Shared(2), &[task_on(0, 0), task_on(0, 1)])
        .name("a_failed_allocation_leaks_no_slot")
        .thread(0, |ledger| {
            ledger.ask(Inherit(1, vec![(0, 2), (1, 3)]));
            ledger.ask(Reserve(4, task_on(1, 0)));
        })
        .allocation_failure()
        .thread(1, asks(Reserve(5, cpu(0))))
        .require("out of memory");
    println!("{}", model.check().unwrap());
}

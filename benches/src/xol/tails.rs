//! Single acquires and releases, from more threads than CPUs.

use kslots::platform::{Native, Platform};

use super::contenders::Contender;
use super::{ample_slots, instruction, use_address};
use crate::harness::{Suite, TailRun};

type Slots = fn(TailRun) -> usize;

pub(super) fn add<C: Contender>(suite: &mut Suite) {
    let workloads: [(&str, Slots); 2] = [
        ("slots for all", |_| ample_slots()),
        // A holder that is preempted then makes others wait.
        ("a slot for each CPU", |tail_run| tail_run.cpus),
    ];
    for (workload, slots) in workloads {
        suite.tail(
            workload,
            &["acquire", "release"],
            C::NAME,
            move |tail_run| {
                let contender = &C::new(slots(tail_run), Native::cpus());
                tail_run.run(|_| {
                    let instruction = instruction(1);
                    move |watch| {
                        watch.start();
                        contender.step(&instruction, |address| {
                            use_address(address);
                            watch.stop(0);
                            watch.start();
                        });
                        watch.stop(1);
                    }
                })
            },
        );
    }
}

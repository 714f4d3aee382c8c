//! Single acquires and releases, from more threads than CPUs.

use kslots::platform::{Native, Platform};

use super::contenders::Contender;
use super::{enough, instruction, keep};
use crate::harness::{Crowd, Suite};

type Slots = fn(Crowd) -> usize;

pub(super) fn add<C: Contender>(suite: &mut Suite) {
    let workloads: [(&str, Slots); 2] = [
        ("slots for all", |_| enough()),
        // A holder that is preempted then makes others wait.
        ("a slot for each CPU", |crowd| crowd.cpus),
    ];
    for (workload, slots) in workloads {
        suite.tail(workload, &["acquire", "release"], C::NAME, move |crowd| {
            let contender = &C::new(slots(crowd), Native::cpus());
            crowd.run(|_| {
                let instruction = instruction(1);
                move |watch| {
                    watch.start();
                    contender.step(&instruction, |address| {
                        keep(address);
                        watch.stop(0);
                        watch.start();
                    });
                    watch.stop(1);
                }
            })
        });
    }
}

//! Single gets and puts, from more threads than CPUs.

use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

use super::pool::Pool;
use super::pools::Visitor;
use super::workloads::IN_FLIGHT;
use crate::harness::Suite;

pub(super) const WORKLOAD: &str = "get and put";
pub(super) const CALLS: &[&str] = &["get", "put"];

/// Adds the workload for each pool that it visits.
pub(super) struct Tails<'a>(pub(super) &'a mut Suite);

impl Visitor for Tails<'_> {
    fn visit<P: Pool>(&mut self) {
        if P::NEEDS_A_CPU_EACH {
            return;
        }
        self.0.tail(WORKLOAD, CALLS, P::NAME, |tail_run| {
            let pool = &CachePadded::new(P::new(tail_run.threads * IN_FLIGHT, Native::cpus()));
            tail_run.run(|_| {
                pool.warm_thread();
                move |watch| {
                    if let Some(held) = watch.time(0, || pool.get(|object| *object += 1)) {
                        watch.time(1, || pool.put(held));
                    }
                }
            })
        });
    }
}

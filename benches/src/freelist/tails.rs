//! Single gets and puts, from more threads than CPUs.

use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

use super::pools::{Pool, Visitor};
use super::workloads::IN_FLIGHT;
use crate::harness::Suite;

pub(super) const WORKLOAD: &str = "get and put";
pub(super) const CALLS: &[&str] = &["get", "put"];

/// Adds the workload for each pool that it visits.
pub(super) struct Tails<'a>(pub(super) &'a mut Suite);

impl Visitor for Tails<'_> {
    fn visit<P: Pool>(&mut self) {
        self.0.tail(WORKLOAD, CALLS, P::NAME, |crowd| {
            let pool = &CachePadded::new(P::new(crowd.threads * IN_FLIGHT, Native::cpus()));
            crowd.run(|_| {
                move |watch| {
                    if let Some(held) = watch.time(0, || pool.get(|object| *object += 1)) {
                        watch.time(1, || pool.put(held));
                    }
                }
            })
        });
    }
}

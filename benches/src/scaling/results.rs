//! Simulating the workloads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use kslots_sim::{MAX_CPUS, Outcome};
use serde::Serialize;

use super::{Kind, LINES, Workload, machine};

/// One contender under one workload on one machine.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Row {
    /// As in [`Workload`].
    pub structure: &'static str,
    /// The workload's name.
    pub workload: &'static str,
    /// As in [`Workload`].
    pub kind: Kind,
    /// The contender's name.
    pub contender: &'static str,
    /// How many CPUs.
    pub cpus: usize,
    /// The bytes in a line.
    pub line: usize,
    /// What happened.
    #[serde(flatten)]
    pub outcome: Outcome,
}

/// Maps on all the host's CPUs, and keeps the order. Each simulation stays on one thread.
pub(super) fn in_parallel<T: Sync, R: Send + Sync>(
    inputs: &[T],
    map: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let outputs = Vec::from_iter(inputs.iter().map(|_| OnceLock::new()));
    let next = AtomicUsize::new(0);
    let work = || {
        let claims = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        for index in claims.take_while(|&index| index < inputs.len()) {
            outputs[index].get_or_init(|| map(&inputs[index]));
        }
    };
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    outputs.into_iter().flat_map(OnceLock::into_inner).collect()
}

/// Runs each contender with each size of line on [`MAX_CPUS`], and in a steady state on one CPU
/// too. With the shorter line it also runs on each count in `between`, for the plots.
pub fn measure(workloads: &[Workload], between: &[usize]) -> Vec<Row> {
    let mut jobs = Vec::new();
    for workload in workloads {
        let least = if workload.kind == Kind::Hard { 4 } else { 1 };
        for line in LINES {
            let between = if line == LINES[0] { between } else { &[] };
            let counts = [&[1], between, &[MAX_CPUS]].concat();
            for cpus in counts.into_iter().filter(|&cpus| cpus >= least) {
                let contenders = workload.contenders.iter();
                jobs.extend(contenders.map(|contender| (workload, contender, cpus, line)));
            }
        }
    }
    in_parallel(&jobs, |&(workload, contender, cpus, line)| Row {
        structure: workload.structure,
        workload: workload.name,
        kind: workload.kind,
        contender: contender.name,
        cpus,
        line,
        outcome: (contender.run)(machine(cpus, line)),
    })
}

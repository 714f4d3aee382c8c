//! All five structures and their baselines on 1 to 256 simulated CPUs.
//! `docs/performance/scaling.md` gives the model, the workloads and the figures.

mod breakpoint;
mod command;
mod fit;
mod function_table;
mod jitter;
mod plots;
mod pool_workloads;
mod pools;
mod published;
mod recorder;
pub mod requirements;
pub mod results;
pub mod sbitmap;
pub mod tables;

use kslots_sim::{Costs, Machine, Outcome};
use serde::Serialize;

pub use command::main;

/// From `cargo bench --bench scaling -- --fit`, on 2 virtual CPUs of an AMD EPYC (Zen 3), while
/// they were far apart. So are most pairs of CPUs in a large machine, so the figures use these.
pub const FAR: Costs = Costs {
    access: 0.19,
    locked: 2.58,
    relax: 26.98,
    transfer: 94.96,
    tenure: 39.99,
    system_call: 562.27,
    wake_up: 11_660.77,
};

/// For the same CPUs while they were near: a word passed there and back in 108 ns, and a fetch-add
/// on one word took each 32 ns. These show how much a figure depends on the costs.
pub const NEAR: Costs = Costs {
    transfer: 25.0,
    tenure: 3.9,
    ..FAR
};

/// The sizes of cache line that are simulated.
pub const LINES: [usize; 2] = [64, 128];

/// A machine with these costs, and 64-byte lines.
fn machine_with(cpus: usize, costs: Costs) -> Machine {
    let line = LINES[0];
    Machine { cpus, line, costs }
}

/// The page that holds the counts.
pub const PAGE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../docs/performance/scaling.md"
);

/// A machine with the [`FAR`] costs.
pub fn machine(cpus: usize, line: usize) -> Machine {
    let costs = FAR;
    Machine { cpus, line, costs }
}

/// What a workload is to show.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Ours must make no transfer, and scale in proportion to the CPUs.
    Steady {
        /// Whether it may make only one locked instruction in an operation.
        one_locked: bool,
    },
    /// CPUs have to share. It needs at least 4.
    Hard,
}

/// One thing for the CPUs to do.
pub struct Workload {
    /// As `cargo xtask bench` names it.
    pub structure: &'static str,
    /// No two are the same.
    pub name: &'static str,
    /// What it is to show.
    pub kind: Kind,
    /// Ours, and then the baselines.
    pub contenders: Vec<Contender>,
}

/// One structure under one workload.
#[derive(Clone, Copy)]
pub struct Contender {
    /// The name in the results.
    pub name: &'static str,
    /// Builds it, laid out for this machine, and simulates it.
    pub run: fn(Machine) -> Outcome,
}

impl Kind {
    const ONE_LOCKED: Self = Self::Steady { one_locked: true };
}

impl Contender {
    fn new(name: &'static str, run: fn(Machine) -> Outcome) -> Self {
        Self { name, run }
    }
}

/// Every workload of every structure.
pub fn workloads() -> Vec<Workload> {
    let all = [
        pool_workloads::freelist(),
        pool_workloads::xol(),
        breakpoint::workloads(),
        function_table::workloads(),
        recorder::workloads(),
    ];
    all.into_iter().flatten().collect()
}

//! The breakpoint ledger's benchmarks: which workloads run, and what they must show.

mod c;
pub mod list_walk;
pub mod published;
mod tails;
mod workloads;

use kslots::breakpoint::{Builder, Kind, Registers, Target, Task};

use crate::harness::{Goal, Host, OURS, Suite, heap_bytes};
use list_walk::ListWalk;
use published::Published;
use workloads::{Fork, Size, Whom};

/// The registers of each CPU, in one class. A task has at most this many breakpoints.
pub const SLOTS: usize = 4;

/// A breakpoint of weight 1, as the baselines see it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Breakpoint {
    /// Its task, if it has one.
    pub task: Option<usize>,
    /// Its CPU, if it is bound to one.
    pub cpu: Option<usize>,
    /// Which of its task's it is, below [`SLOTS`].
    pub index: usize,
}

/// An earlier design of the ledger. Callers that overlap give different `thread`s, below `cpus`.
pub trait Baseline: Sync + 'static {
    /// A ledger in which each task already holds its first `held` breakpoints, unbound.
    fn new(cpus: usize, tasks: usize, held: usize) -> Self;
    /// Admits it, if it fits.
    fn reserve(&self, thread: usize, breakpoint: Breakpoint) -> bool;
    /// Releases one that was admitted.
    fn release(&self, thread: usize, breakpoint: Breakpoint);
}

const PUBLISHED: &str = "published";
const LIST_WALK: &str = "list walk";
const SINGLY: &str = "kslots, one by one";
const SHARED: &str = "kslots, Arc<Task>";

const COME_AND_GO: &str = "tasks come and go";
const REQUESTS: [(&str, Whom); 3] = [
    ("a task's request", Whom::Task),
    ("a task's request on one CPU", Whom::TaskOnCpu),
    ("a CPU's request", Whom::Cpu),
];

const USUAL: Size = Size {
    cpus: 256,
    tasks: 4096,
};
/// The first is the yardstick for the others.
const EXTREMES: [Size; 4] = [
    Size { cpus: 2, tasks: 16 },
    Size {
        cpus: 4096,
        tasks: 16,
    },
    Size {
        cpus: 2,
        tasks: 1_000_000,
    },
    Size {
        cpus: 4096,
        tasks: 1_000_000,
    },
];

/// Every case and target.
pub fn suite(host: &Host) -> Suite {
    let operation = "a task's inheritance and its exit, or for a reserve and its release";
    let mut suite = Suite::new("breakpoint", operation);
    for &threads in host
        .threads
        .iter()
        .filter(|&&threads| threads <= USUAL.cpus)
    {
        add_comparisons(&mut suite, threads);
        c::add(&mut suite, threads);
    }
    suite.case(COME_AND_GO, 1, LIST_WALK, || {
        USUAL.baseline_forks::<ListWalk>(1)
    });
    let name = format!("{COME_AND_GO}, 1T: speed over the list walk's");
    suite.target(name, Goal::AtLeast(10_000.0), |run| {
        run.speedup(COME_AND_GO, 1, &[LIST_WALK])
    });

    for size in EXTREMES {
        suite.case(&size.to_string(), 1, OURS, move || {
            size.requests(Whom::Task, 1)
        });
    }
    for size in EXTREMES.into_iter().skip(1) {
        let name = format!(
            "a task's request, {size}: time over that with {}",
            EXTREMES[0]
        );
        suite.target(name, Goal::AtMost(1.5), move |run| {
            let ns = |size: Size| run.ns(&size.to_string(), 1, OURS);
            Some(ns(size)? / ns(EXTREMES[0])?)
        });
    }
    add_memory_targets(&mut suite);
    tails::add(&mut suite);
    suite.peer(
        PUBLISHED,
        "locality: every task's request writes one shared histogram",
    );
    suite
}

fn add_comparisons(suite: &mut Suite, threads: usize) {
    let goal = match threads {
        1 => Goal::AtLeast(2.0),
        2 => Goal::AtLeast(4.0),
        _ => Goal::Report,
    };
    suite.case(COME_AND_GO, threads, PUBLISHED, move || {
        USUAL.baseline_forks::<Published>(threads)
    });
    for (contender, how, goal) in [
        (OURS, Fork::Inherit, goal),
        (SINGLY, Fork::Singly, Goal::Report),
        (SHARED, Fork::Shared, Goal::Report),
    ] {
        suite.case(COME_AND_GO, threads, contender, move || {
            USUAL.forks(how, threads)
        });
        let name =
            format!("{COME_AND_GO}, {threads}T, {contender}: speed over the published ledger's");
        suite.target(name, goal, move |run| {
            let ns = |contender| run.ns(COME_AND_GO, threads, contender);
            Some(ns(PUBLISHED)? / ns(contender)?)
        });
    }
    for (workload, whom) in REQUESTS {
        suite.case(workload, threads, OURS, move || {
            USUAL.requests(whom, threads)
        });
        suite.case(workload, threads, PUBLISHED, move || {
            USUAL.baseline_requests::<Published>(whom, threads)
        });
        let name = format!("{workload}, {threads}T: speed over the published ledger's");
        suite.target(name, Goal::Report, move |run| {
            run.speedup(workload, threads, &[PUBLISHED])
        });
    }
}

fn add_memory_targets(suite: &mut Suite) {
    let ledger = |slots| {
        Builder::new()
            .cpus(USUAL.cpus)
            .build(Registers::Shared(slots))
    };
    suite.target(
        "memory: bytes for a task with none",
        Goal::AtMost(64.0),
        move |_| {
            let ledger = ledger(SLOTS).ok()?;
            Some(size_of::<Task>() as f64 + heap_bytes(|| ledger.task()).1 as f64)
        },
    );
    for (name, cpu) in [
        ("an unbound breakpoint", None),
        ("a task's on one CPU", Some(0)),
    ] {
        suite.target(
            format!("memory: bytes for {name}"),
            Goal::Report,
            move |_| {
                let ledger = ledger(SLOTS).ok()?;
                let task = ledger.task();
                let target = cpu.map_or(Target::task(&task), |cpu| Target::task_on(&task, cpu));
                let (held, bytes) = heap_bytes(|| ledger.reserve(target, Kind::Data, 1));
                Some(size_of_val(&held.ok()?) as f64 + bytes as f64)
            },
        );
    }
    for slots in [SLOTS, 32] {
        let name = format!("memory: bytes for each CPU, with {slots} registers");
        suite.target(name, Goal::Report, move |_| {
            Some(heap_bytes(|| ledger(slots)).1 as f64 / USUAL.cpus as f64)
        });
    }
}

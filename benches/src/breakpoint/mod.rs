//! The breakpoint ledger's benchmarks: which workloads run, and what they must show.

mod c;
pub mod list_walk;
pub mod published;
mod tails;
mod workloads;

use kslots::breakpoint::{Builder, Kind, Registers, Target, Task};

use crate::harness::{Goal, Host, JUDGED_THREADS, OURS, Suite, heap_bytes};
use list_walk::ListWalk;
use published::Published;
use workloads::{Fork, Size, TargetKind};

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

const PUBLISHED: &str = "published ledger";
const LIST_WALK: &str = "list walk";
const SHARED: &str = "kslots, Arc<Task>";

const COME_AND_GO: &str = "tasks come and go";
/// The baselines have no batch calls, so this has no peer.
const IN_BATCHES: &str = "tasks come and go, with batch calls";
const CPUS_REQUEST: &str = "a CPU's request";
const REQUESTS: [(&str, TargetKind); 3] = [
    ("a task's request", TargetKind::Task),
    ("a task's request on one CPU", TargetKind::TaskOnCpu),
    (CPUS_REQUEST, TargetKind::Cpu),
];

const DEFAULT_SIZE: Size = Size {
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

/// Every case and requirement.
pub fn suite(host: &Host) -> Suite {
    let operation = "a task that comes and goes, or for a reserve and its release";
    let mut suite = Suite::new("breakpoint", operation);
    for &threads in host
        .threads
        .iter()
        .filter(|&&threads| threads <= DEFAULT_SIZE.cpus)
    {
        add_comparisons(&mut suite, threads);
        c::add(&mut suite, threads);
    }
    suite.case(COME_AND_GO, 1, LIST_WALK, || {
        DEFAULT_SIZE.baseline_forks::<ListWalk>(1)
    });
    for size in EXTREMES {
        suite.case(&size.to_string(), 1, OURS, move || {
            size.requests(TargetKind::Task, 1)
        });
    }
    add_requirements(&mut suite);
    add_memory(&mut suite);
    tails::add(&mut suite);
    suite.peer(
        PUBLISHED,
        "locality: every task's request writes one shared histogram",
    );
    suite.peer(
        LIST_WALK,
        "locality; and a cost that does not grow with the tasks and CPUs",
    );
    suite
}

fn add_comparisons(suite: &mut Suite, threads: usize) {
    for (workload, contender, how) in [
        (COME_AND_GO, OURS, Fork::OneByOne),
        (IN_BATCHES, OURS, Fork::Inherit),
        (IN_BATCHES, SHARED, Fork::Shared),
    ] {
        suite.case(workload, threads, contender, move || {
            DEFAULT_SIZE.forks(how, threads)
        });
    }
    suite.case(COME_AND_GO, threads, PUBLISHED, move || {
        DEFAULT_SIZE.baseline_forks::<Published>(threads)
    });
    for (workload, kind) in REQUESTS {
        suite.case(workload, threads, OURS, move || {
            DEFAULT_SIZE.requests(kind, threads)
        });
        suite.case(workload, threads, PUBLISHED, move || {
            DEFAULT_SIZE.baseline_requests::<Published>(kind, threads)
        });
    }
}

fn add_requirements(suite: &mut Suite) {
    let text = "Tasks come and go: 10,000× the list walk's speed";
    suite.require_speed(text, (COME_AND_GO, 1, OURS), &[LIST_WALK], 10_000.0);
    for (threads, least) in [(1, 2.0), (2, 4.0)] {
        let text = "Tasks come and go: 2× the published ledger's speed on 1 thread, and 4× on 2";
        suite.require_speed(text, (COME_AND_GO, threads, OURS), &[PUBLISHED], least);
    }
    for threads in JUDGED_THREADS {
        let text = "A CPU's request: 0.5× the published ledger's speed";
        suite.require_speed(text, (CPUS_REQUEST, threads, OURS), &[PUBLISHED], 0.5);
    }
    let [smallest, larger @ ..] = EXTREMES.map(|size| size.to_string());
    for size in larger {
        let text = "A task's request: within 1.5×, from 16 to 1,000,000 tasks and 2 to 4,096 CPUs";
        suite.require_time(text, (&size, 1, OURS), (&smallest, 1, OURS), 1.5);
    }
    suite.require_c_level_with("The C: within 1.1× of the Rust", OURS);
}

fn add_memory(suite: &mut Suite) {
    let ledger = |slots| {
        Builder::new()
            .cpus(DEFAULT_SIZE.cpus)
            .build(Registers::Shared(slots))
    };
    let text = "Memory, in Rust: at most 64 bytes for a task with no breakpoint";
    suite.require(
        text,
        "bytes for a task with none",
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
        suite.figure(format!("bytes for {name}"), move |_| {
            let ledger = ledger(SLOTS).ok()?;
            let task = ledger.task();
            let target = cpu.map_or(Target::task(&task), |cpu| Target::task_on(&task, cpu));
            let (held, bytes) = heap_bytes(|| ledger.reserve(target, Kind::Data, 1));
            Some(size_of_val(&held.ok()?) as f64 + bytes as f64)
        });
    }
    for slots in [SLOTS, 32] {
        let name = format!("bytes for each CPU, with {slots} registers");
        suite.figure(name, move |_| {
            Some(heap_bytes(|| ledger(slots)).1 as f64 / DEFAULT_SIZE.cpus as f64)
        });
    }
}

//! Runs a [`Suite`], under criterion or as a report of verdicts, times and tails. It knows no
//! structure.
//!
//! Imports go one way. The command line uses what measures (`measure`, `timing`, `tails`,
//! `sampled`) and what shows (`publish`, `table`, `charts`). The first reads a `suite`, both use a
//! `report`, and those two use only the small modules that remain.

mod case;
mod charts;
mod command;
mod floor;
mod host;
mod latency;
pub mod markdown;
mod measure;
mod plan;
pub mod plot;
pub mod publish;
mod report;
mod sampled;
mod suite;
mod table;
mod tails;
mod threads;
mod timing;
pub mod verdict;

pub use case::{Case, Key, OURS, OURS_IN_C, Run, Runner};
pub use command::main;
pub use floor::{FLOOR, floor};
pub use host::{Host, cpu_count};
pub use latency::{Latencies, Stopwatch, TailRun};
pub use suite::{JUDGED_THREADS, Suite};
pub use threads::{on_first_cpu, spin_until, timed};
pub use verdict::Goal;

/// What `build` returns, and the heap bytes that it allocated on this thread and has not freed.
pub fn heap_bytes<T>(build: impl FnOnce() -> T) -> (T, i64) {
    let mut built = None;
    let counts = allocation_counter::measure(|| built = Some(build()));
    (built.expect("the closure ran"), counts.bytes_current)
}

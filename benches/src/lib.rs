//! The benchmarks of kslots: one [`harness`], and a module for each structure with its baselines,
//! workloads and requirements. `docs/performance.md` gives the method.

pub mod breakpoint;
mod c;
pub mod freelist;
pub mod function_table;
pub mod harness;
pub mod recorder;
pub mod scaling;
pub mod xol;

/// The whole `main` of a structure's benchmark: its `suite`, and its simulated requirements.
pub fn main(suite: fn(&harness::Host) -> harness::Suite) -> std::process::ExitCode {
    harness::main(suite, scaling::requirements::simulate)
}

//! The benchmarks of kslots: one [`harness`], and a module for each structure with its baselines,
//! workloads and targets. `docs/performance.md` gives the method.

pub mod breakpoint;
mod c;
pub mod freelist;
pub mod function_table;
pub mod harness;
pub mod recorder;
pub mod scaling;
pub mod xol;

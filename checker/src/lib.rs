//! A model checker for lock-free Rust and kernel-style C.
//!
//! A [`Model`] is some state, a few threads, the interrupts that may strike them, and a final
//! check. Code under test reaches the checker through the [`Checked`] platform, or through the
//! stand-in kernel headers that [`c`] builds it against.
//!
//! ```
//! use kslots::freelist::Builder;
//! use kslots_check::{Checked, Model, lock_free};
//!
//! let borrow = |pool: &kslots::Freelist<u64, Checked>| {
//!     lock_free(|| *pool.try_get().expect("three objects serve three holders") += 1);
//! };
//! let report = Model::new("three holders", || {
//!     Builder::new().platform::<Checked>().build_from_fn(3, |_| 0u64).unwrap()
//! })
//! .thread(0, borrow)
//! .signal(borrow)
//! .thread(1, borrow)
//! .finally(|pool| assert_eq!(pool.free_estimate(), 3))
//! .check()?;
//! assert!(report.is_exhaustive());
//! # Ok::<(), kslots_check::Failure>(())
//! ```
//!
//! Two engines run each model, once for each way to place its interrupts:
//!
//! | engine | explores | finds |
//! |---|---|---|
//! | sequential | every sequentially consistent schedule | failed assertions, histories that are not linearizable, deadlocks, waiting, use after free, leaks |
//! | loom | schedules and stale reads, in loom's C11 model | the same but for histories, and data races |
//!
//! A pass is evidence under loom's memory model, which is not the kernel's and leaves out load
//! buffering and values more than 7 stores old.
//!
//! A model must be deterministic, and its threads must communicate only through what the checker
//! sees: atomics used through [`Checked`], a [`Plain`], or C. A `Cell` is fine for a result that
//! one thread writes and the final check reads.

pub mod c;
mod data;
mod driver;
mod engine;
mod kernel;
pub mod litmus;
mod lkmm;
mod rust;
mod state;

pub use data::history::Spec;
pub use data::{Engine, Failure, FailureKind, Report};
pub use rust::model::Model;
pub use rust::platform::Checked;
pub use rust::scenario::{Plain, allow_kill, call, lock_free, move_to, reached, wait_free};

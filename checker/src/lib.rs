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
//! The engines run a model once for each way to place its interrupts:
//!
//! | engine | checks | explores | finds |
//! |---|---|---|---|
//! | sequential | Rust and C | every sequentially consistent schedule | failed assertions, histories that are not linearizable, deadlocks, waiting, use after free, leaks |
//! | C11 | Rust | every execution that C11 allows with no load buffering | the same but for histories, and data races |
//! | loom | Rust, of up to 4 threads | schedules and stale reads, in loom's part of C11 | the same as C11 |
//! | LKMM | C | every execution that the Linux kernel's memory model allows | the same as C11 |
//!
//! Code that is written for loom needs no `Model`: import [`model()`], [`thread`], [`sync`], [`cell`]
//! and [`hint`] from here instead, and [`boxed::Box`] too.
//!
//! A model must be deterministic, and its threads must communicate only through what the checker
//! sees: those types, std's atomics used through [`Checked`], a [`Plain`], or C. One of std's `Cell`s
//! is fine for a result that one thread writes and the final check reads. A model whose threads are
//! found to share anything else gets no verdict.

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
pub use rust::drop_in::model::model;
pub use rust::drop_in::{boxed, cell, hint, model, sync, thread};
pub use rust::model::Model;
pub use rust::platform::Checked;
pub use rust::scenario::{
    Plain, allow_kill, call, lock_free, move_to, reached, unwatched, wait_free,
};

//! Lock-free, per-CPU data structures for the hot paths of tracing.
//!
//! | module | holds |
//! |---|---|
//! | [`freelist`] | a bounded pool of objects |
//! | [`xol`] | slots in which probed instructions run out of line |
//! | [`breakpoint`] | the ledger that admits hardware breakpoints, and its histogram |
//! | [`function_table`] | function addresses to metadata, and tracing links |
//! | [`recorder`] | per-CPU buffers of records, of one size or of any length |
//!
//! ```
//! let pool = kslots::Freelist::from_fn(1024, |_| [0u8; 512])?;
//! if let Some(mut buffer) = pool.try_get() {
//!     buffer.fill(7);
//! } // Dropping the lease puts the buffer back.
//! # Ok::<(), kslots::Error>(())
//! ```
//!
//! Each structure's contract is on its page in the `docs` directory, which ships with this crate.
//!
//! # Features
//!
//! | feature | gives |
//! |---|---|
//! | none | [`StaticFreelist`], for which the caller supplies the CPU number |
//! | `alloc` | the structures that are sized at run time |
//! | `std` (default) | `alloc`, and the operating system's CPU number, sleeping and process-wide barrier |
//!
#![cfg_attr(doc, doc = include_str!("../docs/promises.md"))]
#![no_std]
#![warn(
    missing_debug_implementations,
    unreachable_pub,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc,
    clippy::must_use_candidate,
    clippy::return_self_not_must_use
)]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[cfg(not(target_has_atomic = "64"))]
compile_error!("kslots needs 64-bit atomics: a 36-bit count and a 25-bit index share one word");

#[cfg(feature = "alloc")]
pub mod breakpoint;
#[cfg(feature = "alloc")]
mod builder;
mod error;
pub mod freelist;
#[cfg(feature = "alloc")]
pub mod function_table;
pub mod platform;
#[cfg(feature = "alloc")]
pub mod recorder;
mod shards;
#[cfg(feature = "alloc")]
pub mod xol;

#[cfg(feature = "alloc")]
pub use breakpoint::{Ledger, SlotHistogram};
pub use error::Error;
#[cfg(feature = "alloc")]
pub use freelist::Freelist;
pub use freelist::StaticFreelist;
#[cfg(feature = "alloc")]
pub use {function_table::FunctionTable, recorder::Recorder, xol::Xol};

/// The most objects that one structure holds.
pub const MAX_OBJECTS: usize = 1 << 24;

/// The most CPUs that one structure is laid out for.
pub const MAX_CPUS: usize = 8192;

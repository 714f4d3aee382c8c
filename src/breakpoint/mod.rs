//! Admission of hardware breakpoints: a [`Ledger`], and the [`SlotHistogram`] that it builds on.
//!
//! ```
//! use kslots::breakpoint::{Kind, Ledger, Registers, Target};
//!
//! let ledger = Ledger::new(Registers::Shared(4))?;
//! let task = ledger.task();
//! let watch = ledger.reserve(Target::task(&task), Kind::Data, 3)?;
//! assert_eq!(ledger.room(Target::cpu(0), Kind::Data)?, 1);
//! drop(watch);
//! assert!(!ledger.in_use());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/breakpoint.md` has the contract: when a request is admitted, and what each call costs.
//!
//! Contexts: the ledger's calls take locks and may sleep, as does dropping a [`Reservation`] or a
//! [`Task`]. The `try_` forms never wait for the ledger. They may enter the allocator, which has
//! locks of its own: for a task on one CPU, to grow a vector of copies, or with the last `Arc` of a
//! task, whose drop they then run. The histogram works in any context.

mod account;
mod builder;
mod error;
mod gate;
mod histogram;
mod ledger;
mod plain;
mod request;
mod reservation;
mod task;
mod usage;

pub use builder::Builder;
pub use error::{Refusal, RequestError};
pub use histogram::{Owner, SlotHistogram};
pub use ledger::Ledger;
pub use request::{Class, Kind, Registers, Target};
pub use reservation::Reservation;
pub use task::{Task, TaskRef};

/// The most registers in a class, and the highest count in a histogram.
pub const MAX_SLOTS: usize = 32;

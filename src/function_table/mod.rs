//! From a function's address to its metadata, and from there to the handlers attached to it.
//!
//! A [`FunctionTable`] is the map. A [`Dispatcher`] builds tracing links on one.
//!
//! `docs/function-table.md` has the contract: what a lookup finds, and when memory is freed.
//!
//! Contexts: guards, lookups and traced calls work in [any](crate#what-every-hot-path-promises), and
//! are wait-free. Writers, and registering a [`Reader`] or a [`Caller`], lock and allocate.
//!
//! Invariant (grace): what a guard can reach is freed only after that guard is gone.
//!
//! Invariant (once): a slot holds one address, from when it is published until its generation is
//! freed. So a lookup never has to check again what it has read.
//!
//! Invariant (pinned): a link is freed only after every section that looked up one of its
//! functions while it was attached, and with no call pinning it.

mod awaited;
mod backoff;
mod builder;
mod call;
mod chain;
mod dispatcher;
mod error;
mod generation;
mod grace;
mod guard;
mod link;
mod registry;
mod retired;
mod table;
mod value;
mod writer;

pub use builder::Builder;
pub use call::Caller;
pub use dispatcher::{Dispatcher, Link};
pub use error::WriteError;
pub use guard::{Guard, Reader};
pub use link::{Handlers, Hit};
pub use table::FunctionTable;
pub use value::Value;

/// The most links on one function. A call keeps four words for each on its stack.
pub const MAX_LINKS: usize = 16;

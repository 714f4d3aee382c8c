//! The kernel's primitives: everything that the code under test can do.
//!
//! Each is a free function that checks its rules, offers interrupts their points, records its row
//! of the trace, and leaves values and schedules to the engine. None knows which engine that is.

pub(crate) mod access;
pub(crate) mod atomics;
pub(crate) mod calls;
pub(crate) mod context;
pub(crate) mod deferred;
pub(crate) mod fences;
pub(crate) mod flow;
pub(crate) mod frames;
pub(crate) mod heap;
pub(crate) mod lifecycle;
pub(crate) mod limits;
pub(crate) mod liveness;
pub(crate) mod lockdep;
pub(crate) mod locks;
pub(crate) mod loops;
pub(crate) mod plain;
pub(crate) mod queues;
pub(crate) mod rcu;
mod sections;
pub(crate) mod sequences;
pub(crate) mod spawning;
pub(crate) mod srcu;
pub(crate) mod waiting;

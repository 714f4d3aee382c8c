//! Schedules and stale reads under loom, which owes nothing to the C11 engine.
//!
//! **No missed schedules.** To find what a store races with, loom looks at the atomic's last access
//! alone, so the storing thread's own load hides every other thread's. Here every step also touches
//! one *baton* atomic, so each step conflicts with the one before, and loom tries every thread at
//! every point. The baton is never written, so it orders nothing.
//!
//! **No repeated states.** What loom knows after some steps follows from which store each read saw,
//! and from the order of the stores to each location and of the full fences. When those have been
//! met before, the execution *drains*: loom explores none of the rest, which only runs to its end.
//!
//! **Waiting.** A thread that stalls is parked until no other can run. If it could go on by then,
//! the execution drains, because loom also tries its last read after the write that it was waiting
//! for. So wake-ups add no ordering to anything that is explored.

mod access;
mod explore;
mod ops;
mod parking;
mod steps;

pub(crate) use self::explore::explore;
pub(crate) use self::steps::MAX_THREADS;

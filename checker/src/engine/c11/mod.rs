//! Every execution that C11 allows with no load buffering: RC11, with C++20's release sequences and
//! its order of `SeqCst` operations.
//!
//! Such an execution has an order in which each load comes after its store. So the lowest thread
//! that can run always does, and the choices are made at the accesses:
//!
//! | access | tries |
//! |---|---|
//! | a store | each place in the location's modification order |
//! | a load, or an update | each store so far that coherence allows; and waiting for a later one |
//!
//! That reaches each execution once. A load waits only if some execution has shown a later store
//! that does not follow from it. None is missed, since a load that reads the newest store holds no
//! other thread back, and an update that takes another's store counts as showing one.
//!
//! An execution that turns out to be covered by another *drains*: it runs to its end with each access
//! on the newest store, so that the code frees what it holds. Real memory always has the newest.

mod audit;
mod clock;
mod explore;
mod graph;
mod ops;
mod races;
mod run;
mod sample;
mod seq_cst;
mod trail;
mod unseen;

pub(crate) use self::explore::explore;

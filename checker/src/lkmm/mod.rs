//! The Linux kernel's memory model (LKMM), and a search for every execution that it allows.
//!
//! This knows nothing of C, of litmus tests or of fibers. A front end runs its threads in program
//! order, and asks the [`Explorer`] what each load returns.

mod axioms;
mod consistency;
mod drawing;
mod event;
mod explain;
mod explorer;
mod graph;
mod load_buffering;
mod paths;
mod plain;
mod program_order;
mod rcu;
mod relation;
#[cfg(test)]
mod tests;

pub(crate) use self::drawing::draw;
pub(crate) use self::event::{Access, Deps, Event, EventId, Fence, Kind, Op, Order, Role};
pub(crate) use self::explain::{Names, explain, explain_race};
pub(crate) use self::explorer::{Done, Ending, Explorer, Frontier, Settings, Task};
pub(crate) use self::graph::Graph;
pub(crate) use self::plain::{Race, has_mixed_accesses};
pub(crate) use self::rcu::{OpenSections, sections};
pub(crate) use self::relation::MAX_EVENTS;

//! Every execution that the kernel's memory model allows.
//!
//! A thread runs until it ends or a load of its own waits for a later store, so threads do not run
//! in the order of their events. Contended memory therefore lives in the explorer's graph, and
//! real memory gets its final values only before the final check.
//!
//! | a thread that | is |
//! |---|---|
//! | stalls | retired. That is a deadlock if nothing that it watches changes in the end. Otherwise the execution is dropped, since another has it read the change |
//! | fails | retired too, if a promised value or an unfinished RCU reader might yet rule the execution out. The others run on to settle that |

mod explore;
mod memory;
mod ops;
mod private;
mod races;
mod run;
mod story;
mod timeline;
mod verdict;

pub(crate) use self::explore::explore;

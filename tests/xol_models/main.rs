//! XOL slots under the checker. Each scenario is written once, and runs on the Rust and the C.

#[path = "../xol/either.rs"]
mod either;
mod probes;

#[path = "../common/placed.rs"]
mod placed;
#[path = "../common/scenario.rs"]
#[macro_use]
mod scenario;

mod content;
mod holders;
mod waiting;

//! XOL slots under the checker. Each scenario is written once, and runs on the Rust and the C.

mod probes;

mod content;
mod holders;
mod waiting;

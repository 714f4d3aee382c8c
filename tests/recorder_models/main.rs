//! The recorder under the checker. Each scenario is written once, and runs on the Rust and the C.

#[path = "../recorder/either.rs"]
mod either;
mod tape;

#[path = "../common/scenario.rs"]
#[macro_use]
mod scenario;

mod interrupts;
mod threads;

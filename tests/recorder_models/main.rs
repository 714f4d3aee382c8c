//! The recorder under the checker. Each scenario is written once, and runs on the Rust and the C.

mod tape;

mod interrupts;
mod threads;

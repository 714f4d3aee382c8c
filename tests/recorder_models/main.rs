//! The recorder under the checker. Each scenario is written once, and runs on the Rust and the C.

mod audited;

mod interrupts;
mod threads;

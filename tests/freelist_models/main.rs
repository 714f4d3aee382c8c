//! The freelist under the checker. Each scenario is written once, and runs on the Rust and the C.

mod pool;
mod spec;

mod interrupts;
mod lifetime;
mod threads;

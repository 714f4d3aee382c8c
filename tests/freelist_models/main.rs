//! The freelist under the checker. A scenario is written once, and runs on the Rust and the C.

mod pool;
mod spec;

mod cumulativity;
mod interrupts;
mod lifetime;
mod moving;
mod reserved;
mod rust_only;
mod threads;

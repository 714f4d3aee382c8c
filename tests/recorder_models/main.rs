//! The recorder under the checker. A scenario is written once, and runs on the Rust and the C.

mod audited;

mod empty;
mod frozen;
mod interrupts;
mod lengths;
mod preempted;
mod reserved;
mod threads;
mod waiting;

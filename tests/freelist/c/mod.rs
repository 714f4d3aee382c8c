//! The C header, built for user space.

mod against_rust;
mod building;
mod concurrent;
mod pool;
mod stealing;
mod teardown;
mod wrong_puts;

//! Holds the Rust and the C ledger to the specification. `cargo test` runs the same body.

#![no_main]

#[path = "../../tests/breakpoint/contract/mod.rs"]
mod contract;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    contract::play::play(bytes);
});

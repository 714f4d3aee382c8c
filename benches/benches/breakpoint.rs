//! The breakpoint ledger beside its baselines.

fn main() -> std::process::ExitCode {
    kslots_bench::harness::main(kslots_bench::breakpoint::suite)
}

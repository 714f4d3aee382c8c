//! The breakpoint ledger beside its baselines.

fn main() -> std::process::ExitCode {
    kslots_bench::main(kslots_bench::breakpoint::suite)
}

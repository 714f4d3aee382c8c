//! The recorder beside its peers.

fn main() -> std::process::ExitCode {
    kslots_bench::harness::main(kslots_bench::recorder::suite)
}

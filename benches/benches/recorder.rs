//! The recorder beside its peers.

fn main() -> std::process::ExitCode {
    kslots_bench::main(kslots_bench::recorder::suite)
}

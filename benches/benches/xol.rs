//! XOL slots beside a shared bitmap.

fn main() -> std::process::ExitCode {
    kslots_bench::harness::main(kslots_bench::xol::suite)
}

//! XOL slots beside a shared bitmap.

fn main() -> std::process::ExitCode {
    kslots_bench::main(kslots_bench::xol::suite)
}

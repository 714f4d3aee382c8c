//! `cargo xtask bench scaling`: the structures on up to 256 simulated CPUs.

fn main() -> std::process::ExitCode {
    kslots_bench::scaling::main()
}

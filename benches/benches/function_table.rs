//! The function table beside its peers, and dispatch beside a dedicated hook.

fn main() -> std::process::ExitCode {
    kslots_bench::main(kslots_bench::function_table::suite)
}

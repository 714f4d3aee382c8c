//! The project's development commands, run as `cargo xtask COMMAND`.

mod bench;
mod kernel;
mod lint;
mod util;

use clap::Parser;

/// The project's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Build the kernel module, and run it in QEMU guests
    Kernel(kernel::Args),
    /// Time a structure beside its peers, and show which targets it meets
    Bench(bench::Options),
    /// Run every linter on the Rust, the C and the shell scripts
    Lint(lint::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Kernel(args) => kernel::main(&args),
        Command::Lint(args) => lint::main(&args),
        Command::Bench(options) => bench::main(&options),
    }
}

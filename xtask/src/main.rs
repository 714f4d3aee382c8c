//! The project's development commands, run as `cargo xtask COMMAND`.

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
    /// Run every linter on the Rust, the C and the shell scripts
    Lint(lint::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Kernel(args) => kernel::main(&args),
        Command::Lint(args) => lint::main(&args),
    }
}

//! The project's development commands, run as `cargo xtask COMMAND`.

mod lint;
#[allow(dead_code)]
mod util;

use clap::Parser;

/// The project's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Run every linter on the Rust, the C and the shell scripts
    Lint,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Lint => lint::main(),
    }
}

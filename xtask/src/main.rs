//! The project's development commands, run as `cargo xtask COMMAND`.

mod bench;
mod check;
mod comments;
mod compare;
mod fuzz;
mod gallery;
mod integrated;
mod kernel;
mod lint;
mod litmus;
mod models;
mod portability;
mod profile;
mod results;
mod rows;
mod sanitize;
mod util;

use clap::Parser;

/// The project's development commands.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Command {
    /// Build the kernel module, and run it in QEMU guests
    Kernel(kernel::Args),
    /// Write the patches that put our headers under Linux's probes and breakpoints
    Patches(integrated::PatchesArgs),
    /// Time probes, breakpoints and tracers on a stock and a patched Linux
    Compare(compare::Args),
    /// Run the scheduler profiler in QEMU guests, check it, and draw what it saw
    Profile(profile::Args),
    /// Time the structures beside their peers, and show which targets they meet
    Bench(bench::Options),
    /// Check a file of kernel-style C under every schedule and interrupt
    #[command(disable_help_flag = true)]
    Check(check::Args),
    /// Check Linux's own lock-free files, as they are and with a bug planted in each
    Gallery(gallery::Args),
    /// Run litmus tests through the checker, and compare its answers and times with herd7's
    Litmus(litmus::Args),
    /// Run the structures' models, and list them in docs/models
    Models(models::table::Args),
    /// Weaken each barrier in turn, and require that a model fails
    Mutate(models::mutate::Args),
    /// Fuzz the structures and the parsers
    Fuzz(fuzz::Args),
    /// Run the native tests under ThreadSanitizer, AddressSanitizer, UBSan and Miri
    Sanitize(sanitize::Args),
    /// Run all five structures at once under signals, forks and changes of affinity
    Soak(sanitize::SoakArgs),
    /// Run every linter on the Rust, the C and the shell scripts
    Lint(lint::Args),
    /// Test the library on other machines, linkers, systems and compilers
    Portability(portability::Args),
    /// Package the crates, and use them from outside the checkout
    Package(portability::package::Args),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Kernel(args) => kernel::main(&args),
        Command::Patches(args) => integrated::export(&args),
        Command::Compare(args) => compare::main(&args),
        Command::Profile(args) => profile::main(&args),
        Command::Check(args) => check::main(&args),
        Command::Gallery(args) => gallery::main(&args),
        Command::Litmus(args) => litmus::main(&args),
        Command::Models(args) => models::table::main(&args),
        Command::Mutate(args) => models::mutate::main(&args),
        Command::Fuzz(args) => fuzz::main(&args),
        Command::Sanitize(args) => sanitize::main(&args),
        Command::Soak(args) => sanitize::soak(&args),
        Command::Lint(args) => lint::main(&args),
        Command::Portability(args) => portability::main(&args),
        Command::Package(args) => portability::package::main(&args),
        Command::Bench(options) => bench::main(&options),
    }
}

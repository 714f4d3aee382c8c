//! `cargo xtask soak`: all five structures at once, for a long time, on a hostile schedule.

use anyhow::Result;

use crate::util::{cargo, progress, run};

#[derive(clap::Args)]
pub struct Args {
    /// Stop after about this many calls, on all the structures together
    #[arg(long, value_name = "N", default_value_t = 1_000_000_000)]
    operations: u64,
}

pub fn main(args: &Args) -> Result<()> {
    progress(format_args!("soaking for {} operations", args.operations));
    run(cargo()
        .args([
            "run",
            "--quiet",
            "--release",
            "--package",
            "kslots-soak",
            "--",
        ])
        .arg(args.operations.to_string()))
}

//! What `cargo xtask bench` does with saved results: joins them, or copies them into the manual.

use std::path::PathBuf;

use clap::Parser;
use kslots_bench::harness::publish::{gather, publish};

#[derive(Parser)]
struct Options {
    /// Where the results are
    directory: PathBuf,
    /// The structures
    #[arg(required = true)]
    names: Vec<String>,
    /// Rewrite the figures of the manual in DOCS
    #[arg(long, value_name = "DOCS")]
    publish: Option<PathBuf>,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    match &options.publish {
        Some(docs) => publish(&options.directory, &options.names, docs)?,
        None => print!("{}", gather(&options.directory, &options.names)?),
    }
    Ok(())
}

//! `cargo xtask bench NAME`: one structure's ratios to its peers, and its targets.

use anyhow::Result;

use crate::util::{cargo, progress, run};

#[derive(clap::Args)]
pub struct Options {
    /// The structure, such as `freelist`
    name: String,
    /// Fail if a target is missed or cannot be measured
    #[arg(long)]
    check: bool,
    /// Run only the workloads whose names contain TEXT
    #[arg(long, value_name = "TEXT", conflicts_with = "check")]
    only: Option<String>,
}

pub fn main(options: &Options) -> Result<()> {
    progress(format_args!("building the {} benchmark", options.name));
    let mut bench = cargo();
    bench.args(["bench", "--quiet", "--package", "kslots-bench"]);
    bench.arg(format!("--bench={}", options.name));
    bench.args(["--", "--table"]);
    bench.args(options.check.then_some("--check"));
    bench.args(options.only.as_ref().map(|text| format!("--only={text}")));
    run(&mut bench)
}

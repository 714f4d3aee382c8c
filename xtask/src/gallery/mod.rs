//! `cargo xtask gallery`: models of Linux's own lock-free files, on Debian's source.

mod cases;
mod copy;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::cases::{CASES, Case};
use crate::check;
use crate::kernel::debian::Wanted;
use crate::kernel::source;
use crate::rows::{self, Row};
use crate::util::{cpus, root};

#[derive(clap::Args)]
pub struct Args {
    /// Run only the cases with this in their names
    #[arg(default_value = "", hide_default_value = true)]
    name: String,
    /// The series of Linux, such as 6.12
    #[arg(long, value_name = "SERIES", default_value = "newest")]
    kernel: Wanted,
    /// Use this unpacked source instead of Debian's
    #[arg(long, value_name = "DIRECTORY", conflicts_with = "kernel")]
    linux: Option<PathBuf>,
    /// Print all that the checker says
    #[arg(long)]
    verbose: bool,
}

pub fn main(args: &Args) -> Result<()> {
    let tree = match &args.linux {
        Some(tree) => (tree.canonicalize()).with_context(|| format!("no {}", tree.display()))?,
        None => source::core(args.kernel)?,
    };
    let checker = check::build()?;
    let (tree, checker) = (&tree, &checker);
    let row = |case: &'static Case| {
        let name = format!("{}, {}", case.model, case.variant);
        Row::new(name, move || run(case, tree, checker, args.verbose))
    };
    let rows = rows::matching(CASES.iter().map(row).collect(), &args.name)?;
    rows::run_at_once(rows, cpus())
}

/// Returns the checker's verdict, if it is the right one.
fn run(case: &Case, tree: &Path, checker: &Path, verbose: bool) -> Result<String> {
    let edited = tempfile::tempdir()?;
    copy::make(tree, case.edits, edited.path())?;
    let file = format!("{}.c", case.model);
    let mut command = Command::new(checker);
    command.current_dir(root().join("checker/linux-gallery"));
    command.arg("--linux").arg(edited.path()).args(case.options);
    let done = command
        .arg(&file)
        .output()
        .context("cannot start kslots-check")?;
    let said = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    if verbose {
        println!("{said}");
    }
    let is_progress = |line: &str| line.contains(" executions so far, after ");
    let mut lines = said.lines().filter(|line| !is_progress(line));
    let verdict = lines.find_map(|line| line.strip_prefix(&file)?.strip_prefix(": "));
    let (verdict, (status, words)) = (verdict.unwrap_or_default(), case.expected);
    ensure!(
        done.status.code() == Some(status) && verdict.contains(words),
        "expected status {status} and `{words}`, but got {}:\n{said}",
        done.status
    );
    Ok(verdict.into())
}

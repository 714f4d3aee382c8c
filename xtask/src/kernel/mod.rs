//! `cargo xtask kernel`: builds the module, and runs it in QEMU guests.
//!
//! The steps stand alone, for other commands to boot guests of their own:
//! [`host`] installs tools, [`debian`] and [`tree`] find a kernel, [`module`]
//! builds against it, [`initramfs`] holds the files and the script, [`boot`] runs
//! them and brings files back, and [`verdict`] reads the log.

mod allocators;
pub mod arch;
pub mod boot;
pub mod cache;
mod compile;
pub mod debian;
mod debug;
pub mod host;
pub mod initramfs;
mod kcsan;
mod matrix;
pub mod module;
pub mod packages;
pub mod program;
pub mod qemu;
mod sites;
pub mod source;
pub mod sysroot;
pub mod tree;
pub mod verdict;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, process};

use anyhow::{Result, ensure};
use clap::{ValueEnum, value_parser};

use self::arch::Arch;
use self::boot::Guest;
use self::debian::{Series, Wanted};
use self::module::Workspace;
use self::tree::Kernel;
use crate::rows::{self, Row};
use crate::util::root;

/// The series of Debian's kernel that is used unless another is asked for.
pub const DEFAULT_SERIES: Series = Series(6, 12);

#[derive(clap::Args)]
pub struct Args {
    /// Run only this suite, such as freelist
    suite: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// The guest's CPUs
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..=255))]
    cpus: u32,
    /// What to run; the self-tests always do
    #[arg(long, default_value = "torture")]
    mode: Mode,
    /// The length of each torture test and of each benchmark row
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=86_400))]
    seconds: u32,
    /// Threads for torture and benchmarks [default: one a CPU]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=16_384))]
    threads: Option<u32>,
    /// Call it a hang after this long [default: grows with the work]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Build Linux with its probes and breakpoints on our headers, and test those instead
    #[arg(long, conflicts_with_all = ["suite", "kdir", "mode", "seconds", "threads"])]
    integrated: bool,
    /// Build kernels with KCSAN, KASAN, lockdep and pseudo-NMI, and run the modules in each; WORD picks rows by name
    #[arg(long, value_name = "WORD", num_args = 0..=1, default_missing_value = "", conflicts_with_all = SET_BY_ROWS)]
    debug: Option<String>,
    /// Try each of Debian's kernels on machines of each shape, and each compiler; WORD picks rows by name
    #[arg(long, value_name = "WORD", num_args = 0..=1, default_missing_value = "", conflicts_with_all = SET_BY_ROWS, conflicts_with = "debug")]
    matrix: Option<String>,
    /// Run a Linux program in a guest, and exit with its status; all that follows is its arguments
    #[arg(long, value_names = ["PROGRAM", "ARGS"], num_args = 1.., allow_hyphen_values = true, conflicts_with_all = ["suite", "mode", "seconds", "threads", "integrated", "debug", "matrix"])]
    run: Vec<String>,
}

/// The options that each row of `--debug` and `--matrix` chooses for itself.
const SET_BY_ROWS: [&str; 8] = [
    "suite",
    "arch",
    "kernel",
    "kdir",
    "cpus",
    "mode",
    "threads",
    "integrated",
];

// The options that choose kernels, for each command that boots guests.
#[derive(Clone, clap::Args)]
pub struct Choice {
    /// Boot only this guest [default: both; off Debian, the host's]
    #[arg(long)]
    arch: Option<Arch>,
    /// Debian's kernel of this series, such as 6.1 or 7.3, or `newest` [default: 6.12; off Debian, the running kernel]
    #[arg(long, value_name = "SERIES", conflicts_with = "kdir")]
    kernel: Option<Wanted>,
    /// Your own kernel's build directory
    #[arg(long, value_name = "DIR")]
    kdir: Option<PathBuf>,
    /// The image to boot, if it is not in that directory
    #[arg(long, value_name = "FILE", requires = "kdir")]
    image: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mode {
    /// The self-tests alone, as on a bare insmod
    Selftest,
    /// Stress from threads, softirqs, hard IRQs and NMIs
    Torture,
    /// Benchmarks beside the kernel's own structures
    Bench,
    /// Trace every kernel function through the function table, and bring back the top counts
    Trace,
    /// Torture and benchmarks, through kernel-port/run-on-host.sh
    HostScript,
}

pub fn main(args: &Args) -> Result<()> {
    if args.integrated {
        return crate::integrated::main(
            args.choice.arch,
            args.choice.kernel,
            args.cpus,
            args.timeout,
        );
    }
    let timeout = args.timeout.map(Duration::from_secs);
    if let [program, arguments @ ..] = &args.run[..] {
        let status = run_program(args, timeout, Path::new(program), arguments)?;
        process::exit(status.into());
    }
    if let Some(word) = &args.debug {
        return rows::run(rows::matching(debug::rows(args.seconds, timeout), word)?);
    }
    if let Some(word) = &args.matrix {
        return rows::run(rows::matching(matrix::rows(args.seconds, timeout), word)?);
    }
    let suites = suites()?;
    if let Some(suite) = &args.suite {
        ensure!(
            suites.contains(suite),
            "no suite `{suite}`; there are: {}",
            suites.join(", ")
        );
    }
    let count = suites.len();
    let row = |kernel: Kernel| Row::new(kernel.label(), move || test(&kernel, args, count));
    rows::run(kernels(&args.choice)?.into_iter().map(row).collect())
}

fn run_program(
    args: &Args,
    timeout: Option<Duration>,
    program: &Path,
    arguments: &[String],
) -> Result<u8> {
    let arch = program::arch(program)?;
    let mut choice = args.choice.clone();
    let guest = *choice.arch.get_or_insert(arch);
    ensure!(
        guest == arch,
        "{} is for {arch}, not {guest}",
        program.display()
    );
    let arguments = arguments.strip_prefix(&["--".into()]).unwrap_or(arguments);
    program::run(
        &kernels(&choice)?[0],
        args.cpus,
        timeout,
        program,
        arguments,
    )
}

/// The module has a suite for each directory with a suite.c.
fn suites() -> Result<Vec<String>> {
    let mut suites = Vec::new();
    for entry in fs::read_dir(root().join("kernel-port/module"))? {
        let entry = entry?;
        if entry.path().join("suite.c").exists() {
            suites.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    suites.sort();
    Ok(suites)
}

/// The kernels that were asked for, with the tools for them installed.
pub fn kernels(args: &Choice) -> Result<Vec<Kernel>> {
    let needs = |arch| host::to_build(arch).into_iter().chain(host::to_boot());
    let own = match &args.kdir {
        Some(dir) => Kernel::new(dir.clone(), args.image.clone())?,
        None if host::is_debian() => {
            let arches = args.arch.map_or(Arch::ALL.to_vec(), |arch| vec![arch]);
            host::require(arches.iter().copied().flat_map(needs))?;
            let series = args.kernel.unwrap_or(Wanted::Series(DEFAULT_SERIES));
            return arches
                .into_iter()
                .map(|arch| debian::kernel(arch, series, "cloud"))
                .collect();
        }
        None => {
            ensure!(
                args.kernel.is_none(),
                "--kernel needs Debian; pass --kdir instead"
            );
            Kernel::running()?
        }
    };
    let arch = args.arch.unwrap_or(own.arch);
    ensure!(
        arch == own.arch,
        "{} is for {}, not {arch}",
        own.build_dir.display(),
        own.arch
    );
    host::require(needs(arch))?;
    Ok(vec![own])
}

/// Runs the module on one kernel, and describes the success.
fn test(kernel: &Kernel, args: &Args, suites: usize) -> Result<String> {
    let workspace = Workspace::open("kernel", kernel)?;
    workspace.build()?;

    let mut parameters = format!(
        "seconds={} threads={}",
        args.seconds,
        args.threads.unwrap_or(0)
    );
    if let Some(suite) = &args.suite {
        parameters += &format!(" suites={suite}");
    }
    // `periods` is a generous count of the runs of --seconds that a suite makes.
    let rows = 16 * u64::from(args.threads.unwrap_or(args.cpus).ilog2() + 2);
    let (command, periods) = match args.mode {
        Mode::Selftest => ("sh /load.sh", 0),
        Mode::Torture => ("sh /load.sh torture=1", 8),
        Mode::Bench => ("sh /load.sh bench=1", rows),
        Mode::Trace => ("sh /load.sh trace_all=1", 120),
        Mode::HostScript => (
            "sh /run-on-host.sh -m /kslots.ko -o /out/results >/out/stdout",
            8 + rows,
        ),
    };
    let script = format!("{command} {parameters}\n");
    let initramfs = workspace.initramfs(&script, &["kernel-port/run-on-host.sh"])?;

    let mut guest = Guest::new(kernel, args.cpus);
    let suites = if args.suite.is_some() {
        1
    } else {
        suites as u64
    };
    guest.timeout += Duration::from_secs(suites * periods * u64::from(args.seconds));
    guest.timeout = args.timeout.map_or(guest.timeout, Duration::from_secs);
    let run = guest.run(&initramfs, &workspace.dir.join("guest"))?;
    let tally = run.judge(verdict::ktap)?;

    let mut report = tally.to_string();
    for skip in &tally.skipped {
        report += &format!("\n  skipped {skip}");
    }
    if fs::read_dir(&run.files)?.next().is_some() {
        report += &format!("\n  files: {}", run.files.display());
    }
    Ok(format!("{report}\n  log: {}", run.log_path.display()))
}

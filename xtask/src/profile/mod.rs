//! `cargo xtask profile`: runs the scheduler profiler in guests, checks it against
//! the kernel's own accounts, and draws what it saw.

mod accounts;
mod checks;
mod command;

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::value_parser;
use kslots_report::{Options, Profile};

use self::accounts::Activity;
use crate::kernel::boot::Guest;
use crate::kernel::initramfs::Initramfs;
use crate::kernel::module::Workspace;
use crate::kernel::tree::Kernel;
use crate::kernel::{Choice, kernels};
use crate::util::root;

const WORKLOADS: [&str; 2] = ["idle", "overloaded"];
/// How many tasks of each workload are shown.
const TASKS: usize = 5;
/// A busy host may pause a CPU between the scheduler's reading of the time and ours, so
/// a disagreement with schedstat must show in this many boots. Any other fault fails at once.
const BOOTS: u32 = 3;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// The guest's CPUs
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(2..=255))]
    cpus: u32,
    /// The length of each run; a workload runs with the profiler off, on and off
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..=60))]
    seconds: u32,
}

pub fn main(args: &Args) -> Result<()> {
    for kernel in kernels(&args.choice)? {
        judge(&kernel, args).with_context(|| format!("FAIL {}", kernel.label()))?;
    }
    Ok(())
}

fn judge(kernel: &Kernel, args: &Args) -> Result<()> {
    for boot in 1..=BOOTS {
        let wrong = profile(kernel, args)?;
        if wrong.is_empty() {
            println!("PASS {}", kernel.label());
            return Ok(());
        }
        println!("boot {boot} of {BOOTS}: these disagree with schedstat: {wrong:?}");
    }
    bail!("waits disagree with schedstat in each of {BOOTS} boots")
}

/// Boots once, and returns the workers that disagree with their schedstat.
fn profile(kernel: &Kernel, args: &Args) -> Result<Vec<String>> {
    let workspace = Workspace::open("kernel", kernel)?;
    let module = workspace.build()?.join("profiler/kslots_profiler.ko");
    let mut script = format!("sh /workloads.sh {}\nsh /interface.sh\n", args.seconds);
    // For another architecture, the command would need Rust's target for it.
    let tries_command = kernel.arch.is_host();
    if tries_command {
        script += "sh /command.sh\n";
    }
    let initramfs = Initramfs::new(kernel.arch, &script)?;
    if tries_command {
        command::add(&initramfs, kernel.arch, &workspace.dir)?;
    }
    initramfs.add(&module, "kslots_profiler.ko")?;
    for script in ["workloads.sh", "interface.sh"] {
        initramfs.add(&root().join("xtask/src/profile").join(script), script)?;
    }
    let mut guest = Guest::new(kernel, args.cpus);
    guest.kernel_args.push("schedstats=enable".into());
    // Most of it is for the captures' way out, through a serial port.
    guest.timeout += Duration::from_secs(120 + 30 * u64::from(args.seconds));
    let dir = guest.run(&initramfs, &workspace.dir.join("profile"))?.files;

    if tries_command {
        command::check(&dir)?;
    }
    let mut profiles = WORKLOADS
        .iter()
        .map(|name| read(&dir, name))
        .collect::<Result<Vec<_>>>()?;
    let verdict = check(&dir, &profiles, args.cpus);
    show_naps(&dir)?;
    show_disturbance(&dir)?;
    for profile in &mut profiles {
        profile.tasks.truncate(TASKS);
    }
    println!();
    kslots_report::table(&profiles, io::stdout())?;
    kslots_report::csv(&profiles, File::create(dir.join("profile.csv"))?)?;
    kslots_report::svg(&profiles, File::create(dir.join("profile.svg"))?)?;
    println!(
        "\nprofile.svg, profile.csv and the captures: {}",
        dir.display()
    );
    verdict
}

fn read(dir: &Path, name: &str) -> Result<Profile> {
    let options = Options {
        tasks: usize::MAX,
        allow_truncated: false,
    };
    let mut profile = Profile::read(&dir.join(format!("{name}.capture")), &options)?;
    profile.label = name.into();
    Ok(profile)
}

fn check(dir: &Path, profiles: &[Profile], cpus: u32) -> Result<Vec<String>> {
    println!("\nBalancing, beside /proc/schedstat");
    for profile in profiles {
        checks::complete(dir, profile, cpus)?;
    }
    println!("\nWaits, beside each task's schedstat");
    println!(
        "  workload   task           waits schedstat unmatched        ms schedstat difference"
    );
    let mut wrong = Vec::new();
    for profile in profiles {
        wrong.extend(checks::waits(dir, profile)?);
    }
    checks::reused_pids(&profiles[1])?;
    checks::backlog(&read(dir, "backlog")?)?;
    checks::spoiled(
        &read(dir, "lossy")?,
        &read(dir, "partial")?,
        &read(dir, "resumed")?,
    )?;
    Ok(wrong)
}

/// Why the napper's total is not judged. The file is from its last run.
fn show_naps(dir: &Path) -> Result<()> {
    let accounts = accounts::tasks(&dir.join("naps"))?;
    let naps = (accounts.windows(2)).filter(|pair| pair[1].waits > pair[0].waits);
    let free = (naps.clone()).filter(|pair| pair[1].waited_ns == pair[0].waited_ns);
    println!(
        "  With the profiler off, schedstat books 0 ns for {} of the napper's {} naps.",
        free.count(),
        naps.count()
    );
    Ok(())
}

/// The two runs with the profiler off show how much of a difference is noise.
fn show_disturbance(dir: &Path) -> Result<()> {
    println!("\nDisturbance, in events a second");
    println!("  workload   profiler  switches  idle balances  periodic balances");
    for workload in WORKLOADS {
        for (run, profiler) in [("before", "off"), ("on", "on"), ("after", "off")] {
            let activity = Activity::read(dir, &format!("{workload}.{run}"))?;
            println!(
                "  {workload:<10} {profiler:<8} {:>9.0} {:>14.0} {:>18.0}",
                activity.switches / activity.seconds,
                activity.idle_balances / activity.seconds,
                activity.periodic_balances / activity.seconds,
            );
        }
    }
    Ok(())
}

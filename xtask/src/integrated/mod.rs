//! `cargo xtask kernel --integrated`: Linux's own probes and breakpoints, on our headers.
//!
//! [`grafts`] names what is replaced, and [`ports`] what differs between series. [`patches`]
//! makes patches of that through [`edit`] and [`outline`], and [`build`] a kernel with them and
//! one without. Both boot: [`kunit`] compares them, and the grafted one runs our checks
//! and [`kgdb`].

pub mod build;
mod edit;
mod grafts;
mod kgdb;
mod kunit;
pub mod outline;
pub mod patches;
pub mod ports;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use self::patches::Patches;
use self::ports::Port;
use crate::kernel::arch::Arch;
use crate::kernel::boot::{Guest, Run};
use crate::kernel::debian::Wanted;
use crate::kernel::host::{self, Need};
use crate::kernel::initramfs::Initramfs;
use crate::kernel::module::Workspace;
use crate::kernel::source::Recipe;
use crate::kernel::tree::Kernel;
use crate::kernel::{DEFAULT_SERIES, source, verdict};
use crate::rows::{self, Row};
use crate::util::{progress, run, target_dir};

const FRAGMENTS: &[&str] = &["kunit", "lockdep", "checks"];

/// Below kernel-port.
const CHECKS: &str = "integration/checks";

/// What each line of the guest's counters starts with.
const COUNTER: &str = "# counter ";

pub fn main(
    arch: Option<Arch>,
    series: Option<Wanted>,
    cpus: u32,
    timeout: Option<u64>,
) -> Result<()> {
    ensure!(
        cpus >= 2,
        "--integrated needs 2 CPUs or more: on one, KUnit skips every hw_breakpoint case"
    );
    let port = Port::of(series.unwrap_or(Wanted::Series(DEFAULT_SERIES)))?;
    let arches = arch.map_or(Arch::ALL.to_vec(), |arch| vec![arch]);
    host::require(arches.iter().copied().flat_map(needs))?;

    let patches = &write_patches(port)?;
    progress("checking the patches");
    patches::check(patches, &source::tree(port.series)?)?;

    let timeout = Duration::from_secs(timeout.unwrap_or(900 + 30 * u64::from(cpus)));
    let row = |arch: Arch| {
        Row::new(arch.to_string(), move || {
            test(
                &Recipe::new(arch, port.series, FRAGMENTS)?,
                patches,
                cpus,
                timeout,
            )
        })
    };
    let outcome = rows::run(arches.into_iter().map(row).collect());
    println!(
        "patches, clean under checkpatch: {}",
        patches_dir(port).display()
    );
    outcome
}

fn patches_dir(port: &Port) -> PathBuf {
    target_dir().join(format!("integrated/patches-{}", port.series))
}

pub fn write_patches(port: &Port) -> Result<Patches> {
    patches::write(port, &source::tree(port.series)?, &patches_dir(port))
}

#[derive(clap::Args)]
pub struct PatchesArgs {
    /// The series of Linux
    #[arg(long, value_name = "SERIES", default_value = "newest")]
    kernel: Wanted,
}

/// `cargo xtask patches`, which builds nothing. Its files are the user's to edit.
pub fn export(args: &PatchesArgs) -> Result<()> {
    let port = Port::of(args.kernel)?;
    host::require(to_patch())?;
    let source = source::tree(port.series)?;
    let dir = target_dir().join(format!("patches/{}/outgoing", port.series));
    crate::results::make_way(&dir)?;
    for file in patches::write(port, &source, &dir)?.files {
        println!("{}", file.display());
    }
    Ok(())
}

fn to_patch() -> [Need; 2] {
    [
        Need::program("diff", "diffutils"),
        Need::program("git", "git"),
    ]
}

/// What it takes to patch and boot a kernel, and to build a static program for it.
pub fn needs(arch: Arch) -> Vec<Need> {
    let libc = match arch {
        _ if arch.is_host() => "libc6-dev",
        Arch::X86_64 => "libc6-dev-amd64-cross",
        Arch::Arm64 => "libc6-dev-arm64-cross",
    };
    let mut needs = host::to_boot();
    needs.extend([Need::package(libc), Need::package("perl")]);
    needs.extend(to_patch());
    needs
}

/// Tests one architecture, and describes the success.
fn test(recipe: &Recipe, patches: &Patches, cpus: u32, timeout: Duration) -> Result<String> {
    let boot = |kernel: &Kernel, initramfs: &Initramfs, dir: &Path| -> Result<Run> {
        let mut guest = Guest::new(kernel, cpus);
        guest.timeout = timeout;
        guest
            .kernel_args
            .push("kunit.enable=1 kunit.autorun=1".into());
        let run = guest.run_unjudged(initramfs, dir)?;
        run.judge(|log| verdict::guest(&kunit::forgiven(log), run.killed_after))?;
        Ok(run)
    };
    let arch = recipe.arch;
    let (grafted, _lock) = build::grafted(recipe, patches)?;
    let stock = build::ungrafted(recipe, &grafted, patches)?;
    let workspace = Workspace::open("integrated", &grafted)?;
    let checks = checks(&workspace, arch)?;

    let idle = Initramfs::new(arch, "")?;
    let baseline = boot(&stock, &idle, &workspace.dir.join("stock"))?.judge(kunit::cases)?;
    let run = boot(&grafted, &checks, &workspace.dir.join("guest"))?;
    let kunit = run.judge(|log| kunit::compare(&baseline, &kunit::cases(log)?))?;
    let ours = run.log.split(verdict::START).nth(1).unwrap_or_default();
    let tally = run.judge(|_| verdict::ktap(ours))?;

    let mut report = format!(
        "{}\n  KUnit, as on the stock kernel: {kunit}\n  checks: {} passed, {} skipped",
        grafted.label(),
        tally.passed,
        tally.skipped.len()
    );
    if arch == Arch::X86_64 {
        kgdb::check(&grafted, timeout, &workspace.dir.join("kgdb"))?;
        report += "\n  kgdb: set and removed a breakpoint early in boot, and one after it";
    }
    for counter in ours.lines().filter_map(|line| line.strip_prefix(COUNTER)) {
        report += &format!("\n  {counter}");
    }
    Ok(format!("{report}\n  log: {}", run.log_path.display()))
}

/// Builds the checks, and returns a system that runs them.
fn checks(workspace: &Workspace, arch: Arch) -> Result<Initramfs> {
    progress(format_args!("building the checks for {arch}"));
    run(workspace.make().args(["-C", CHECKS, "KCFLAGS=-Werror"]))?;
    let dir = workspace.dir.join("kernel-port").join(CHECKS);
    let initramfs = Initramfs::new(arch, "insmod /ks_gate.ko\n/ks-checks --after-kunit\n")?;
    for file in ["ks-checks", "gate/ks_gate.ko"] {
        initramfs.add(&dir.join(file), file.trim_start_matches("gate/"))?;
    }
    Ok(initramfs)
}

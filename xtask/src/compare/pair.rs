//! A stock and a patched kernel from one configuration, and the experiments in a guest of each.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::saved::{self, Saved};
use crate::integrated::ports::Port;
use crate::integrated::{self, build};
use crate::kernel::arch::Arch;
use crate::kernel::boot::Guest;
use crate::kernel::host;
use crate::kernel::initramfs::Initramfs;
use crate::kernel::module::Workspace;
use crate::kernel::source::{self, Recipe};
use crate::kernel::tree::Kernel;
use crate::util::{progress, root, run};

/// In the order of every pair in this command.
pub const SIDES: [&str; 2] = ["stock", "patched"];

/// Below kernel-port.
const EXPERIMENTS: &str = "integration/experiments";

pub struct Pair {
    pub kernels: [Kernel; 2],
    _lock: File,
}

impl Pair {
    pub fn build(arch: Arch, port: &Port) -> Result<Self> {
        host::require(integrated::needs(arch))?;
        let patches = integrated::write_patches(port)?;
        let recipe = Recipe::new(arch, port.series, &["compare"])?;
        let stock = recipe.build()?;
        let (patched, _lock) = build::grafted(&recipe, &patches)?;
        let kernels = [stock, patched];
        let [stock, patched] = kernels.each_ref().map(|kernel| &kernel.build_dir);
        ensure!(
            source::enabled(stock)? == source::enabled(patched)?,
            "the options differ between {} and {}",
            stock.display(),
            patched.display()
        );
        Ok(Self { kernels, _lock })
    }

    /// Boots each in turn. A guest's files, and QEMU's, are left in `dir/SIDE`.
    pub fn run(
        &self,
        cpus: u32,
        parameters: &str,
        only: &str,
        dir: &Path,
        adjust: impl Fn(&mut Guest),
    ) -> Result<[Saved; 2]> {
        let parameters = match only {
            "" => parameters.into(),
            word => format!("{parameters} only={word}"),
        };
        let run = |side: usize| {
            let mut guest = Guest::new(&self.kernels[side], cpus);
            // An emulator takes minutes to attach a tracer to every function.
            guest.timeout += Duration::from_secs(1800);
            adjust(&mut guest);
            run_experiments(&guest, &parameters, &dir.join(SIDES[side]))
        };
        Ok([run(0)?, run(1)?])
    }
}

/// By the same script as on real hardware.
fn run_experiments(guest: &Guest, parameters: &str, dir: &Path) -> Result<Saved> {
    let kernel = guest.kernel;
    let workspace = Workspace::open("compare/build", kernel)?;
    progress(format_args!(
        "building the experiments for {}",
        kernel.label()
    ));
    run(workspace
        .make()
        .args(["-C", EXPERIMENTS, "KCFLAGS=-Werror", "STATIC=-static"]))?;

    // The guest adds these lines, so that its out.tar.gz has them too.
    let mut labels = match guest.uses_kvm()? {
        true => "'guest: KVM'".into(),
        false => format!("'guest: {}'", saved::EMULATED),
    };
    if guest.icount_shift.is_some() {
        labels += &format!(" 'clock: {}'", saved::COUNTING);
    }
    let script = format!(
        "sh /run-on-host.sh -e -m /ks_experiments.ko -p /ks-experiments -o /out/run {parameters}\n\
         printf '%s\\n' {labels} >>/out/run/machine.txt\n"
    );
    let initramfs = Initramfs::new(kernel.arch, &script)?;
    let built = workspace.dir.join("kernel-port").join(EXPERIMENTS);
    initramfs.add(&built.join("ks-experiments"), "ks-experiments")?;
    initramfs.add(&built.join("module/ks_experiments.ko"), "ks_experiments.ko")?;
    initramfs.add(&root().join("kernel-port/run-on-host.sh"), "run-on-host.sh")?;
    guest.run(&initramfs, dir)?;
    fs::remove_file(dir.join("initramfs.cpio"))?;
    Saved::read(dir)
}

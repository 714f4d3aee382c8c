//! A kernel to build against and to boot: Debian's, the user's or the running one.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::arch::Arch;

pub struct Kernel {
    pub arch: Arch,
    /// What `uname -r` prints in it.
    pub release: String,
    /// The tree that modules are built against: `KDIR`.
    pub build_dir: PathBuf,
    pub image: PathBuf,
    /// What `make` needs to be told, beside `KDIR`.
    pub make_variables: Vec<String>,
}

impl Kernel {
    /// The host's own kernel, to be booted as a guest.
    pub fn running() -> Result<Self> {
        let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
        let release = release.trim();
        let modules = Path::new("/lib/modules").join(release);
        let image = Some(modules.join("vmlinuz"))
            .filter(|image| image.exists())
            .unwrap_or_else(|| format!("/boot/vmlinuz-{release}").into());
        Self::new(modules.join("build"), Some(image)).context(
            "cannot use the running kernel: install its headers, or pass --kdir and --image \
             (see docs/kernel.md)",
        )
    }

    /// A finished kernel build, or a headers tree and the image that goes with it.
    pub fn new(build_dir: PathBuf, image: Option<PathBuf>) -> Result<Self> {
        let build_dir = std::path::absolute(build_dir)?;
        let read = |file: &str| {
            fs::read_to_string(build_dir.join(file)).with_context(|| {
                format!(
                    "{} is not a built kernel: cannot read its {file}",
                    build_dir.display()
                )
            })
        };
        let config = read(".config")?;
        let has = |option: &str| config.lines().any(|line| line == option);
        let arch = Arch::ALL
            .into_iter()
            .find(|arch| has(arch.names().config))
            .context("the kernel is for neither x86-64 nor arm64")?;
        for option in [
            "CONFIG_MODULES=y",
            "CONFIG_MODULE_UNLOAD=y",
            "CONFIG_BLK_DEV_INITRD=y",
        ] {
            ensure!(
                has(option),
                "{} was built without {option}",
                build_dir.display()
            );
        }
        let release = read("include/generated/utsrelease.h")?
            .split('"')
            .nth(1)
            .context("utsrelease.h names no release")?
            .to_owned();
        let image = image.unwrap_or_else(|| build_dir.join(arch.names().image));
        File::open(&image)
            .with_context(|| format!("cannot read the kernel image {}", image.display()))?;

        let mut make_variables = vec![format!("ARCH={}", arch.names().kbuild)];
        if has("CONFIG_CC_IS_CLANG=y") {
            make_variables.push("LLVM=1".into());
        } else if !arch.is_host() {
            make_variables.push(format!("CROSS_COMPILE={}", arch.tool_prefix()));
        }
        Ok(Self {
            arch,
            release,
            build_dir,
            image,
            make_variables,
        })
    }

    /// Tells this kernel from others, in messages and directory names.
    pub fn label(&self) -> String {
        format!("{}-{}", self.arch, self.release)
    }
}

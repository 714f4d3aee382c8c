//! The two guest architectures, and what each tool calls them.

use std::fmt;

use anyhow::{Result, bail};
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Arch {
    #[value(name = "x86_64")]
    X86_64,
    Arm64,
}

/// One architecture's name in each vocabulary.
pub struct Names {
    pub debian: &'static str,
    pub kbuild: &'static str,
    /// The option that a `.config` for it sets.
    pub config: &'static str,
    /// Where a kernel build leaves its bootable image.
    pub image: &'static str,
    pub cross_prefix: &'static str,
    pub cross_package: &'static str,
    /// glibc's dynamic loader.
    pub loader: &'static str,
    pub qemu: &'static str,
    pub qemu_package: &'static str,
    pub machine: &'static str,
    pub emulated_cpu: &'static str,
    pub console: &'static str,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Arm64];

    pub fn host() -> Result<Self> {
        match std::env::consts::ARCH {
            "x86_64" => Ok(Self::X86_64),
            "aarch64" => Ok(Self::Arm64),
            other => bail!("kernel builds need an x86-64 or arm64 host, not {other}"),
        }
    }

    pub fn is_host(self) -> bool {
        Self::host().is_ok_and(|host| host == self)
    }

    pub fn names(self) -> &'static Names {
        match self {
            Self::X86_64 => &Names {
                debian: "amd64",
                kbuild: "x86",
                config: "CONFIG_X86_64=y",
                image: "arch/x86/boot/bzImage",
                cross_prefix: "x86_64-linux-gnu-",
                cross_package: "gcc-x86-64-linux-gnu",
                loader: "ld-linux-x86-64.so.2",
                qemu: "qemu-system-x86_64",
                qemu_package: "qemu-system-x86",
                machine: "q35",
                emulated_cpu: "max",
                console: "ttyS0",
            },
            Self::Arm64 => &Names {
                debian: "arm64",
                kbuild: "arm64",
                config: "CONFIG_ARM64=y",
                image: "arch/arm64/boot/Image",
                cross_prefix: "aarch64-linux-gnu-",
                cross_package: "gcc-aarch64-linux-gnu",
                loader: "ld-linux-aarch64.so.1",
                qemu: "qemu-system-aarch64",
                qemu_package: "qemu-system-arm",
                machine: "virt,gic-version=max",
                emulated_cpu: "neoverse-n1",
                console: "ttyAMA0",
            },
        }
    }

    /// Debian's package of the gcc that builds for it on this host.
    pub fn compiler_package(self) -> &'static str {
        if self.is_host() {
            "gcc"
        } else {
            self.names().cross_package
        }
    }

    /// What goes before `gcc` or `ld` to build for it on this host.
    pub fn tool_prefix(self) -> &'static str {
        if self.is_host() {
            ""
        } else {
            self.names().cross_prefix
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().expect("no variant is skipped");
        f.write_str(value.get_name())
    }
}

//! A QEMU that is new enough: the host's, or else one from Debian stable, in the cache.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::arch::Arch;
use super::packages::{Archive, STABLE};
use super::{cache, host, sysroot};
use crate::util::{output, progress};

/// Older ones may run stale code after one CPU has patched what another is running.
const OLDEST: u32 = 10;

/// The command that starts a machine of `arch`.
pub fn system(arch: Arch) -> Result<Command> {
    let name = arch.names().qemu;
    if let Some(program) = on_host(name)? {
        return Ok(Command::new(program));
    }
    let host = Arch::host()?;
    let root = cache::entry(&format!("qemu-system-on-{host}"), |dir| {
        let packages = Arch::ALL.map(|arch| arch.names().qemu_package);
        sysroot::install(&Archive::open_release(STABLE, host)?, &packages, dir)
    })?;
    let mut qemu = Command::new(root.join("usr/bin").join(name));
    // Or it would take the firmware and the modules of the host's own QEMU.
    for firmware in ["usr/share/qemu", "usr/share/seabios"] {
        qemu.arg("-L").arg(root.join(firmware));
    }
    let triplet = host.names().cross_prefix.trim_end_matches('-');
    qemu.env(
        "QEMU_MODULE_DIR",
        root.join(format!("usr/lib/{triplet}/qemu")),
    );
    Ok(qemu)
}

/// The user-mode emulator for aarch64 programs.
pub fn user_aarch64() -> Result<PathBuf> {
    const NAME: &str = "qemu-aarch64";
    if let Some(program) = on_host(NAME)? {
        return Ok(program);
    }
    let host = Arch::host()?;
    let dir = cache::entry(&format!("{NAME}-on-{host}"), |dir| {
        // It is statically linked, and the package has dozens of others.
        let package = tempfile::tempdir_in(dir)?;
        Archive::open_release(STABLE, host)?.unpack("qemu-user", package.path())?;
        let program = package.path().join("usr/bin").join(NAME);
        Ok(fs::rename(program, dir.join(NAME))?)
    })?;
    Ok(dir.join(NAME))
}

/// The host's program, unless Debian has a better one to fetch.
fn on_host(name: &str) -> Result<Option<PathBuf>> {
    let program = host::find_program(name);
    let is_new = program.as_ref().is_some_and(|program| {
        output(Command::new(program).arg("--version"))
            .is_ok_and(|text| major_version(&text) >= Some(OLDEST))
    });
    if host::is_debian() {
        return Ok(program.filter(|_| is_new));
    }
    let program = program
        .with_context(|| format!("not on PATH: {name}; docs/kernel.md names the packages"))?;
    if !is_new {
        progress(format_args!(
            "warning: {name} is older than {OLDEST}.0, and may crash code that patches itself"
        ));
    }
    Ok(Some(program))
}

fn major_version(text: &str) -> Option<u32> {
    let (_, version) = text.split_once(" version ")?;
    version.split('.').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_kinds_of_emulator_give_their_version() {
        for (text, major) in [
            (
                "QEMU emulator version 7.2.22 (Debian 1:7.2+dfsg-7)",
                Some(7),
            ),
            ("qemu-aarch64 version 10.0.2\nCopyright", Some(10)),
            ("usage: qemu", None),
        ] {
            assert_eq!(major_version(text), major);
        }
    }
}

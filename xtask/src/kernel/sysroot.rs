//! Makes another Debian release's programs run from a directory, on that release's libraries.
//!
//! It needs neither root nor a namespace, and the directory may be moved.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::arch::Arch;
use super::packages::Archive;

/// Unpacks the packages into `root`, and puts a script in each program's place that starts
/// it through their own dynamic loader. So the programs that it starts in turn run too.
pub fn install(archive: &Archive, packages: &[&str], root: &Path) -> Result<()> {
    archive.unpack_with_dependencies(packages, root)?;
    let names = Arch::host()?.names();
    let triplet = names.cross_prefix.trim_end_matches('-');
    let libraries = [format!("usr/lib/{triplet}"), format!("lib/{triplet}")];
    let loader = (libraries.iter())
        .map(|dir| format!("{dir}/{}", names.loader))
        .find(|loader| root.join(loader).exists())
        .with_context(|| format!("{packages:?} brought no {}", names.loader))?;
    let [usr_lib, lib] = libraries;

    for program in programs(root)? {
        let up = "/..".repeat(program.strip_prefix(root)?.components().count() - 1);
        let mut real = program.clone().into_os_string();
        real.push(".elf");
        fs::rename(&program, real)?;
        // With its own name, since gcc finds its parts from that.
        let script = format!(
            r#"#!/bin/sh
self=$(command -p readlink -f "$0")
root=${{self%/*}}{up}
exec "$root/{loader}" --library-path "$root/{usr_lib}:$root/{lib}" --argv0 "$self" "$self.elf" "$@"
"#
        );
        fs::write(&program, script)?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// The executable ELF files, less the shared libraries.
fn programs(root: &Path) -> Result<Vec<PathBuf>> {
    let mut programs = Vec::new();
    for entry in WalkDir::new(root) {
        let entry = entry?;
        let metadata = fs::symlink_metadata(entry.path())?;
        let mut magic = [0; 4];
        if metadata.is_file()
            && metadata.permissions().mode() & 0o100 != 0
            && !entry.file_name().to_string_lossy().contains(".so")
            && File::open(entry.path())?.read_exact(&mut magic).is_ok()
            && magic == *b"\x7fELF"
        {
            programs.push(entry.into_path());
        }
    }
    Ok(programs)
}

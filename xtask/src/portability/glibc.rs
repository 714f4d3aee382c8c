//! The library must need no newer glibc than Rust's standard library does.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::programs::build_all_five;
use crate::util::output;

/// The oldest that Rust's x86-64 and aarch64 targets support.
const RUSTS_OLDEST: &[u32] = &[2, 17];

struct Symbol {
    name: String,
    version: Vec<u32>,
}

pub fn check() -> Result<String> {
    let dir = build_all_five()?;
    let libc = output(Command::new("cc").arg("-print-file-name=libc.so.6"))?;
    let libc = symbols(Path::new(libc.trim()), "--defined-only")?;
    let plain = symbols(&dir.join("plain"), "--undefined-only")?;
    let newest = plain.iter().map(|symbol| &symbol.version).max();

    let mut added = Vec::new();
    for file in ["linked", "libuser.so"] {
        for Symbol { name, version } in symbols(&dir.join(file), "--undefined-only")? {
            if plain.iter().any(|symbol| symbol.name == name) {
                continue;
            }
            // Built here, it must start wherever a plain program that was built here does.
            ensure!(
                Some(&version) <= newest,
                "{file} needs {name} of glibc {}, and a plain program needs less",
                dotted(&version)
            );
            // And it must link against the oldest. A later glibc still defines those versions.
            let is_old = |symbol: &Symbol| symbol.name == name && *symbol.version <= *RUSTS_OLDEST;
            ensure!(
                *version <= *RUSTS_OLDEST || libc.iter().any(is_old),
                "{file} needs {name}, which glibc {} lacks",
                dotted(RUSTS_OLDEST)
            );
            added.push(name);
        }
    }
    added.sort();
    added.dedup();
    Ok(format!(
        "glibc {} has all that a plain program does not use: {}",
        dotted(RUSTS_OLDEST),
        added.join(", ")
    ))
}

/// The dynamic symbols that carry a glibc version.
fn symbols(file: &Path, which: &str) -> Result<Vec<Symbol>> {
    let listing = output(Command::new("nm").args(["--dynamic", which]).arg(file))?;
    let parse = |line: &str| {
        let (name, version) = line.rsplit(' ').next()?.split_once("@GLIBC_")?;
        Some(Symbol {
            name: name.trim_end_matches('@').into(),
            version: version
                .split('.')
                .map(|part| part.parse().ok())
                .collect::<Option<_>>()?,
        })
    };
    let symbols: Vec<_> = listing.lines().filter_map(parse).collect();
    ensure!(
        !symbols.is_empty(),
        "nm shows no glibc version in {}",
        file.display()
    );
    Ok(symbols)
}

fn dotted(version: &[u32]) -> String {
    let parts: Vec<_> = version.iter().map(u32::to_string).collect();
    parts.join(".")
}

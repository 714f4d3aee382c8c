//! What scripts rely on: the commands' arguments, and the modules' parameters.

use std::fs;

use anyhow::{Context, Result};
use clap::CommandFactory;
use walkdir::WalkDir;

use super::Listing;
use super::arguments::{module_parameters, parser_fields};
use crate::util::root;

/// Their arguments are read from the source, which spares building them.
const PROGRAMS: [(&str, &str); 2] = [
    ("kslots-check", "checker/src/main.rs"),
    ("kslots-report", "kernel-port/report/src/main.rs"),
];

pub fn listing() -> Result<Listing> {
    let mut listing = Listing::new();
    xtask(&mut listing);
    programs(&mut listing)?;
    modules(&mut listing)?;
    Ok(listing)
}

fn xtask(listing: &mut Listing) {
    for command in crate::Command::command().get_subcommands() {
        let name = format!("cargo xtask {}", command.get_name());
        for argument in command.get_arguments() {
            let flag = match argument.get_long() {
                Some(long) => format!("{name} --{long}"),
                None => format!("{name} <{}>", argument.get_id()),
            };
            if argument.get_action().takes_values() {
                let values = argument.get_possible_values();
                listing.extend(
                    values
                        .iter()
                        .map(|value| format!("{flag} {}", value.get_name())),
                );
            }
            listing.insert(flag);
        }
        listing.insert(name);
    }
}

fn programs(listing: &mut Listing) -> Result<()> {
    for (program, file) in PROGRAMS {
        let source = fs::read_to_string(root().join(file))?;
        let fields = parser_fields(&source).context(file)?;
        listing.extend(fields.iter().map(|field| format!("{program} {field}")));
    }
    Ok(())
}

fn modules(listing: &mut Listing) -> Result<()> {
    for entry in WalkDir::new(root().join("kernel-port/module")) {
        let path = entry?.into_path();
        if path.extension().is_none_or(|extension| extension != "c") {
            continue;
        }
        // As in Kbuild: a directory with one of its own is another module.
        let module = match path.parent().and_then(|dir| dir.file_name()) {
            Some(dir) if path.with_file_name("Kbuild").exists() => {
                format!("kslots_{}", dir.display())
            }
            _ => "kslots".into(),
        };
        let parameters = module_parameters(&fs::read_to_string(&path)?)
            .with_context(|| path.display().to_string())?;
        for parameter in parameters {
            listing.insert(format!("insmod {module}.ko {parameter}"));
        }
    }
    Ok(())
}

//! What scripts rely on: the commands' arguments, and the modules' parameters.

use std::fs;

use anyhow::{Context, Result};
use clap::CommandFactory;
use walkdir::WalkDir;

use super::{Listing, between, one_line, without};
use crate::util::root;

/// Their arguments are read from the source, which spares building them.
const PROGRAMS: [(&str, &str); 2] = [
    ("kslots-check", "checker/src/main.rs"),
    ("kslots-report", "report/src/main.rs"),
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
        let fields = between(&source, "#[derive(Parser)]", "\n}")
            .and_then(|parser| parser.split_once("{\n"))
            .with_context(|| format!("{file} derives no `Parser`"))?;
        let fields = without(fields.1, "///", "\n");
        let fields = fields.split(",\n").map(one_line);
        listing.extend(fields.map(|field| format!("{program} {field}")));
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
        for rest in fs::read_to_string(&path)?.split("\nmodule_param").skip(1) {
            let arguments = between(rest, "(", ");").context("a parameter has no end")?;
            let mut arguments: Vec<_> = arguments.split(',').map(str::trim).collect();
            // The variables behind it are the module's own business.
            if rest.starts_with("_named") {
                arguments.remove(1);
            }
            arguments.retain(|argument| !argument.starts_with('&'));
            listing.insert(format!("insmod {module}.ko {}", arguments.join(" ")));
        }
    }
    Ok(())
}

//! `cargo xtask surface`: lists all that a user may rely on, and compares that with `surface/`.
//!
//! Each line of a listing stands alone, so one that disappears is a break, or needs a reason why not.

mod arguments;
mod c;
mod commands;
mod header;
mod page;
mod rust;
mod text;

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::util::root;

const HEADER: &str = "# kslots surface, version 1. `cargo xtask surface --write` makes this file.";

type Listing = BTreeSet<String>;

#[derive(clap::Args)]
pub struct Args {
    /// Rewrite the listings, to accept a change
    #[arg(long)]
    write: bool,
}

pub fn main(args: &Args) -> Result<()> {
    // In this order: the checker's pages link to the library's.
    let listings = [
        ("kslots", rust::listing("kslots", &["alloc", "std"])?),
        ("kslots-check", rust::listing("kslots-check", &[])?),
        ("c", c::listing()?),
        ("commands", commands::listing()?),
    ];
    let mut differences = 0;
    for (name, listing) in &listings {
        let name = format!("surface/{name}.txt");
        let path = root().join(&name);
        if args.write {
            let lines: String = listing.iter().flat_map(|line| [line, "\n"]).collect();
            fs::create_dir_all(root().join("surface"))?;
            fs::write(path, format!("{HEADER}\n{lines}"))?;
        } else {
            let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
            for change in changes(&text, listing).context(name.clone())? {
                println!("{change}");
                differences += 1;
            }
        }
        println!("{name}: {} lines", listing.len());
    }
    ensure!(
        differences == 0,
        "the public surface differs from its listing in {differences} lines. A `-` line may break \
         a user. To accept them all, run `cargo xtask surface --write`"
    );
    Ok(())
}

fn changes(committed: &str, found: &Listing) -> Result<Vec<String>> {
    let mut lines = committed.lines();
    ensure!(
        lines.next() == Some(HEADER),
        "its first line is not `{HEADER}`"
    );
    let committed: Listing = lines.map(String::from).collect();
    let sign = |line| if found.contains(line) { '+' } else { '-' };
    let changed = committed.symmetric_difference(found);
    Ok(changed
        .map(|line| format!("{} {line}", sign(line)))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_lost_or_gained_is_a_change() {
        let found = Listing::from(["a".into(), "c".into()]);
        let changes = |lines| changes(&format!("{HEADER}\n{lines}"), &found).unwrap();
        assert_eq!(changes("a\nb\n"), ["- b", "+ c"]);
        assert!(changes("a\nc\n").is_empty());
    }

    #[test]
    fn a_listing_of_another_version_is_refused() {
        assert!(changes(&HEADER.replace('1', "2"), &Listing::new()).is_err());
    }
}

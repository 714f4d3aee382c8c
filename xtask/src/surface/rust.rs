//! A library's public items, read from rustdoc's pages.
//!
//! Those are the one account of a crate that stable Rust gives, and unlike the source they show
//! what macros expand to, and which auto traits hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Listing;
use super::page::{read_exports, read_index, read_item};
use crate::util::{cargo, output, target_dir};

/// Each feature must imply those before it. A line ends with the first one that it needs.
pub fn listing(package: &str, features: &[&str]) -> Result<Listing> {
    let mut needs = BTreeMap::new();
    for feature in [""].iter().chain(features) {
        output(
            cargo()
                .args(["rustdoc", "--lib", "--package", package])
                .args(["--no-default-features", "--features", feature])
                .args(["--", "--cap-lints=allow"]),
        )?;
        for line in read_crate(&package.replace('-', "_"))? {
            needs.entry(line).or_insert(*feature);
        }
    }
    let marked = |(line, feature)| match feature {
        "" => line,
        _ => format!("{line} [{feature}]"),
    };
    Ok(needs.into_iter().map(marked).collect())
}

fn read_crate(name: &str) -> Result<Listing> {
    let dir = target_dir().join("doc").join(name);
    let mut listing = Listing::new();
    let mut modules = BTreeSet::from([""]);
    // The index, not the directory, which keeps the pages of items that are gone.
    let index = main_content(&dir.join("all.html"))?;
    for (file, item) in read_index(&index)? {
        modules.extend(file.match_indices('/').map(|(at, _)| &file[..=at]));
        let lines = read_item(&main_content(&dir.join(file))?)
            .with_context(|| format!("cannot understand rustdoc's {file}"))?;
        listing.extend(lines.iter().map(|line| format!("{name}::{item}: {line}")));
    }
    ensure!(!listing.is_empty(), "rustdoc lists no item of {name}");
    for module in modules {
        let path = format!("{name}/{module}");
        let path = path.trim_end_matches('/').replace('/', "::");
        let page = main_content(&dir.join(module).join("index.html"))?;
        listing.extend(read_exports(&page).map(|export| format!("{path}: pub use {export}")));
    }
    Ok(listing)
}

fn main_content(path: &Path) -> Result<String> {
    let page = fs::read_to_string(path).with_context(|| format!("no {}", path.display()))?;
    let content = page.split_once("id=\"main-content\"");
    let content = content.with_context(|| format!("cannot understand {}", path.display()))?;
    Ok(content.1.into())
}

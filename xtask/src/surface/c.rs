//! The headers' public names, each under the header that a user includes for it.

use std::fs;

use anyhow::{Context, Result};

use super::Listing;
use super::header::{included_through, read_header};
use crate::util::root;

const DIRECTORIES: [&str; 2] = [
    "kernel-port/include/kslots",
    "kernel-port/shim/checker/kslots",
];

pub fn listing() -> Result<Listing> {
    let mut listing = Listing::new();
    for directory in DIRECTORIES {
        for entry in fs::read_dir(root().join(directory))? {
            let entry = entry?;
            let (name, source) = (entry.file_name(), fs::read_to_string(entry.path())?);
            let lines = read_header(&source).with_context(|| name.display().to_string())?;
            let header = match included_through(&source) {
                Some(outer) => format!("<kslots/{outer}>"),
                None => format!("<kslots/{}>", name.display()),
            };
            listing.extend(lines.iter().map(|line| format!("{header} {line}")));
        }
    }
    Ok(listing)
}

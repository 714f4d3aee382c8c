//! Checks that the torture made every allocation in the headers fail.
//!
//! The module lists the sites at which it did. Only the source can tell whether
//! there are others.

use std::fs;

use anyhow::{Result, ensure};

use super::allocators::lines_that_allocate;
use crate::util::root;

/// The number of sites, if the log names each.
pub fn all_failed(log: &str) -> Result<usize> {
    let mut sites = Vec::new();
    for entry in fs::read_dir(root().join("kernel-port/include/kslots"))? {
        let entry = entry?;
        let source = fs::read_to_string(entry.path())?;
        let file = entry.file_name();
        sites.extend(lines_that_allocate(&source).map(|line| format!("{}:{line}", file.display())));
    }
    let total = sites.len();
    ensure!(total > 0, "found no allocation in the headers");
    sites.retain(|site| !log.contains(&format!(" site={site} ")));
    sites.sort();
    ensure!(
        sites.is_empty(),
        "no suite's fail_alloc.c failed the allocation at {}",
        sites.join(", ")
    );
    Ok(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_that_never_failed_is_named() {
        let error = all_failed("").unwrap_err().to_string();
        assert!(error.contains("recorder_merge.h:"), "{error}");
    }
}

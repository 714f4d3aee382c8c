//! Checks that the torture made every allocation in the headers fail.
//!
//! The module lists the sites at which it did. Only the source can tell whether
//! there are others.

use std::fs;

use anyhow::{Result, ensure};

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
        "no suite's starve.c failed the allocation at {}",
        sites.join(", ")
    );
    Ok(total)
}

/// The lines that call a function named like an allocator, other than one of ours.
fn lines_that_allocate(source: &str) -> impl Iterator<Item = usize> {
    let allocates = |line: &str| {
        let code = line.split("/*").next().unwrap_or_default().trim_start();
        let is_comment = code.starts_with("* ");
        let mut callees = (code
            .split_inclusive('(')
            .filter_map(|text| text.strip_suffix('(')))
        .filter_map(|text| {
            text.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                .next()
        });
        !is_comment
            && callees.any(|name| {
                (name.contains("alloc") || name.contains("memdup")) && !name.contains("ks_")
            })
    };
    (1..)
        .zip(source.lines())
        .filter_map(move |(number, line)| allocates(line).then_some(number))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_of_the_kernels_allocators_are_sites() {
        let source = "\
 * as for kvmalloc()
x = f(kzalloc(8, gfp)); /* kmalloc() */
/* kmalloc() aligns */
y = __ks_freelist_alloc(8);
kvfree(stride->allocation + roundup_pow_of_two(3));
*z = alloc_percpu(int);";
        assert_eq!(lines_that_allocate(source).collect::<Vec<_>>(), [2, 6]);
    }

    #[test]
    fn a_site_that_never_failed_is_named() {
        let error = all_failed("").unwrap_err().to_string();
        assert!(error.contains("recorder_merge.h:"), "{error}");
    }
}

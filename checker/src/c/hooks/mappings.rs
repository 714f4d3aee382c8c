//! The memory that this process has mapped.
//!
//! The list is read again only when an address is not on it. So a stale entry can let through a
//! wild pointer, but a good pointer is never refused.

use std::cell::RefCell;
use std::fs;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Permission {
    Read,
    Write,
    Execute,
}

/// No process has memory outside these.
const POSSIBLE: Range<usize> = 4096..1 << 56;

thread_local! {
    /// For each permission, the runs of addresses that have it, in order.
    static RUNS: RefCell<[Vec<Range<usize>>; 3]> = RefCell::default();
}

fn parse(maps: &str) -> [Vec<Range<usize>>; 3] {
    let entries = maps.lines().filter_map(|line| {
        let (addresses, flags) = line.split_once(' ')?;
        let (start, end) = addresses.split_once('-')?;
        let number = |text| usize::from_str_radix(text, 16).ok();
        Some((number(start)?..number(end)?, flags))
    });
    let mut all: [Vec<Range<usize>>; 3] = Default::default();
    for (addresses, flags) in entries {
        for (runs, _) in all.iter_mut().zip(flags.bytes()).filter(|f| f.1 != b'-') {
            match runs.last_mut().filter(|last| last.end == addresses.start) {
                Some(last) => last.end = addresses.end,
                None => runs.push(addresses.clone()),
            }
        }
    }
    all
}

/// Whether all these bytes have the permission. Without `/proc`, all possible ones do.
pub(super) fn permit(address: usize, len: usize, permission: Permission) -> bool {
    let end = address.saturating_add(len);
    let covers = |runs: &[Range<usize>]| {
        let before = runs.partition_point(|run| run.start <= address);
        runs[..before].last().is_some_and(|run| end <= run.end)
    };
    covers(&[POSSIBLE])
        && RUNS.with_borrow_mut(|runs| {
            covers(&runs[permission as usize])
                || fs::read("/proc/self/maps").map_or(true, |maps| {
                    *runs = parse(&String::from_utf8_lossy(&maps));
                    covers(&runs[permission as usize])
                })
        })
}

//! Reads what binutils' tools print.

use std::ops::Range;

/// From `addr2line`'s answer for one address.
pub(super) fn file_and_line(answer: &str) -> Option<(String, u32)> {
    let place = answer.split(" (discriminator").next()?;
    let (file, line) = place.trim().rsplit_once(':')?;
    Some((file.replace("/./", "/"), line.parse().ok()?))
}

/// From `nm -S`: the addresses and name of each symbol with a size, once loaded at `base`.
pub(super) fn variables(listing: &str, base: usize) -> Vec<(Range<usize>, String)> {
    let variable = |line: &str| {
        let [offset, size, _kind, name] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let start = base.checked_add(usize::from_str_radix(offset, 16).ok()?)?;
        let end = start.checked_add(usize::from_str_radix(size, 16).ok()?)?;
        Some((start..end, name.into()))
    };
    listing.lines().filter_map(variable).collect()
}

//! Hooks for plain accesses. Copies go a word at a time, so that an interrupt can tear them.

use std::cmp::Ordering;
use std::slice;

use super::{Tag, annotations, bounds};
use crate::data::{Site, freeze};
use crate::kernel::{flow, plain};
use crate::state::flow::Deps;
use crate::state::labels::Label;

const WORD: usize = 8;

/// Returns the label of the bytes: of the read itself, and of what was stored with them.
#[inline]
fn load(address: usize, bytes: &mut [u8], deps: Deps, site: Site) -> Label {
    bounds::check(address, bytes.len(), false, site);
    // SAFETY: the address has been checked, and C has no pointer to the buffer.
    let ((), loaded) = flow::depending(deps, || unsafe { plain::read(address, bytes, site) });
    annotations::count_access(address);
    let (stored, width) = (flow::stored(address, bytes.len()), 8 * bytes.len());
    flow::overlay(flow::overlay(loaded, deps.address, width), stored, width)
}

#[inline]
fn store(address: usize, bytes: &[u8], deps: Deps, site: Site) {
    bounds::check(address, bytes.len(), true, site);
    // SAFETY: the address has been checked, and C has no pointer to the buffer.
    flow::depending(deps, || unsafe { plain::write(address, bytes, site) });
    annotations::count_access(address);
    flow::store(address, bytes.len(), deps.data);
}

fn deps(address: Tag, data: Label, control: Tag) -> Deps {
    Deps {
        address: address.label(),
        data,
        control: control.label(),
    }
}

/// The offset and the length of each word of `size` bytes.
fn words(size: usize, backwards: bool) -> impl Iterator<Item = (usize, usize)> {
    (0..size).step_by(WORD).map(move |done| {
        let len = WORD.min(size - done);
        (if backwards { size - done - len } else { done }, len)
    })
}

/// # Safety
///
/// `buffer` has `size` bytes, which nothing else uses during the call.
pub(super) unsafe extern "C-unwind" fn read(
    site: &Site,
    address: usize,
    size: usize,
    buffer: *mut u8,
    by: Tag,
) -> Tag {
    freeze(buffer);
    // SAFETY: the buffer is ours alone and of this size, and `freeze` has initialized it.
    let bytes = unsafe { slice::from_raw_parts_mut(buffer, size) };
    load(address, bytes, deps(by, Label::NONE, Tag::NONE), *site).into()
}

/// # Safety
///
/// As for `read`.
pub(super) unsafe extern "C-unwind" fn write(
    site: &Site,
    address: usize,
    size: usize,
    buffer: *mut u8,
    by: Tag,
    data: Tag,
) {
    freeze(buffer);
    // SAFETY: the buffer is ours alone and of this size, and `freeze` has initialized its padding.
    let bytes = unsafe { slice::from_raw_parts(buffer, size) };
    store(
        address,
        bytes,
        deps(by, data.with_fields(), Tag::NONE),
        *site,
    );
}

pub(super) extern "C-unwind" fn copy(
    site: &Site,
    to: usize,
    from: usize,
    size: usize,
    to_by: Tag,
    from_by: Tag,
    size_by: Tag,
) {
    bounds::check(from, size, false, *site);
    bounds::check(to, size, true, *site);
    for (offset, len) in words(size, to.wrapping_sub(from) < size) {
        let (from, to) = (from.wrapping_add(offset), to.wrapping_add(offset));
        let bytes = &mut [0; WORD][..len];
        let data = load(from, bytes, deps(from_by, Label::NONE, size_by), *site);
        store(to, bytes, deps(to_by, data, size_by), *site);
    }
}

pub(super) extern "C-unwind" fn fill(
    site: &Site,
    to: usize,
    byte: u64,
    size: usize,
    to_by: Tag,
    data: Tag,
    size_by: Tag,
) {
    bounds::check(to, size, true, *site);
    let (bytes, deps) = ([byte as u8; WORD], deps(to_by, data.label(), size_by));
    for (offset, len) in words(size, false) {
        store(to.wrapping_add(offset), &bytes[..len], deps, *site);
    }
}

/// `memcmp()`, and the label of its result.
pub(super) fn compare(
    sides: [(usize, Tag); 2],
    (size, size_by): (usize, Tag),
    site: Site,
) -> (Ordering, Label) {
    let mut label = Label::NONE;
    for (offset, len) in words(size, false) {
        let [a, b] = sides.map(|(start, by)| {
            let (address, mut bytes) = (start.wrapping_add(offset), [0; WORD]);
            let deps = deps(by, Label::NONE, size_by);
            let loaded = load(address, &mut bytes[..len], deps, site);
            label = flow::union(label, loaded);
            bytes
        });
        if a != b {
            return (a.cmp(&b), label);
        }
    }
    (Ordering::Equal, label)
}

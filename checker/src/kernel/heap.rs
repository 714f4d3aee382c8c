//! Allocation.

use std::alloc::Layout;
use std::ptr;

use super::{context, plain};
use crate::data::program::FIXED;
use crate::data::{Action, FailureKind, Site, Step, Transfer};
use crate::state::arena::{Purpose, REGION};
use crate::state::{fail, is_on, with};

fn place(layout: Layout, purpose: Purpose, zeroed: bool, site: Site) -> *mut u8 {
    let memory = with(|x| x.arena.allocate(x.current, layout, purpose, zeroed, site));
    memory.unwrap_or_else(|| {
        let (size, limit) = (layout.size(), REGION >> 20);
        let message =
            format!("{size} bytes at {site} pass the limit of {limit} MiB a thread. {FIXED}");
        fail(FailureKind::Limit, message)
    })
}

pub(crate) fn allocate_state(layout: Layout) -> *mut u8 {
    place(layout, Purpose::State, false, Site::Unknown)
}

/// Memory full of garbage, or null if the plan refuses it.
pub(crate) fn allocate(layout: Layout, site: Site) -> *mut u8 {
    allocate_for(Purpose::Heap, layout, false, site)
}

pub(crate) fn allocate_for(purpose: Purpose, layout: Layout, zeroed: bool, site: Site) -> *mut u8 {
    match context::refuses_allocation(site) {
        true => ptr::null_mut(),
        false => allocate_surely(purpose, layout, zeroed, site),
    }
}

/// Memory that the plan cannot refuse.
pub(crate) fn allocate_surely(
    purpose: Purpose,
    layout: Layout,
    zeroed: bool,
    site: Site,
) -> *mut u8 {
    let memory = place(layout, purpose, zeroed, site);
    // SAFETY: the arena has just filled this block, and nothing else has its address yet.
    let contents = unsafe { std::slice::from_raw_parts(memory, layout.size()) };
    // Allocating counts as writing, so whoever else uses the memory must be ordered after it.
    touch_all(
        "allocate",
        memory.addr(),
        layout.size(),
        Transfer::Allocate(contents),
        site,
    );
    memory
}

fn touch_all(what: &'static str, address: usize, len: usize, transfer: Transfer<'_>, site: Site) {
    if is_on() && with(|x| x.is_racing()) {
        with(|x| x.record(Step::at(Action::Note(what), site, address)));
        plain::hand_over(address, len, transfer, site);
    }
}

pub(crate) fn free(address: usize, site: Site) {
    release(address, true, site);
}

/// Frees a block. Only if it `can_race` must each use be ordered before that.
pub(crate) fn release(address: usize, can_race: bool, site: Site) {
    if address == 0 || !is_on() {
        return;
    }
    context::point(true, false);
    let found = with(|x| {
        x.arena
            .find(address)
            .map(|index| (index, x.arena.blocks[index]))
    });
    let Some((index, block)) =
        found.filter(|(_, block)| block.start == address && block.freed_by.is_none())
    else {
        let what = if found.is_some_and(|(_, block)| block.freed_by.is_some()) {
            "freed already"
        } else {
            "not allocated"
        };
        fail(
            FailureKind::BadAccess,
            format!("{} frees at {site} what is {what}", with(|x| x.who())),
        );
    };
    if can_race {
        touch_all("free", address, block.size, Transfer::Free, site);
    }
    with(|x| x.arena.free(index, x.current));
}

pub(super) fn check_for_leaks() {
    let leaked = with(|x| {
        let mut live = x
            .arena
            .blocks
            .iter()
            .filter(|block| block.freed_by.is_none() && x.program.globals.is_none());
        live.find(|block| block.purpose.must_be_freed()).copied()
    });
    if let Some(block) = leaked {
        let message = format!(
            "the {} bytes allocated at {} are never freed",
            block.size, block.site
        );
        fail(FailureKind::Leak, message);
    }
}

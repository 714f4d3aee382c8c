//! Allocation, and the check that each access is to live memory.

use std::alloc::Layout;
use std::ptr;

pub(crate) use super::arena::Purpose;
use super::arena::REGION;
use super::{context, fail, is_on, memory, with};
use crate::FailureKind;
use crate::step::{Action, Site, Step};

/// Below this, an address is a null pointer with an offset.
const NULL_PAGE: usize = 4096;

fn place(layout: Layout, purpose: Purpose, site: Site) -> *mut u8 {
    let memory = with(|x| x.arena.allocate(x.current, layout, purpose, site));
    memory.unwrap_or_else(|| {
        let (size, limit) = (layout.size(), REGION >> 20);
        let message = format!("{size} bytes at {site} pass the limit of {limit} MiB a thread");
        fail(FailureKind::Limit, message)
    })
}

pub(crate) fn allocate_state(layout: Layout) -> *mut u8 {
    place(layout, Purpose::State, Site::Unknown)
}

/// Memory full of garbage, or null if the plan refuses it.
pub(crate) fn allocate(layout: Layout, site: Site) -> *mut u8 {
    allocate_for(Purpose::Heap, layout, site)
}

pub(crate) fn allocate_for(purpose: Purpose, layout: Layout, site: Site) -> *mut u8 {
    if context::refuses_allocation(site) {
        return ptr::null_mut();
    }
    let memory = place(layout, purpose, site);
    // Allocating counts as writing, so whoever else uses the memory must be ordered after it.
    touch_all("allocate", memory.addr(), layout.size(), site);
    memory
}

fn touch_all(what: &'static str, address: usize, len: usize, site: Site) {
    if is_on() && with(|x| x.is_racing()) {
        with(|x| x.record(Step::at(Action::Note(what), site, address)));
        memory::conflict(address, len, true, site);
    }
}

pub(crate) fn free(address: usize, site: Site) {
    if address == 0 || !is_on() {
        return;
    }
    context::point(true, false);
    let found = with(|x| {
        x.arena
            .find(address)
            .map(|index| (index, x.arena.blocks[index]))
    });
    let Some((index, block)) = found.filter(|(_, block)| block.start == address && !block.freed)
    else {
        let what = if found.is_some_and(|(_, block)| block.freed) {
            "freed already"
        } else {
            "not allocated"
        };
        fail(
            FailureKind::BadAccess,
            format!("{} frees at {site} what is {what}", with(|x| x.who())),
        );
    };
    touch_all("free", address, block.size, site);
    with(|x| x.arena.free(index));
}

#[inline]
pub(super) fn check(address: usize, len: usize, site: Site) {
    if address < NULL_PAGE || with(|x| x.arena.contains(address) && !x.arena.is_live(address, len))
    {
        bad_access(address, site);
    }
}

#[cold]
fn bad_access(address: usize, site: Site) -> ! {
    let message = with(|x| {
        let what = match x.arena.find(address).map(|index| x.arena.blocks[index]) {
            _ if address < NULL_PAGE => "a null pointer".into(),
            Some(block) if block.freed => format!("{} after it was freed", x.describe(address)),
            _ => format!("{}, outside any allocation", x.describe(address)),
        };
        format!("{} uses {what}, at {site}", x.who())
    });
    fail(FailureKind::BadAccess, message)
}

pub(super) fn check_for_leaks() {
    let leaked = with(|x| {
        let mut live = x
            .arena
            .blocks
            .iter()
            .filter(|block| !block.freed && x.program.globals.is_none());
        live.find(|block| matches!(block.purpose, Purpose::Heap | Purpose::PerCpu(_)))
            .copied()
    });
    if let Some(block) = leaked {
        let message = format!(
            "the {} bytes allocated at {} are never freed",
            block.size, block.site
        );
        fail(FailureKind::Leak, message);
    }
}

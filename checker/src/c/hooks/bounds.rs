//! The check that C uses only memory that it may, so that a wild pointer fails an execution and
//! does not crash the process.
//!
//! A C file's model may use the arena, its variables and its constants. C that Rust calls may also
//! use whatever Rust has passed it, which is known only to be mapped.

use super::mappings::{self, Permission};
use crate::data::{FailureKind, NULL_PAGE, Place, Site};
use crate::state::fiber::STACK_SIZE;
use crate::state::{fail, with};

/// `va_arg()` reads the native stack, between here and the fiber's first frame.
fn is_argument(address: usize, len: usize) -> bool {
    let here = std::ptr::from_ref(&address).addr();
    let depth = address.saturating_add(len).wrapping_sub(here);
    address > here && depth < STACK_SIZE && mappings::permit(here, depth, Permission::Read)
}

/// Returns only if the bytes meet the conditions of `Place::new`, or for a read are constants. The
/// primitives check those that start in the arena or in the null page.
#[inline]
pub(super) fn check(address: usize, len: usize, write: bool, site: Site) {
    if len == 0 || address < NULL_PAGE {
        return;
    }
    // Another thread may have run ahead, so only the thread's own locals are known to have ended.
    let (is_in_arena, misses_local) = with(|x| {
        let is_own = x.arena.frame_area(x.current).contains(&address);
        let misses_local = is_own && !x.thread().frames.holds(address, len);
        (x.arena.contains(address), misses_local)
    });
    if misses_local {
        refuse("uses its stack outside any live local", site);
    } else if !is_in_arena {
        check_outside_arena(address, len, write, site);
    }
}

fn check_outside_arena(address: usize, len: usize, write: bool, site: Site) {
    super::undefined::check(address, site);
    let holds = |write| with(|x| Some(x.program.globals.as_ref()?.holds(address, len, write)));
    let permits = |write| match holds(write) {
        Some(holds) => holds || !write && !with(|x| x.tracks(address)) && is_argument(address, len),
        None if write => mappings::permit(address, len, Permission::Write),
        None => mappings::permit(address, len, Permission::Read),
    };
    if permits(write) {
        return;
    }
    let what = if with(|x| x.tracks(address)) {
        let name = with(|x| x.describe(address));
        format!("uses {name}, outside any variable")
    } else if write && holds(false).unwrap_or_else(|| permits(false)) {
        "writes to a constant".into()
    } else {
        "uses a wild pointer".into()
    };
    refuse(&what, site);
}

/// The integer that a marked access is to.
#[inline]
pub(super) fn place(address: usize, size: usize, write: bool, site: Site) -> Place {
    check(address, size, write, site);
    // SAFETY: `check` found the bytes in the null page, in the arena, or valid. If they are
    // constant, then this access is a load, and no access that writes gets a place for them.
    unsafe { Place::new(address, size) }
}

pub(super) fn check_function(address: usize, site: Site) {
    super::undefined::check(address, site);
    if address < NULL_PAGE {
        refuse("calls a null pointer", site);
    } else if !mappings::permit(address, 1, Permission::Execute) {
        refuse("calls a wild pointer", site);
    }
}

/// A library function may take a null pointer, or the end of an array, but no unmapped one.
pub(super) fn check_argument(address: usize, site: Site) {
    let is_mapped = |address| mappings::permit(address, 1, Permission::Read);
    if address != 0 && !is_mapped(address) && !is_mapped(address - 1) {
        refuse("passes a wild pointer to a library function", site);
    }
}

fn refuse(what: &str, site: Site) -> ! {
    let message = format!("{} {what}, at {site}", with(|x| x.who()));
    fail(FailureKind::BadAccess, message)
}

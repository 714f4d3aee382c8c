//! Hooks for calls: the labels of arguments and results, and the locals whose address is taken.

use std::cell::Cell;

use super::{Tag, bounds};
use crate::c::instrument::mailbox::{
    ARGUMENTS, CALLEE, DIRECT, MAX_ARGUMENTS, RESULT, RETURNER, SITE,
};
use crate::data::Site;
use crate::data::shape::{Shape, Variable};
use crate::kernel::{flow, frames, limits};
use crate::state::labels::Label;
use crate::state::with;

const WORDS: usize = ARGUMENTS + MAX_ARGUMENTS;

thread_local! {
    /// Fibers share it, since none is suspended between a write here and its read.
    static MAILBOX: [Cell<u64>; WORDS] = const { [const { Cell::new(0) }; WORDS] };
}

/// Gives a primitive's result its label.
#[inline]
pub(super) fn set_result(label: Label) {
    MAILBOX.with(|mailbox| mailbox[RESULT].set(Tag::from(label).0));
}

pub(super) extern "C-unwind" fn enter(site: &Site, me: u64, parameters: usize) -> *const Cell<u64> {
    with(|x| x.coverage.ran_c = true);
    limits::count_work(*site, 1);
    MAILBOX.with(|mailbox| {
        if ![me, DIRECT as u64].contains(&mailbox[CALLEE].take()) {
            for label in &mailbox[ARGUMENTS..][..parameters] {
                label.set(0);
            }
        }
        mailbox.as_ptr()
    })
}

pub(super) extern "C-unwind" fn leave(site: &Site, me: u64, result: Tag) {
    limits::count_work(*site, -1);
    MAILBOX.with(|mailbox| mailbox[RETURNER].set(me));
    MAILBOX.with(|mailbox| mailbox[SITE].set(0));
    set_result(result.with_fields());
}

pub(super) extern "C-unwind" fn callee(site: &Site, address: usize) {
    bounds::check_function(address, *site);
    // It may be Rust, whose effects the checker cannot see.
    with(|x| {
        x.program
            .globals
            .is_none()
            .then(|| x.thread().turns.effect())
    });
}

pub(super) extern "C-unwind" fn local(
    site: &Site,
    variable: &'static Variable,
    size: usize,
    align: usize,
) -> usize {
    let address = frames::push(size, align, variable, *site);
    flow::store(address, size, Label::NONE);
    address
}

pub(super) extern "C-unwind" fn cast(address: usize, shape: &'static Shape) {
    with(|x| x.casts.note(address, shape));
}

pub(super) extern "C-unwind" fn argument(site: &Site, address: usize) {
    bounds::check_argument(address, *site);
}

pub(super) extern "C-unwind" fn mark() -> usize {
    frames::mark()
}

pub(super) extern "C-unwind" fn release(site: &Site, mark: usize) {
    frames::pop(mark, *site);
}

//! Hooks for branches, loops and traps.

use std::cell::Cell;
use std::ptr;

use super::Tag;
use crate::c::instrument::{Reach, Trap};
use crate::data::{FailureKind, Site};
use crate::kernel::{flow, loops};
use crate::state::labels::Label;
use crate::state::turns::Turn;
use crate::state::{fail, with};

/// A word in the native frame of a call, for one place where branches join. It is 1 while some
/// branch with a label is open, and its address names the place.
type Join = Cell<u64>;

pub(super) extern "C-unwind" fn branch(condition: Tag, join: &Join, reach: Reach) {
    let condition = condition.label();
    if condition == Label::NONE {
        return;
    }
    join.set(1);
    flow::branch(condition, ptr::from_ref(join).addr());
    if reach == Reach::Thread {
        flow::keep(condition);
    }
}

pub(super) extern "C-unwind" fn join(join: &Join) -> Tag {
    match join.take() {
        0 => Tag::NONE,
        _ => flow::join(ptr::from_ref(join).addr()).into(),
    }
}

pub(super) extern "C-unwind" fn turn(site: &Site, last: &Cell<Turn>, has_moved: u64) {
    last.set(loops::turn(last.get(), has_moved != 0, *site));
}

pub(super) extern "C-unwind" fn trap(site: &Site, trap: Trap, happens: u64) {
    if happens == 0 {
        return;
    }
    let what = match trap {
        Trap::DivisionByZero => "divides by zero",
        Trap::DivisionOverflow => "divides the least integer by -1",
        Trap::Unreachable => "reaches code that is marked unreachable",
        Trap::Abort => "aborts",
        Trap::Exit => "calls exit(), which would end the checker; return from the thread instead",
    };
    let kind = match trap {
        Trap::Exit => FailureKind::Limit,
        _ => FailureKind::Assertion,
    };
    let message = format!("{} {what}, at {site}", with(|x| x.who()));
    fail(kind, message);
}

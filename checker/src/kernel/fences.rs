//! Fences.

use super::access;
use crate::data::{Action, Fence, Op, Order, Site, Step};
use crate::state::hidden::Word;
use crate::state::{engine, is_on, when_on, with};

pub(crate) fn fence(written: Fence, site: Site) {
    let passed = when_on(|x| {
        x.is_racing()
            .then(|| x.coverage.barriers.pass_fence(site, written))?
    });
    if let Some(fence) = passed.flatten() {
        make(fence, site);
    }
}

/// A fence that is past being weakened.
pub(super) fn make(fence: Fence, site: Site) {
    engine().fence(fence, site);
    match fence {
        Fence::BeforeAtomic => with(|x| x.thread().before_rmw = Some(site)),
        Fence::AfterAtomic | Fence::AfterSpinlock if !with(|x| x.thread().after_rmw) => {}
        _ => take_effect(fence, site),
    }
}

fn take_effect(fence: Fence, site: Site) {
    with(|x| {
        x.record(Step {
            order: Some(fence.order()),
            compared: x.compares(site),
            ..Step::new(Action::Fence(fence), site)
        });
    });
    engine().c11_fence(fence.order());
}

/// Comes before each atomic access.
#[inline]
pub(super) fn before_atomic(is_rmw: bool) {
    if let Some(site) = with(|x| x.thread().before_rmw.take()).filter(|_| is_rmw) {
        take_effect(Fence::BeforeAtomic, site);
    }
}

/// A full fence inside one of the kernel's primitives: no step of the code, and not ours to weaken.
pub(crate) fn implied(site: Site) {
    if is_on() {
        engine().fence(Fence::Full, site);
        engine().c11_fence(Order::Full);
    }
}

/// A light barrier and a heavy one are ordered one way or the other. Two light ones are not.
fn meet(thread: usize) {
    access::hidden(Word::Barrier(thread), Op::add(0), Order::AcqRel);
}

/// A light barrier, for an engine that has none of its own.
pub(crate) fn light() {
    meet(with(|x| x.current));
}

/// A heavy barrier, for an engine whose full fence is `full`.
pub(crate) fn heavy(full: impl Fn()) {
    full();
    with(|x| x.others()).for_each(meet);
    full();
}

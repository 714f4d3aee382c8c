//! Carries dependencies to the primitives, from their results, and through memory.
//!
//! A label that is not empty comes only from an engine's event. So under an engine that numbers no
//! events, nothing here allocates or searches.

use std::ops::Range;

use crate::state::flow::Deps;
use crate::state::labels::Label;
use crate::state::with;

#[inline]
pub(crate) fn union(a: Label, b: Label) -> Label {
    match (a, b) {
        (Label::NONE, only) | (only, Label::NONE) => only.whole(),
        _ => with(|x| x.labels.union(a, b)),
    }
}

/// The union, bit by bit, of two labels of a value of `width` bits.
#[inline]
pub(crate) fn overlay(a: Label, b: Label, width: usize) -> Label {
    match (a, b) {
        (Label::NONE, only) | (only, Label::NONE) => only,
        _ => with(|x| x.labels.overlay(a, b, width)),
    }
}

/// The label of `bits` of a value, once they are moved to bit `to`.
#[inline]
pub(crate) fn extract(label: Label, bits: Range<usize>, to: usize) -> Label {
    match label.has_fields() {
        true => with(|x| x.labels.extract(label, bits, to)),
        false => label,
    }
}

/// Runs a primitive that depends on `deps`, and on the branches that led to it. Returns too the
/// label of the reads that the engine numbered.
#[inline]
pub(crate) fn depending<R>(deps: Deps, primitive: impl FnOnce() -> R) -> (R, Label) {
    with(|x| {
        let thread = &mut x.threads[x.current];
        let branches = thread.activity.control.label(&mut x.labels);
        let control = x.labels.union(branches, deps.control);
        (thread.deps, thread.loaded) = (Deps { control, ..deps }, Label::NONE);
    });
    let result = primitive();
    with(|x| {
        let thread = x.thread();
        thread.deps = Deps::default();
        (result, std::mem::take(&mut thread.loaded))
    })
}

/// What follows depends on `condition`, until [`join`] is called with the same `place`.
pub(crate) fn branch(condition: Label, place: usize) {
    with(|x| {
        let control = &mut x.threads[x.current].activity.control;
        control.branch(&mut x.labels, condition, place);
    });
}

/// Returns the conditions of the branches that end here.
pub(crate) fn join(place: usize) -> Label {
    with(|x| {
        let control = &mut x.threads[x.current].activity.control;
        control.join(&mut x.labels, place)
    })
}

/// The rest of the thread, or of the handler, depends on `condition`.
pub(crate) fn keep(condition: Label) {
    with(|x| {
        let control = &mut x.threads[x.current].activity.control;
        control.keep(&mut x.labels, condition);
    });
}

/// No join ends the branches that are open now.
pub(crate) fn keep_branches() {
    keep(with(|x| {
        x.threads[x.current].activity.control.label(&mut x.labels)
    }));
}

/// The label that the current thread stored with these bytes.
#[inline]
pub(crate) fn stored(address: usize, len: usize) -> Label {
    with(|x| x.threads[x.current].shadow.get(&mut x.labels, address, len))
}

/// Memory that the checker does not track keeps no label, since Rust writes it unseen.
#[inline]
pub(crate) fn store(address: usize, len: usize, label: Label) {
    with(|x| {
        if x.tracks(address) {
            (x.threads[x.current].shadow).set(&mut x.labels, address, len, label);
        }
    });
}

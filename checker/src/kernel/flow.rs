//! Carries dependencies to the primitives, from their results, and through memory.
//!
//! A label that is not empty comes only from an engine's event. So under an engine that numbers no
//! events, nothing here allocates or searches.

use crate::state::flow::{Deps, Label};
use crate::state::with;

#[inline]
pub(crate) fn union(a: Label, b: Label) -> Label {
    match (a, b) {
        (Label::NONE, only) | (only, Label::NONE) => only,
        _ => with(|x| x.labels.union(a, b)),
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
            x.thread().shadow.set(address, len, label);
        }
    });
}

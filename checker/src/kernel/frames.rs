//! The locals of C whose address is taken.

use crate::data::FailureKind;
use crate::data::shape::Variable;
use crate::state::arena::FRAME_AREA;
use crate::state::{fail, with};

/// The address of a new local, full of garbage. `align` is a power of two.
pub(crate) fn push(size: usize, align: usize, variable: &'static Variable) -> usize {
    let address = with(|x| {
        let frames = &mut x.threads[x.current].frames;
        frames.push(
            &mut x.arena,
            x.current,
            (size, align),
            variable,
            x.trace.len(),
        )
    });
    address.unwrap_or_else(|| {
        let (who, name, limit) = (with(|x| x.who()), &variable.name, FRAME_AREA >> 20);
        let message =
            format!("the local `{name}` takes {who} past the limit of {limit} MiB of locals");
        fail(FailureKind::Limit, message)
    })
}

/// What to give `pop` when the function returns.
pub(crate) fn mark() -> usize {
    with(|x| x.thread().frames.mark())
}

/// Pops every local pushed since `mark`.
pub(crate) fn pop(mark: usize) {
    with(|x| x.threads[x.current].frames.pop(mark, x.trace.len()));
}

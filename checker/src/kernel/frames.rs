//! The locals of C whose address is taken.

use super::plain;
use crate::data::shape::Variable;
use crate::data::{Action, FailureKind, Site, Step, Transfer};
use crate::state::arena::FRAME_AREA;
use crate::state::survey::Survey;
use crate::state::{fail, when_on, with};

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
    let mut index = mark;
    while let Some(Some((start, size))) = when_on(|x| x.thread().frames.get(index)) {
        Survey::split(start, size).for_each(|(address, len)| overwrite(address, len));
        index += 1;
    }
    with(|x| x.threads[x.current].frames.pop(mark, x.trace.len()));
}

/// The next call will overwrite a local that has ended, so other threads must be done with it.
fn overwrite(address: usize, len: usize) {
    if with(|x| x.is_racing() && x.survey.pieces(address, len).next().is_some()) {
        with(|x| x.record(Step::at(Action::Note("local ends"), Site::Unknown, address)));
        plain::hand_over(
            address,
            len,
            Transfer::Write(&[0xa5; 8][..len]),
            Site::Unknown,
        );
    }
}

//! The locals of C whose address is taken.

use super::{flow, plain};
use crate::data::program::FIXED;
use crate::data::shape::Variable;
use crate::data::{Action, FailureKind, Site, Step, Transfer};
use crate::state::arena::FRAME_AREA;
use crate::state::flow::Deps;
use crate::state::labels::Label;
use crate::state::survey::Survey;
use crate::state::{fail, when_on, with};

/// The address of a new local, full of garbage. `align` is a power of two.
pub(crate) fn push(size: usize, align: usize, variable: &'static Variable, site: Site) -> usize {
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
            format!("the local `{name}` at {site} takes {who} past the limit of {limit} MiB of locals. {FIXED}");
        fail(FailureKind::Limit, message)
    })
}

/// What to give `pop` when the function returns.
pub(crate) fn mark() -> usize {
    with(|x| x.thread().frames.mark())
}

/// The thread has made a marked load, perhaps of one of its own locals.
#[inline]
pub(crate) fn note_load(address: usize, load: Label) {
    with(|x| {
        if x.arena.frame_area(x.current).contains(&address) {
            (x.threads[x.current].frames).note_load(address, load, &mut x.labels);
        }
    });
}

/// Pops every local pushed since `mark`.
pub(crate) fn pop(mark: usize, site: Site) {
    let mut index = mark;
    while let Some(Some((start, size, loads))) = when_on(|x| x.thread().frames.get(index)) {
        Survey::split(start, size).for_each(|(address, len)| overwrite(address, len, loads, site));
        index += 1;
    }
    with(|x| x.threads[x.current].frames.pop(mark, x.trace.len()));
}

/// The next call will overwrite a local that has ended, so other threads must be done with it. No
/// compiler moves that before the local's own marked `loads`, so it depends on them.
fn overwrite(address: usize, len: usize, loads: Label, site: Site) {
    if with(|x| x.is_racing() && x.survey.pieces(address, len).next().is_some()) {
        with(|x| x.record(Step::at(Action::Note("local ends"), site, address)));
        let deps = Deps {
            address: loads,
            ..Deps::default()
        };
        let garbage = Transfer::Write(&[0xa5; 8][..len]);
        flow::depending(deps, || plain::hand_over(address, len, garbage, site));
    }
}

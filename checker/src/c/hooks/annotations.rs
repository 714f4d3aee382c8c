//! The hook for KCSAN's annotations.

use crate::state::annotations::Annotation;
use crate::state::with;

pub(super) extern "C-unwind" fn annotate(annotation: Annotation, count: u32) {
    with(|x| {
        let annotations = &mut x.thread().activity.annotations;
        annotations.apply(annotation, count);
        let ignores = annotations.ignores();
        x.survey.has_data_race |= ignores;
    });
}

/// Follows each plain access.
#[inline]
pub(super) fn count_access(address: usize) {
    with(|x| {
        if x.thread().activity.annotations.marks()
            && !x.arena.frame_area(x.current).contains(&address)
        {
            x.thread().activity.annotations.count_access();
        }
    });
}

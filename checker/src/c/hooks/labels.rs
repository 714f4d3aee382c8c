//! Hooks that compute one label from others.

use super::Tag;
use crate::kernel::flow;
use crate::state::labels::{Field, Label};
use crate::state::with;

pub(super) extern "C-unwind" fn union(a: Tag, b: Tag) -> Tag {
    flow::union(a.label(), b.label()).into()
}

pub(super) extern "C-unwind" fn extract(word: Tag, start: usize, len: usize, to: usize) -> Tag {
    flow::extract(word.with_fields(), start..start + len, to).into()
}

pub(super) extern "C-unwind" fn insert(
    word: Tag,
    width: usize,
    field: Tag,
    start: usize,
    len: usize,
) -> Tag {
    let (word, label, bits) = (word.with_fields(), field.label(), start..start + len);
    if (word, label) == (Label::NONE, Label::NONE) {
        return Tag::NONE;
    }
    with(|x| x.labels.insert(word, width, Field { bits, label })).into()
}

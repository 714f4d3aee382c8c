//! Dependencies: the loads that a value was computed from.

/// Names a set of loads. 0 is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Label(pub(crate) u32);

/// What a primitive's address, its operands, and its being reached at all depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deps {
    pub(crate) address: Label,
    pub(crate) data: Label,
    pub(crate) control: Label,
}

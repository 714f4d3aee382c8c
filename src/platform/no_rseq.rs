//! What stands for `rseq.rs` where there is no rseq area to be found.

#![allow(dead_code, reason = "only Linux asks")]

impl super::Sequences for super::machine::Hardware {}

pub(super) fn find_area() {}

#[inline(always)]
pub(super) fn cpu_id(_: super::RseqArea) -> usize {
    usize::MAX
}

#[inline(always)]
pub(super) fn cpu() -> Option<usize> {
    None
}

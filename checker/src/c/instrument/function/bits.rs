//! The instructions that take a field out of a word, or put one in. They keep a label's fields.
//!
//! clang reads a bit-field by shifts and a mask. It writes one as `word & ~mask | value << shift`.
//! A structure in registers is narrowed, widened or taken apart.

use std::ops::Range;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;

use super::{Parts, Rewriter};
use crate::c::instrument::Hook;
use crate::c::instrument::syntax::{
    Instruction, fields, integer_width, leading_type, trailing_value, words,
};

/// What the text of a function shows of its integers.
#[derive(Default)]
pub(super) struct Masks<'a> {
    /// The only bits that each can have set.
    spans: FxHashMap<&'a str, Range<usize>>,
    /// Those that are another value with a run of bits cleared.
    holes: FxHashMap<&'a str, (&'a str, Range<usize>)>,
}

/// From the first bit of `constant` that is `set` to the last, and whether all between are too.
fn span(constant: &str, width: usize, set: bool) -> Option<(Range<usize>, bool)> {
    let constant: BigInt = constant.parse().ok()?;
    let bits = Vec::from_iter((0..width).filter(|&bit| constant.bit(bit as u64) == set));
    let span = bits
        .first()
        .map_or(0..0, |&first| first..bits[bits.len() - 1] + 1);
    Some((span.clone(), span.len() == bits.len()))
}

fn run(constant: &str, width: usize, set: bool) -> Option<Range<usize>> {
    let (bits, is_run) = span(constant, width, set)?;
    (is_run && !bits.is_empty() && bits.len() < width).then_some(bits)
}

impl<'a> Rewriter<'a, '_> {
    /// The label of the result, unless the instruction may mix any bit with any other.
    pub(super) fn field_access(&mut self, at: &Instruction<'a>) -> Option<Parts> {
        let operands = fields(at.rest);
        if at.opcode == "extractvalue" {
            return self.member(at, operands[0], operands.get(1)?);
        }
        let first = words(operands[0]);
        let ty = first
            .iter()
            .position(|word| integer_width(word).is_some())?;
        let (width, value) = (integer_width(first[ty])?, *first.get(ty + 1)?);
        let (constant, Masks { spans, holes }) = (operands.get(1).copied(), &mut self.masks);
        let shift = || constant?.parse().ok().filter(|&by: &usize| by < width);
        match at.opcode {
            "zext" => {
                spans.insert(at.result, 0..width);
                self.keeps_fields(at, value)
            }
            "trunc" => self.extract(at, value, 0..integer_width(first.last()?)?, 0),
            "lshr" => self.extract(at, value, shift()?..width, 0),
            "ashr" => {
                let label = self.extract(at, value, shift()?..width, 0);
                self.with_fields.remove(at.result);
                label
            }
            "shl" => {
                let (by, bits) = (shift()?, spans.get(value).cloned().unwrap_or(0..width));
                spans.insert(at.result, bits.start + by..width.min(bits.end + by));
                self.extract(at, value, 0..width - by, by)
            }
            "and" => {
                holes.extend(run(constant?, width, false).map(|bits| (at.result, (value, bits))));
                let bits = run(constant?, width, true)?;
                spans.insert(at.result, bits.clone());
                self.extract(at, value, bits.clone(), bits.start)
            }
            "or" => self.insert(at, value, constant?, width),
            _ => None,
        }
    }

    fn keeps_fields(&mut self, at: &Instruction<'a>, value: &str) -> Option<Parts> {
        let parts = self.parts(value);
        (self.with_fields.contains(value) && parts.len() == 1).then(|| {
            self.with_fields.insert(at.result);
            parts
        })
    }

    fn extract(
        &mut self,
        at: &Instruction<'a>,
        value: &str,
        bits: Range<usize>,
        to: usize,
    ) -> Option<Parts> {
        let label = self.keeps_fields(at, value)?.remove(0);
        let [start, len, to] = [bits.start, bits.len(), to].map(|number| number.to_string());
        Some(vec![self.call(Hook::Extract, &[&label, &start, &len, &to])])
    }

    fn insert(
        &mut self,
        at: &Instruction<'a>,
        cleared: &str,
        new: &str,
        width: usize,
    ) -> Option<Parts> {
        let (old, hole) = self.masks.holes.get(cleared).cloned()?;
        let known = self.masks.spans.get(new).cloned();
        let bits = known.or_else(|| Some(span(new, width, true)?.0))?;
        (bits.is_empty() || hole.start <= bits.start && bits.end <= hole.end).then_some(())?;
        let (old, new) = (self.label_with_fields(old), self.label(new));
        let [width, start, len] = [width, hole.start, hole.len()].map(|number| number.to_string());
        self.with_fields.insert(at.result);
        let label = self.call(Hook::Insert, &[&old, &width, &new, &start, &len]);
        Some(vec![label])
    }

    /// A member of a structure that a call returned in registers. One of no known width is a pointer,
    /// a `double` or two `float`s.
    fn member(&mut self, at: &Instruction<'a>, aggregate: &str, index: &str) -> Option<Parts> {
        let (ty, index) = (leading_type(aggregate), index.parse::<usize>().ok()?);
        let members = fields(ty.strip_prefix('{')?.strip_suffix('}')?);
        let mut widths = members.iter().map(|&member| match member {
            "half" => 16,
            "float" => 32,
            "x86_fp80" | "fp128" => 128,
            _ => integer_width(member).unwrap_or(64),
        });
        let before: usize = widths.by_ref().take(index).sum();
        let width = widths.next()?;
        let start = before.next_multiple_of(width.next_power_of_two());
        self.extract(at, trailing_value(aggregate), start..start + width, 0)
    }
}

//! Labels that differ from one part of a value to another.
//!
//! A small structure travels as an integer, and bit-fields share a word. If such a value had one
//! label, a field would seem to depend on what its neighbour does, and that would order accesses
//! that nothing orders. So a label may have *fields*: ranges of bits, each with a label that has none.

use std::ops::Range;
use std::rc::Rc;

use super::labels::{Field, HAS_FIELDS, Label, Labels};

impl Labels {
    /// What `label` says of `bits`, with the first of them moved to bit `to`.
    pub(crate) fn fields(&self, label: Label, bits: Range<usize>, to: usize) -> Vec<Field> {
        let whole = [Field {
            bits: bits.clone(),
            label,
        }];
        let fields = self.layouts.fields.get(&label).map_or(&whole[..], |f| f);
        let moved = |bit: usize| bit.clamp(bits.start, bits.end) - bits.start + to;
        let fields = fields.iter().map(|field| Field {
            bits: moved(field.bits.start)..moved(field.bits.end),
            label: field.label,
        });
        fields.filter(|field| !field.bits.is_empty()).collect()
    }

    /// The label of a value of `width` bits. Where `fields` overlap, a bit depends on all of them.
    pub(crate) fn of_fields(&mut self, fields: &[Field], width: usize) -> Label {
        let mut edges = Vec::from_iter(fields.iter().flat_map(|f| [f.bits.start, f.bits.end]));
        edges.sort_unstable();
        edges.dedup();
        let mut apart = Vec::<Field>::new();
        for pair in edges.windows(2) {
            let covering = fields.iter().filter(|field| field.bits.contains(&pair[0]));
            let label = covering.fold(Label::NONE, |all, field| self.union(all, field.label));
            match apart.last_mut() {
                _ if label == Label::NONE => {}
                Some(last) if (last.label, last.bits.end) == (label, pair[0]) => {
                    last.bits.end = pair[1];
                }
                _ => apart.push(Field {
                    bits: pair[0]..pair[1],
                    label,
                }),
            }
        }
        match &apart[..] {
            [] => Label::NONE,
            [only] if only.bits == (0..width) => only.label,
            _ => self.name(apart.into()),
        }
    }

    fn name(&mut self, fields: Rc<[Field]>) -> Label {
        if let Some(&label) = self.layouts.labels.get(&fields) {
            return label;
        }
        let all = (fields.iter()).fold(Label::NONE, |all, field| self.union(all, field.label));
        let label = Label(self.copy(all).0 | HAS_FIELDS);
        self.layouts.fields.insert(label, fields.clone());
        self.layouts.labels.insert(fields, label);
        label
    }

    /// The label of `bits` of a value, once they are moved to bit `to` and the rest are cleared.
    /// One with no fields stays as it is, as herd7 has it.
    #[inline]
    pub(crate) fn extract(&mut self, label: Label, bits: Range<usize>, to: usize) -> Label {
        if !label.has_fields() {
            return label;
        }
        let width = to + bits.len();
        self.of_fields(&self.fields(label, bits, to), width)
    }

    /// The label of a value of `width` bits, once `bits` of it are replaced by `new`.
    pub(crate) fn insert(&mut self, old: Label, width: usize, new: Field) -> Label {
        let mut fields = self.fields(old, 0..new.bits.start, 0);
        fields.extend(self.fields(old, new.bits.end..width, new.bits.end));
        fields.push(new);
        self.of_fields(&fields, width)
    }

    /// The union, bit by bit, of two labels of a value of `width` bits.
    #[inline]
    pub(crate) fn overlay(&mut self, a: Label, b: Label, width: usize) -> Label {
        if !a.has_fields() && !b.has_fields() {
            return self.union(a, b);
        }
        let fields = [a, b].map(|label| self.fields(label, 0..width, 0)).concat();
        self.of_fields(&fields, width)
    }
}

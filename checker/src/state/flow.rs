//! Dependencies: the loads that a value was computed from.

use rustc_hash::FxHashMap;

use super::labels::{Field, Label, Labels};

/// What a primitive's address, its operands, and its being reached at all depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deps {
    pub(crate) address: Label,
    pub(crate) data: Label,
    pub(crate) control: Label,
}

/// Branches that have yet to join, all at one place.
struct Region {
    /// Names that place.
    join: usize,
    conditions: Label,
    /// The same, with those of the regions around it.
    all: Label,
}

/// The conditions that decided that the running code is reached.
#[derive(Default)]
pub(crate) struct Control {
    /// The innermost is last.
    open: Vec<Region>,
    /// Those that no join ends.
    lasting: Label,
}

impl Control {
    fn of_open(&self) -> Label {
        self.open.last().map_or(Label::NONE, |region| region.all)
    }

    #[inline]
    pub(crate) fn label(&self, labels: &mut Labels) -> Label {
        labels.union(self.of_open(), self.lasting)
    }

    /// What follows depends on `condition`, until `join`.
    pub(crate) fn branch(&mut self, labels: &mut Labels, condition: Label, join: usize) {
        let all = labels.union(self.of_open(), condition);
        let earlier = self.open.pop_if(|region| region.join == join);
        let earlier = earlier.map_or(Label::NONE, |region| region.conditions);
        self.open.push(Region {
            join,
            conditions: labels.union(earlier, condition),
            all,
        });
    }

    /// Ends the branches that join here, and returns their conditions.
    pub(crate) fn join(&mut self, labels: &mut Labels, join: usize) -> Label {
        let first = self.open.iter().position(|region| region.join == join);
        let ended = self.open.drain(first.unwrap_or(self.open.len())..);
        ended.fold(Label::NONE, |all, region| {
            labels.union(all, region.conditions)
        })
    }

    /// All that follows depends on `condition`.
    pub(crate) fn keep(&mut self, labels: &mut Labels, condition: Label) {
        self.lasting = labels.union(self.lasting, condition);
    }
}

/// The label of each byte that one thread has stored. No other thread sees them, so a thread's
/// labels do not depend on the order in which the threads run.
#[derive(Default)]
pub(crate) struct Shadow(FxHashMap<usize, Label>);

impl Shadow {
    #[inline]
    pub(crate) fn get(&self, labels: &mut Labels, address: usize, len: usize) -> Label {
        if self.0.is_empty() {
            return Label::NONE;
        }
        let byte = |offset| self.0.get(&(address + offset)).copied().unwrap_or_default();
        let first = byte(0);
        if !first.has_fields() && (1..len).all(|offset| byte(offset) == first) {
            return if len == 0 { Label::NONE } else { first };
        }
        let mut fields = Vec::<Field>::new();
        for field in (0..len).flat_map(|offset| labels.fields(byte(offset), 0..8, 8 * offset)) {
            match fields.last_mut() {
                Some(last) if (last.label, last.bits.end) == (field.label, field.bits.start) => {
                    last.bits.end = field.bits.end;
                }
                _ => fields.push(field),
            }
        }
        labels.of_fields(&fields, 8 * len)
    }

    #[inline]
    pub(crate) fn set(&mut self, labels: &mut Labels, address: usize, len: usize, label: Label) {
        let bytes = address..address + len;
        if label != Label::NONE {
            let of_byte = |offset| labels.extract(label, 8 * offset..8 * offset + 8, 0);
            self.0.extend(bytes.zip((0..len).map(of_byte)));
        } else if len >= self.0.capacity() {
            self.0.retain(|byte, _| !bytes.contains(byte));
        } else {
            bytes.for_each(|byte| _ = self.0.remove(&byte));
        }
    }
}

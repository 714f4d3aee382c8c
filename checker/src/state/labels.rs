//! Names for sets of loads.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

/// Set in a label that has [fields](super::fields). Without it, the label names the same loads.
pub(crate) const HAS_FIELDS: u32 = 1 << 31;

/// Names a set of loads, in one execution. 0 is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub(crate) u32);

impl Label {
    pub(crate) const NONE: Self = Self(0);

    #[inline]
    pub(crate) fn has_fields(self) -> bool {
        self.0 & HAS_FIELDS != 0
    }

    /// The label of what is computed from all of the value.
    #[inline]
    pub(crate) fn whole(self) -> Self {
        Self(self.0 & !HAS_FIELDS)
    }
}

/// A part of a value, and what it depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub(crate) bits: Range<usize>,
    pub(crate) label: Label,
}

/// The fields of each label that has any. They are in order, and a bit in none depends on nothing.
#[derive(Default)]
pub(super) struct Layouts {
    pub(super) fields: FxHashMap<Label, Rc<[Field]>>,
    /// So that a loop that changes no field makes no new label.
    pub(super) labels: FxHashMap<Rc<[Field]>, Label>,
}

impl Layouts {
    fn clear(&mut self) {
        self.fields.clear();
        self.labels.clear();
    }
}

/// The sets that an execution's labels name. Two labels may name equal sets.
#[derive(Default)]
pub(crate) struct Labels {
    /// Every set but the empty one, end to end. Each is sorted.
    members: Vec<u32>,
    /// Where each of them ends.
    ends: Vec<usize>,
    unions: FxHashMap<(Label, Label), Label>,
    scratch: Vec<u32>,
    pub(super) layouts: Layouts,
}

impl Labels {
    pub(super) fn clear(&mut self) {
        self.members.clear();
        self.ends.clear();
        self.unions.clear();
        self.layouts.clear();
    }

    /// Names the members that were pushed since the last set ended.
    fn seal(&mut self) -> Label {
        self.ends.push(self.members.len());
        let number = i32::try_from(self.ends.len()).expect("an execution's work is limited");
        Label(number.cast_unsigned())
    }

    /// A new name for the same set.
    pub(super) fn copy(&mut self, label: Label) -> Label {
        let events = self.events(label).to_vec();
        self.members.extend(events);
        self.seal()
    }

    /// The label of what the engine's read number `event` returned.
    pub(crate) fn of_event(&mut self, event: u32) -> Label {
        self.members.push(event);
        self.seal()
    }

    /// The engine's numbers of the reads, in rising order.
    pub(crate) fn events(&self, label: Label) -> &[u32] {
        match label.whole().0 as usize {
            0 => &[],
            1 => &self.members[..self.ends[0]],
            n => &self.members[self.ends[n - 2]..self.ends[n - 1]],
        }
    }

    #[inline]
    pub(crate) fn union(&mut self, a: Label, b: Label) -> Label {
        let (a, b) = (a.whole().0, b.whole().0);
        let (older, newer) = (Label(a.min(b)), Label(a.max(b)));
        if older == Label::NONE || older == newer {
            return newer;
        }
        self.merge(older, newer)
    }

    fn merge(&mut self, older: Label, newer: Label) -> Label {
        if let Some(&known) = self.unions.get(&(older, newer)) {
            return known;
        }
        let mut all = std::mem::take(&mut self.scratch);
        all.clear();
        all.extend_from_slice(self.events(older));
        all.extend_from_slice(self.events(newer));
        all.sort();
        all.dedup();
        // A loop that adds nothing new to a value must not make a new label on each turn.
        let same = [newer, older]
            .into_iter()
            .find(|&label| self.events(label).len() == all.len());
        let union = same.unwrap_or_else(|| {
            self.members.extend_from_slice(&all);
            self.seal()
        });
        self.scratch = all;
        self.unions.insert((older, newer), union);
        union
    }
}

//! Dependencies: the loads that a value was computed from.

use rustc_hash::FxHashMap;

/// Names a set of loads, in one execution. 0 is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub(crate) u32);

impl Label {
    pub(crate) const NONE: Self = Self(0);
}

/// What a primitive's address, its operands, and its being reached at all depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Deps {
    pub(crate) address: Label,
    pub(crate) data: Label,
    pub(crate) control: Label,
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
}

impl Labels {
    pub(super) fn clear(&mut self) {
        self.members.clear();
        self.ends.clear();
        self.unions.clear();
    }

    /// Names the members that were pushed since the last set ended.
    fn seal(&mut self) -> Label {
        self.ends.push(self.members.len());
        Label(u32::try_from(self.ends.len()).expect("an execution's work is limited"))
    }

    /// The label of what the engine's read number `event` returned.
    pub(crate) fn of_event(&mut self, event: u32) -> Label {
        self.members.push(event);
        self.seal()
    }

    /// The engine's numbers of the reads, in rising order.
    pub(crate) fn events(&self, label: Label) -> &[u32] {
        match label.0 as usize {
            0 => &[],
            1 => &self.members[..self.ends[0]],
            n => &self.members[self.ends[n - 2]..self.ends[n - 1]],
        }
    }

    #[inline]
    pub(crate) fn union(&mut self, a: Label, b: Label) -> Label {
        let (older, newer) = (Label(a.0.min(b.0)), Label(a.0.max(b.0)));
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

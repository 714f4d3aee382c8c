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
        let stored = (address..address + len).filter_map(|byte| self.0.get(&byte));
        stored.fold(Label::NONE, |all, &label| labels.union(all, label))
    }

    #[inline]
    pub(crate) fn set(&mut self, address: usize, len: usize, label: Label) {
        let bytes = address..address + len;
        if label != Label::NONE {
            self.0.extend(bytes.map(|byte| (byte, label)));
        } else if len >= self.0.capacity() {
            self.0.retain(|byte, _| !bytes.contains(byte));
        } else {
            bytes.for_each(|byte| _ = self.0.remove(&byte));
        }
    }
}

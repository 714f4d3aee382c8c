//! Marked accesses to memory that no other thread uses, most of which need no event.
//!
//! Such an access matters only for what it orders. Nothing that leads to one is lost if its address
//! and data depend on no load, it reads no store that does, and no read barrier comes before it.
//! Then its result needs no label either. And if it repeats an earlier access, with no other kind
//! of event between, it orders nothing new. So a long loop of them fits in a graph.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::{Access, Op, Order};
use crate::state::flow::Deps;
use crate::state::labels::Label;

pub(super) enum Need {
    Nothing,
    /// An event that nothing need depend on.
    Event,
    LabelledEvent,
}

/// What one thread has done.
#[derive(Default)]
pub(super) struct Private {
    pub(super) has_read_barrier: bool,
    /// The addresses of the accesses that depend on a load.
    dependent: FxHashSet<usize>,
    /// How often it has made each access since its last event of another kind.
    recent: FxHashMap<(usize, u8, bool, bool, u32), u8>,
}

impl Private {
    pub(super) fn clear(&mut self) {
        self.has_read_barrier = false;
        self.dependent.clear();
        self.recent.clear();
    }

    /// The thread has added an event of another kind.
    #[inline]
    pub(super) fn interrupt(&mut self) {
        if !self.recent.is_empty() {
            self.recent.clear();
        }
    }

    pub(super) fn need(&mut self, access: &Access, deps: Deps, writes: bool) -> Need {
        let address = access.place.address();
        if (deps.address, deps.data) != (Label::NONE, Label::NONE) {
            self.dependent.insert(address);
        }
        if self.has_read_barrier || self.dependent.contains(&address) {
            return Need::LabelledEvent;
        }
        if matches!((access.op, access.order), (Op::Load, Order::Relaxed)) {
            return Need::Nothing;
        }
        let reads = !matches!(access.op, Op::Store(_));
        let key = (address, access.order as u8, reads, writes, deps.control.0);
        let count = self.recent.entry(key).or_default();
        *count = count.saturating_add(1);
        // An unlock orders more with a lock after it, and a lock with an unlock before it.
        if *count > 2 {
            Need::Nothing
        } else {
            Need::Event
        }
    }
}

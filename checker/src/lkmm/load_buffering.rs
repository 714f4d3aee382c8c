//! Which loads could read a store that so far has only come after them.
//!
//! Every cycle of program order and reads that LKMM allows has a load with a later store of its
//! own that nothing orders after it. All that does not depend on that load happens as well when it
//! reads some other value. So an execution without the cycle shows the store, and its value.

use super::graph::Graph;
use super::program_order::{Barriers, ProgramOrder};
use super::relation::{Relation, Set, with_width};

/// Whether program order and reads make a cycle.
pub(super) fn has_cycle(graph: &Graph) -> bool {
    let mut last = vec![None; graph.threads];
    with_width!(graph.events().len(), W => {
        let steps = Relation::<W>::from_fn(graph.events().len(), |id| {
            let event = &graph.events()[id];
            let previous = last[event.thread].replace(id);
            previous.into_iter().chain(event.source()).collect()
        });
        steps.closure().is_none()
    })
}

/// What would be ordered after a load whichever store it read.
pub(super) struct Obstacles<const W: usize> {
    program: ProgramOrder<W>,
    /// Barriers, dependencies and reads of earlier stores, among marked events. Transitive.
    ordered: Relation<W>,
}

impl<const W: usize> Obstacles<W> {
    pub(super) fn new(threads: usize, barriers: Barriers) -> Self {
        Self {
            program: ProgramOrder::empty(threads, barriers),
            ordered: Relation::default(),
        }
    }

    /// Takes in the events that the graph has gained.
    pub(super) fn extend(&mut self, graph: &Graph) {
        self.program.extend(graph);
        for (id, event) in graph.events().iter().enumerate().skip(self.ordered.len()) {
            let source = Set::from_iter(graph.external_source(event).filter(|&write| write < id));
            let steps = (self.program.preserved[id] | source) & self.program.marked;
            (self.ordered).push(self.ordered.up_to(steps.when(!event.is_plain())));
        }
    }

    pub(super) fn truncate(&mut self, len: usize) {
        if len < self.ordered.len() {
            self.program.truncate(len);
            self.ordered.truncate(len);
        }
    }

    /// Whether nothing orders the last event after `load`, nor some write of the load's thread
    /// that `leads_on` to that event.
    pub(super) fn can_be_late(
        &self,
        graph: &Graph,
        load: usize,
        leads_on: &dyn Fn(usize) -> bool,
    ) -> bool {
        let (events, is_free) = (graph.events(), |id: usize| !self.ordered[id].contains(load));
        let later = self.program.threads[events[load].thread] - Set::below(load);
        is_free(events.len() - 1)
            && (later.iter()).any(|id| events[id].is_write() && is_free(id) && leads_on(id))
    }
}

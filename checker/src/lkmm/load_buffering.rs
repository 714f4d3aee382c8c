//! Which loads could read a store that so far has only come after them.
//!
//! Every cycle of program order and reads that LKMM allows has a load with a later store of its
//! own that nothing orders after it. All that does not depend on that load happens as well when it
//! reads some older value. So an execution without the cycle shows the store, and its value.

use super::event::{EventId, Order};
use super::graph::Graph;
use super::program_order::{Barriers, ProgramOrder};
use super::relation::{Relation, Set};

/// A store that a thread made, or that an update would make of an older value.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub(super) thread: usize,
    /// The store, or the read of the update.
    pub(super) event: usize,
    /// The write that the update would read.
    pub(super) source: Option<usize>,
    pub(super) value: u64,
    /// A load of the same location, from which program order and reads lead to the store.
    pub(super) load: EventId,
}

/// For each event, those that lead to it by program order and reads. `None` if that has a cycle.
pub(super) fn causes<const W: usize>(graph: &Graph) -> Option<Relation<W>> {
    let mut last = vec![None; graph.threads];
    let steps = Relation::from_fn(graph.events().len(), |id| {
        let event = &graph.events()[id];
        let previous = last[event.thread].replace(id);
        previous.into_iter().chain(event.source()).collect()
    });
    steps.closure()
}

/// Keeps the candidates whose store need not execute after their load.
///
/// `precedes(a, b)` says whether program order and reads lead from `a` to `b`. Unless the graph
/// `has_race`, it orders each pair that has a plain access.
pub(super) fn retain_possible<const W: usize>(
    graph: &Graph,
    candidates: &mut Vec<Candidate>,
    barriers: Barriers,
    has_race: bool,
    precedes: impl Fn(usize, usize) -> bool,
) {
    let (events, program) = (graph.events(), ProgramOrder::<W>::new(graph, barriers));
    let steps = Relation::from_fn(events.len(), |id| {
        let source = Set::from_iter(graph.external_source(&events[id]));
        ((program.preserved[id] | source) & program.marked).when(!events[id].is_plain())
    });
    let ordered = steps.closure().expect("the graph is consistent");
    let writes = Set::from_iter((0..events.len()).filter(|&id| events[id].is_write()));

    // What an update's write would come after, whatever it read.
    let before_update = |id: usize| {
        let (event, all) = (&events[id], program.earlier[id].all.events);
        let mut before = program.preserved[id];
        if event.is_paired {
            before |= program.preserved[id + 1] - Set::of(id);
        }
        let (deps, location) = (graph.deps(event), &graph.locations()[event.location]);
        let lists = [deps.data, deps.control, &location.accesses].into_iter();
        before |= lists
            .flatten()
            .map(|&other| other as usize)
            .collect::<Set<W>>()
            & all;
        let releases = matches!(event.order, Order::Release | Order::AcqRel | Order::Full);
        (before | all.when(releases)) & program.marked
    };
    candidates.retain(|candidate| {
        let (load, store) = (candidate.load as usize, &events[candidate.event]);
        if events[load].is_plain() || store.is_plain() {
            return has_race;
        }
        let before = match store.is_write() {
            true => Set::of(candidate.event),
            false => before_update(candidate.event) | Set::from_iter(candidate.source),
        };
        let leads_on = |write| {
            let mut ends = candidate.source.into_iter().chain([candidate.event]);
            write > load && !ordered[write].contains(load) && ends.any(|end| precedes(write, end))
        };
        !ordered.up_to(before).contains(load)
            && (writes & program.threads[events[load].thread])
                .iter()
                .any(leads_on)
    });
}

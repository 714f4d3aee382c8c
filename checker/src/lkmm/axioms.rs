//! The order in which events execute, which must have no cycle.
//!
//! LKMM's happens-before, propagation and RCU axioms together say just that. Coherence and
//! atomicity are the graph's own business.

use super::graph::Graph;
use super::program_order::{Barriers, ProgramOrder};
use super::rcu::{self, OpenSections};
use super::relation::{Relation, Set};

pub(super) struct Timing<const W: usize> {
    pub(super) program: ProgramOrder<W>,
    /// One or more cumulative barriers.
    pub(super) cumulative: Relation<W>,
    /// What grace periods and read-side sections order, as a strong barrier would.
    pub(super) rcu_fenced: Option<Relation<W>>,
    /// Transitive.
    pub(super) executes: Relation<W>,
}

impl<const W: usize> Timing<W> {
    /// `None` if some event would have to execute before itself.
    pub(super) fn new(graph: &Graph, open: OpenSections) -> Option<Self> {
        let (events, len) = (graph.events(), graph.events().len());
        let mut program = ProgramOrder::new(graph, Barriers::All);
        let marked = program.marked;

        // For each marked write, the marked accesses of other threads that come before it in
        // coherence order. An update passes on the barriers of the write that it reads.
        let mut overwritten = Relation::empty(len);
        let mut readers = Vec::new();
        for location in graph.locations() {
            if location.writes.is_empty() {
                continue;
            }
            readers.clear();
            readers.resize(location.writes.len() + 1, Set::<W>::EMPTY);
            for &id in &location.accesses {
                if let Some(position) = graph.position(id as usize) {
                    readers[position].insert(id as usize);
                }
            }
            let mut older = Set::EMPTY;
            for (&write, &accesses) in location.writes.iter().zip(&readers) {
                let write = write as usize;
                older |= accesses;
                overwritten[write] = (older & marked) - program.threads[events[write].thread];
                if let Some(source) = graph.updated(write) {
                    let passed_on = program.cumulative[source];
                    program.cumulative[write] |= passed_on;
                }
            }
        }
        let cumulative = program.cumulative.closure()?;

        let rfe = |id: usize| {
            let source = graph.external_source(&events[id]);
            source.filter(|&write| marked.contains(write) && marked.contains(id))
        };
        let behind = overwritten.then(&cumulative);
        let reaching = |id| cumulative[id] | behind[id] | overwritten[id] | Set::of(id);
        let propagates = Relation::from_fn(len, |id| {
            (reaching(id) | rfe(id).map_or(Set::EMPTY, reaching)).when(marked.contains(id))
        });

        let flushed = propagates.then(&program.strong);
        let mut steps = Relation::from_fn(len, |id| {
            let own = (propagates[id] & program.threads[events[id].thread]) - Set::of(id);
            let read = rfe(id).map_or(Set::EMPTY, Set::of);
            ((program.preserved[id] | own | read | flushed[id]) & marked).when(marked.contains(id))
        });
        let mut executes = steps.closure()?;

        let rcu_fenced = rcu::fenced(graph, open, &program, &propagates, &executes);
        if let Some(fenced) = &rcu_fenced {
            let flushed = propagates.then(fenced);
            marked.iter().for_each(|id| steps[id] |= flushed[id]);
            executes = steps.closure()?;
        }
        Some(Self {
            program,
            cumulative,
            rcu_fenced,
            executes,
        })
    }
}

//! The order in which events execute, which must have no cycle.
//!
//! LKMM's happens-before and propagation axioms together say just that. Coherence and atomicity are
//! the graph's own business.

use super::graph::Graph;
use super::program_order::ProgramOrder;
use super::relation::{Relation, Set};

pub(super) struct Timing<const W: usize> {
    pub(super) program: ProgramOrder<W>,
    /// One or more cumulative barriers.
    pub(super) cumulative: Relation<W>,
    /// An overwrite and then cumulative barriers, each optional.
    reaches: Relation<W>,
    /// The same and then a read by another thread, also optional: LKMM's `prop`.
    pub(super) propagates: Relation<W>,
    /// Transitive, and without what RCU adds.
    pub(super) executes: Relation<W>,
    changes: Vec<Change<W>>,
}

/// An event that was put before an older one, and what executed before that one until then.
struct Change<const W: usize> {
    event: usize,
    older: usize,
    executes: Set<W>,
}

impl<const W: usize> Timing<W> {
    pub(super) fn empty(threads: usize) -> Self {
        Self {
            program: ProgramOrder::empty(threads),
            cumulative: Relation::default(),
            reaches: Relation::default(),
            propagates: Relation::default(),
            executes: Relation::default(),
            changes: Vec::new(),
        }
    }

    /// `None` if some event would have to execute before itself.
    pub(super) fn new(graph: &Graph) -> Option<Self> {
        let (events, len) = (graph.events(), graph.events().len());
        let mut program = ProgramOrder::new(graph, Set::EMPTY);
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

        let behind = overwritten.then(&cumulative);
        let reaches = Relation::from_fn(len, |id| {
            (cumulative[id] | behind[id] | overwritten[id] | Set::of(id)).when(marked.contains(id))
        });
        let mut timing = Self {
            program,
            cumulative,
            reaches,
            ..Self::empty(0)
        };
        timing.propagates = Relation::from_fn(len, |id| timing.propagated(graph, id));
        let flushed = timing.propagates.then(&timing.program.strong);
        let steps = Relation::from_fn(len, |id| timing.steps(graph, id, flushed[id]));
        timing.executes = steps.closure()?;
        Some(timing)
    }

    pub(super) fn len(&self) -> usize {
        self.executes.len()
    }

    /// The marked write of another thread that a marked read reads.
    #[inline]
    fn read_from(&self, graph: &Graph, id: usize) -> Option<usize> {
        let (source, marked) = (
            graph.external_source(&graph.events()[id]),
            &self.program.marked,
        );
        source.filter(|&write| marked.contains(write) && marked.contains(id))
    }

    #[inline]
    fn propagated(&self, graph: &Graph, id: usize) -> Set<W> {
        let source = self.read_from(graph, id);
        self.reaches[id] | source.map_or(Set::EMPTY, |write| self.reaches[write])
    }

    /// What executes just before `id`, given what strong barriers have `flushed` by then.
    #[inline]
    fn steps(&self, graph: &Graph, id: usize, flushed: Set<W>) -> Set<W> {
        let program = &self.program;
        let own = (self.propagates[id] & program.threads[graph.events()[id].thread]) - Set::of(id);
        let read = Set::from_iter(self.read_from(graph, id));
        ((program.preserved[id] | own | read | flushed) & program.marked)
            .when(program.marked.contains(id))
    }

    /// Takes in the graph's last event, which nothing reads yet. False if it would have to execute
    /// before itself, and then it must be taken back.
    ///
    /// Each new edge starts or ends at that event. One starts there only if it is `overwritten` by
    /// writes that are later in coherence order.
    pub(super) fn push(&mut self, graph: &Graph, overwritten: Set<W>) -> bool {
        let (id, events) = (self.len(), graph.events());
        self.program.extend(graph);
        let (marked, own) = (self.program.marked, self.program.threads[events[id].thread]);
        let passed_on = graph.updated(id).map(|write| self.cumulative[write]);
        let (mut cumulative, mut reaches) = (Set::EMPTY, Set::of(id).when(marked.contains(id)));
        let fenced = self.program.cumulative[id] | passed_on.unwrap_or_default();
        while let Some(earlier) = (fenced - cumulative).last() {
            cumulative |= self.cumulative[earlier] | Set::of(earlier);
            reaches |= self.reaches[earlier];
        }
        if events[id].is_write() && marked.contains(id) {
            let older: Set<W> = graph
                .older_than(id, |write| overwritten.contains(write))
                .collect();
            reaches |= (older & marked) - own;
        }
        self.cumulative.push(cumulative);
        self.reaches.push(reaches);
        self.propagates.push(self.propagated(graph, id));

        let overwritten = ((overwritten & marked) - own).when(marked.contains(id));
        let reached = match overwritten.is_empty() {
            true => Set::EMPTY,
            false => self.spread(graph, id, overwritten),
        };
        let flushed = self.propagates.before(self.program.strong[id]);
        let steps = self.steps(graph, id, flushed);
        self.executes.push(Set::EMPTY);
        self.executes[id] = self.executes.up_to(steps);
        !steps.contains(id) && (reached.is_empty() || self.put_before(id, reached, own))
    }

    /// Lets `id` propagate through the writes that have `overwritten` it. Returns where it gets to.
    fn spread(&mut self, graph: &Graph, id: usize, overwritten: Set<W>) -> Set<W> {
        let mut reached = overwritten;
        for older in (0..id).filter(|&older| self.cumulative[older].meets(overwritten)) {
            reached.insert(older);
        }
        reached
            .iter()
            .for_each(|older| self.reaches[older].insert(id));
        for location in reached
            .iter()
            .filter(|&older| graph.events()[older].is_write())
        {
            let location = &graph.locations()[graph.events()[location].location];
            for read in location.accesses.iter().map(|&read| read as usize) {
                if read != id
                    && self
                        .read_from(graph, read)
                        .is_some_and(|write| reached.contains(write))
                {
                    reached.insert(read);
                }
            }
        }
        for older in reached.iter() {
            self.propagates[older].insert(id);
            self.note(id, older);
        }
        reached
    }

    /// Makes `id` execute before its `own` thread's events that it has `reached`, and before what
    /// strong barriers put after any that it has reached. False if that closes a cycle.
    fn put_before(&mut self, id: usize, reached: Set<W>, own: Set<W>) -> bool {
        let is_flushed = |&older: &usize| self.program.strong[older].meets(reached);
        let next =
            (Set::from_iter((0..id).filter(is_flushed)) & self.program.marked) | (reached & own);
        if next.is_empty() {
            return true;
        }
        if self.executes[id].meets(next) {
            return false;
        }
        let before = self.executes[id] | Set::of(id);
        for older in 0..id {
            if next.contains(older) || self.executes[older].meets(next) {
                self.note(id, older);
                self.executes[older] |= before;
            }
        }
        true
    }

    fn note(&mut self, event: usize, older: usize) {
        let executes = self.executes[older];
        self.changes.push(Change {
            event,
            older,
            executes,
        });
    }

    /// Takes back the events from number `len` on, which must have come by [`Self::push`] unless
    /// `len` is 0.
    pub(super) fn truncate(&mut self, len: usize) {
        while let Some(change) = self.changes.pop_if(|change| change.event >= len) {
            self.reaches[change.older].remove(change.event);
            self.propagates[change.older].remove(change.event);
            self.executes[change.older] = change.executes;
        }
        self.program.truncate(len);
        for relation in [
            &mut self.cumulative,
            &mut self.reaches,
            &mut self.propagates,
            &mut self.executes,
        ] {
            relation.truncate(len);
        }
    }
}

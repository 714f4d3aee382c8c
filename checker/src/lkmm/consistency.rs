//! All of LKMM's axioms, checked one event at a time as a graph grows and shrinks.
//!
//! The relations outlive an execution. The next one starts with the same events, and until it gets
//! past those the relations are ahead of its graph and have nothing to do.

use super::axioms::Timing;
use super::graph::Graph;
use super::plain::{self, Bounds, Race};
use super::rcu::{Chains, OpenSections};
use super::relation::{Set, with_width};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Allowed,
    Forbidden,
    /// A plain access that a newer store has reached. No older position is allowed either.
    Overtaken,
}

/// The relations of one graph, whatever the width of their sets.
pub(super) trait Consistency {
    /// The most events that they can hold.
    fn capacity(&self) -> usize;

    /// How many events they hold.
    fn len(&self) -> usize;

    /// Takes in the graph's last event, unless they hold it already. If it is not allowed, it must
    /// be taken back.
    fn push(&mut self, graph: &Graph, check: Check) -> Verdict;

    /// Starts again from a whole graph, as when a load has changed its source. `None` if it is not
    /// consistent.
    fn rebuild(&mut self, graph: &Graph) -> Option<()>;

    /// Forgets the events from number `len` on, and perhaps more.
    fn truncate(&mut self, len: usize);

    /// The conflicts that nothing ordered when their later event came. Every race is among them.
    fn unordered(&self) -> &[Race];

    /// The races of a graph that they hold, or that is the start of one that they hold.
    fn races(&self, graph: &Graph) -> Option<Vec<Race>>;
}

/// What is asked about a new event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Check {
    /// It is known to be allowed.
    Nothing,
    WithoutRcu,
    All,
}

/// Relations that hold no events, and have room for this many.
pub(super) fn new(room: usize, threads: usize, open: OpenSections) -> Box<dyn Consistency> {
    with_width!(room, W => Box::new(Relations::<W> {
        open,
        timing: Timing::empty(threads),
        rebuilt: 0,
        unordered: Vec::new(),
        scratch: Vec::new(),
    }))
}

/// The races of any graph, worked out from scratch. `None` if it is not consistent.
pub(super) fn races(graph: &Graph, open: OpenSections) -> Option<Vec<Race>> {
    with_width!(graph.events().len(), W => {
        races_among(graph, open, &Timing::<W>::new(graph)?, plain::conflicts(graph))
    })
}

fn races_among<const W: usize>(
    graph: &Graph,
    open: OpenSections,
    timing: &Timing<W>,
    mut conflicts: Vec<Race>,
) -> Option<Vec<Race>> {
    let chains = &Chains::new(graph, open, timing)?;
    let bounds = Bounds {
        graph,
        timing,
        chains,
    };
    bounds.retain_races(&mut conflicts).then_some(conflicts)
}

struct Relations<const W: usize> {
    open: OpenSections,
    timing: Timing<W>,
    /// How many events came all at once. They cannot be taken back one by one.
    rebuilt: usize,
    /// In the order of their later events.
    unordered: Vec<Race>,
    scratch: Vec<Race>,
}

impl<const W: usize> Consistency for Relations<W> {
    fn capacity(&self) -> usize {
        64 * W
    }

    fn len(&self) -> usize {
        self.timing.len()
    }

    fn push(&mut self, graph: &Graph, check: Check) -> Verdict {
        let id = graph.events().len() - 1;
        if id < self.len() {
            return Verdict::Allowed;
        }
        debug_assert_eq!(id, self.len());
        let overwritten = Set::from_iter(graph.newer_than(id).iter().map(|&write| write as usize));
        if !self.timing.push(graph, overwritten) {
            return Verdict::Forbidden;
        }
        let (timing, conflicts) = (&self.timing, &mut self.scratch);
        conflicts.clear();
        conflicts.extend(plain::last_conflicts(graph, overwritten));
        let chains = &Chains::default();
        if !conflicts.is_empty()
            && !(Bounds {
                graph,
                timing,
                chains,
            })
            .retain_unordered(id, conflicts)
        {
            return match graph.events()[id].is_plain() {
                true => Verdict::Overtaken,
                false => Verdict::Forbidden,
            };
        }
        let has_doubts = check != Check::Nothing && !self.unordered.is_empty();
        if conflicts.is_empty() && !has_doubts && check != Check::All {
            return Verdict::Allowed;
        }

        let Some(chains) = &Chains::new(graph, self.open, timing) else {
            return Verdict::Forbidden;
        };
        let bounds = Bounds {
            graph,
            timing,
            chains,
        };
        if !conflicts.is_empty() && !bounds.retain_unordered(id, conflicts) {
            return Verdict::Forbidden;
        }
        self.unordered.extend_from_slice(conflicts);
        conflicts.clone_from(&self.unordered);
        match check == Check::Nothing || bounds.retain_races(conflicts) {
            true => Verdict::Allowed,
            false => Verdict::Forbidden,
        }
    }

    fn rebuild(&mut self, graph: &Graph) -> Option<()> {
        let timing = Timing::new(graph)?;
        self.unordered = races_among(graph, self.open, &timing, plain::conflicts(graph))?;
        self.unordered.sort_by_key(Race::later);
        (self.rebuilt, self.timing) = (timing.len(), timing);
        Some(())
    }

    fn truncate(&mut self, mut len: usize) {
        if len < self.rebuilt {
            (len, self.rebuilt) = (0, 0);
        }
        if len < self.len() {
            self.timing.truncate(len);
            while self.unordered.pop_if(|pair| pair.later() >= len).is_some() {}
        }
    }

    fn unordered(&self) -> &[Race] {
        &self.unordered
    }

    fn races(&self, graph: &Graph) -> Option<Vec<Race>> {
        let len = graph.events().len();
        if len < self.rebuilt {
            return races(graph, self.open);
        }
        if self
            .unordered
            .first()
            .is_none_or(|pair| pair.later() >= len)
        {
            return Some(Vec::new());
        }
        match len == self.len() {
            true => races_among(graph, self.open, &self.timing, self.unordered.clone()),
            false => races(graph, self.open),
        }
    }
}

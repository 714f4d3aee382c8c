//! The cycles that make an execution one that no interleaving gives, the paths between racing
//! accesses, and the edges of each that are too weak.
//!
//! Of several routes the shortest is the one with the fewest unordered edges, and then the fewest
//! overwrites. That is the one that comes nearest to being forbidden.

use super::axioms::Timing;
use super::event::Kind;
use super::graph::Graph;
use super::plain::Race;
use super::rcu::{Chains, OpenSections};
use super::relation::{Relation, with_width};

/// How many cycles are compared, and how many of those are reported.
const CYCLES_COMPARED: usize = 32;
const CYCLES_REPORTED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Link {
    /// Program order, which a barrier or a dependency preserves.
    Ordered,
    Unordered,
    /// `to` reads the store `from`.
    Reads,
    /// `to` overwrites what `from` stored or read.
    Overwrites,
}

/// What is wrong with an edge of program order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Weakness {
    Unordered,
    /// Other threads may see its end before they see this store.
    NotCumulative(usize),
    /// Only a full barrier would do.
    NotStrong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Edge {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) link: Link,
    pub(super) weakness: Option<Weakness>,
}

/// A few of the shortest cycles, no two with a weak edge at the same event. Each starts in program
/// order.
pub(super) fn cycles(graph: &Graph) -> Vec<Vec<Edge>> {
    let mut all = with_width!(graph.events().len(), W => {
        Routes::<W>::new(graph).map_or(Vec::new(), |routes| routes.cycles())
    });
    all.sort_by_key(|cycle| cycle.iter().map(|edge| cost(edge.link)).sum::<u32>());
    let (mut kept, mut blamed) = (Vec::new(), Vec::new());
    for cycle in all {
        let weak = cycle.iter().filter(|edge| edge.weakness.is_some());
        let ends = Vec::from_iter(weak.flat_map(|edge| [edge.from, edge.to]));
        let is_new = !ends.is_empty() && !ends.iter().any(|end| blamed.contains(end));
        if kept.is_empty() || is_new && kept.len() < CYCLES_REPORTED {
            blamed.extend(ends);
            kept.push(cycle);
        }
    }
    kept
}

/// The shortest path of program order and marked reads from one of the accesses to the other.
pub(super) fn between(graph: &Graph, race: &Race) -> Option<Vec<Edge>> {
    with_width!(graph.events().len(), W => Routes::<W>::new(graph)?.between(race))
}

fn cost(link: Link) -> u32 {
    match link {
        Link::Ordered | Link::Reads => 1,
        Link::Overwrites => 30,
        Link::Unordered => 1000,
    }
}

/// The accesses that are on a cycle, or between two.
fn entangled(graph: &Graph) -> Vec<usize> {
    let (events, mut last) = (graph.events(), vec![None; graph.threads]);
    let mut edges = Vec::new();
    for (id, event) in events.iter().enumerate() {
        let previous = last[event.thread].replace(id).into_iter();
        edges.extend(previous.chain(event.source()).map(|from| (from, id)));
        if let Some(position) = graph.position(id) {
            let next = graph.locations()[event.location].writes.get(position);
            edges.extend(next.map(|&write| (id, write as usize)));
        }
    }
    loop {
        let (mut has_in, mut has_out) = (vec![false; events.len()], vec![false; events.len()]);
        for &(from, to) in &edges {
            (has_out[from], has_in[to]) = (true, true);
        }
        let before = edges.len();
        edges.retain(|&(from, to)| has_in[from] && has_out[to]);
        if edges.len() == before {
            let is_access = |id: usize| !matches!(events[id].kind, Kind::Fence(_));
            return Vec::from_iter((0..events.len()).filter(|&id| has_in[id] && is_access(id)));
        }
    }
}

struct Routes<'a, const W: usize> {
    graph: &'a Graph,
    timing: Timing<W>,
    chains: Chains<W>,
    /// What each thread's own barriers and dependencies order, among marked events. Transitive.
    ordered: Relation<W>,
    positions: Vec<Option<usize>>,
}

impl<'a, const W: usize> Routes<'a, W> {
    fn new(graph: &'a Graph) -> Option<Self> {
        let timing = Timing::<W>::new(graph)?;
        let (program, len) = (&timing.program, graph.events().len());
        let steps = Relation::from_fn(len, |id| {
            (program.preserved[id] & program.marked).when(program.marked.contains(id))
        });
        Some(Self {
            graph,
            ordered: steps.closure()?,
            chains: Chains::new(graph, OpenSections::default(), &timing)?,
            timing,
            positions: (0..len).map(|id| graph.position(id)).collect(),
        })
    }

    fn link(&self, from: usize, to: usize) -> Option<Link> {
        let (a, b) = (&self.graph.events()[from], &self.graph.events()[to]);
        if a.thread == b.thread {
            let at = &self.timing.program.earlier[to];
            let bounds = at.fenced | at.address.when(!a.is_plain());
            return match self.ordered[to].contains(from) || bounds.contains(from) {
                true => Some(Link::Ordered),
                // Coherence keeps two accesses to one location in order.
                false => (from < to && a.location != b.location).then_some(Link::Unordered),
            };
        }
        if b.source() == Some(from) {
            return Some(Link::Reads);
        }
        let overwrites = a.location == b.location && b.is_write();
        (overwrites && self.positions[from]? < self.positions[to]?).then_some(Link::Overwrites)
    }

    /// The shortest route of one edge or more, through `nodes`, which hold both its ends.
    fn route(
        &self,
        nodes: &[usize],
        [start, end]: [usize; 2],
        may_take: impl Fn(usize, usize, Link) -> bool,
    ) -> Option<Vec<Edge>> {
        let mut best: Vec<Option<(u32, Edge)>> = vec![None; self.positions.len()];
        let (mut open, mut from, mut so_far) = (nodes.to_vec(), start, 0);
        open.retain(|&node| node != start || start == end);
        loop {
            for &to in &open {
                let link = self.link(from, to).filter(|&link| may_take(from, to, link));
                let Some(link) = link else { continue };
                let total = so_far + cost(link);
                if best[to].is_none_or(|(other, _)| total < other) {
                    let weakness = (link == Link::Unordered).then_some(Weakness::Unordered);
                    let edge = Edge {
                        from,
                        to,
                        link,
                        weakness,
                    };
                    best[to] = Some((total, edge));
                }
            }
            (so_far, from) = open
                .iter()
                .filter_map(|&to| Some((best[to]?.0, to)))
                .min()?;
            if from == end {
                break;
            }
            open.retain(|&node| node != from);
        }
        let mut edges = vec![best[end]?.1];
        while edges[0].from != start {
            edges.insert(0, best[edges[0].from]?.1);
        }
        Some(edges)
    }

    fn cycles(&self) -> Vec<Vec<Edge>> {
        // Each cycle has an edge to an event that was added earlier.
        let nodes = entangled(self.graph);
        let through = |&start: &usize| {
            let may_take = |from, to, _| from != start || to < start;
            let mut cycle = self.route(&nodes, [start, start], may_take)?;
            self.blame_cycle(&mut cycle);
            Some(cycle)
        };
        let found = nodes.iter().rev().filter_map(through);
        found.take(CYCLES_COMPARED).collect()
    }

    fn between(&self, race: &Race) -> Option<Vec<Edge>> {
        let (events, ends) = (self.graph.events(), [race.first, race.second]);
        let is_node = |&id: &usize| {
            self.positions[id].is_some() && !events[id].is_plain() || ends.contains(&id)
        };
        let nodes = Vec::from_iter((0..events.len()).filter(is_node));
        let may_take = |from: usize, to: usize, link| match link {
            Link::Reads => !events[from].is_plain() && !events[to].is_plain(),
            _ => link != Link::Overwrites,
        };
        let backwards = || self.route(&nodes, [race.second, race.first], may_take);
        let mut path = self.route(&nodes, ends, may_take).or_else(backwards)?;
        if path.iter().all(|edge| edge.weakness.is_none()) {
            self.blame_path(&mut path);
        }
        Some(path)
    }

    fn is_strong(&self, edge: &Edge) -> bool {
        let rcu = self.chains.fenced(edge.to);
        edge.link == Link::Ordered
            && (self.timing.program.strong[edge.to] | rcu).contains(edge.from)
    }

    /// Blames the first edge, short of a full barrier, that does not pass on the first store.
    fn blame_cumulativity(&self, edges: &mut [Edge]) -> bool {
        let events = self.graph.events();
        let is_head = |edge: &&Edge| events[edge.from].is_write() && !events[edge.from].is_plain();
        let Some(head) = edges.iter().find(is_head).map(|edge| edge.from) else {
            return false;
        };
        let onward = edges.iter_mut().skip_while(|edge| edge.from != head);
        for edge in onward.take_while(|edge| !self.is_strong(edge)) {
            let is_update = events[edge.from].is_read() && events[edge.from].is_paired;
            let passes = self.timing.cumulative[edge.to].contains(head)
                || is_update && edge.to == edge.from + 1;
            if edge.link == Link::Ordered && events[edge.to].is_write() && !passes {
                edge.weakness = Some(Weakness::NotCumulative(head));
                return true;
            }
        }
        false
    }

    /// A cycle is forbidden if it has one overwrite, whose store is passed on all the way round; or
    /// if each overwrite's store is passed on to a full barrier before the next overwrite.
    fn blame_cycle(&self, cycle: &mut [Edge]) {
        let overwrites = |edge: &Edge| edge.link == Link::Overwrites;
        let last = cycle.iter().rposition(overwrites);
        cycle.rotate_left(last.map_or(0, |index| index + 1));
        if cycle.iter().all(|edge| edge.weakness.is_none()) {
            let has_several = cycle.iter().filter(|edge| overwrites(edge)).count() > 1;
            for stretch in cycle.split_mut(overwrites) {
                let last = stretch.iter().rposition(|edge| edge.link == Link::Ordered);
                let Some(last) = last else { continue };
                if has_several && !stretch.iter().any(|edge| self.is_strong(edge)) {
                    let first = stretch.iter_mut().find(|edge| edge.link == Link::Ordered);
                    first.expect("there is a last").weakness = Some(Weakness::NotStrong);
                } else {
                    self.blame_cumulativity(&mut stretch[..last]);
                }
            }
        }
        let is_program = |edge: &Edge| matches!(edge.link, Link::Ordered | Link::Unordered);
        cycle.rotate_left(cycle.iter().position(is_program).unwrap_or(0));
    }

    /// Each edge is ordered. So a store is not passed on, or a barrier is for one kind of access.
    fn blame_path(&self, path: &mut [Edge]) {
        let (events, last) = (self.graph.events(), path.len() - 1);
        if events[path[0].from].is_write() && self.blame_cumulativity(&mut path[..last]) {
            return;
        }
        for (index, end) in [(0, path[0].from), (last, path[last].to)] {
            let (edge, at) = (path[index], &self.timing.program.earlier[path[index].to]);
            if events[end].is_plain() && !(at.two_way | at.address).contains(edge.from) {
                path[index].weakness = events[end].is_write().then_some(Weakness::Unordered);
            }
        }
    }
}

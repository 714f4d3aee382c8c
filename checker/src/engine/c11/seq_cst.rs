//! The single total order of `SeqCst` accesses and fences.
//!
//! One of them must precede another if it strongly happens before it, or if it leads to an access
//! that is coherence-ordered before one that leads to the other. An access leads only to itself, and
//! a fence to what it happens before or after. The order exists unless that makes a cycle.

use super::graph::{Event, Graph, Way};

/// An access's place in coherence order: a store, then its loads, then a store that is put there.
fn rank(position: usize, offset: u32) -> u32 {
    3 * position as u32 + offset
}

/// Whether the graph still has such an order with one more access.
pub(super) fn allows(graph: &Graph, way: Way) -> bool {
    let new = graph.event(way);
    let events = || graph.events.iter().chain([&new]);
    let mut ranks = Vec::from_iter(graph.events.iter().map(|event| {
        let (location, store) = event.target?;
        let offset = u32::from(!event.is_write);
        Some((location, rank(graph.position(location, store), offset)))
    }));
    ranks.push(Some((
        way.location,
        rank(way.position, 1 + u32::from(new.is_write)),
    )));

    let nodes = Vec::from_iter(events().zip(&ranks).filter(|(event, _)| event.is_seq_cst));
    // For each node and location: the first rank that it leads to, and the last that leads to it.
    let mut spans = vec![(u32::MAX, 0); nodes.len() * graph.used];
    for (&(node, own), spans) in nodes.iter().zip(spans.chunks_mut(graph.used)) {
        if let Some((location, rank)) = *own {
            spans[location] = (rank, rank);
            continue;
        }
        for (event, ranked) in events().zip(&ranks) {
            let Some((location, rank)) = *ranked else {
                continue;
            };
            let (first, last) = &mut spans[location];
            if event.clock.includes(node.epoch) {
                *first = rank.min(*first);
            } else if node.clock.includes(event.epoch) {
                *last = rank.max(*last);
            }
        }
    }
    let precedes = |a: usize, b: usize| {
        let is_before = |at: usize| spans[a * graph.used + at].0 < spans[b * graph.used + at].1;
        strongly_happens_before(graph, nodes[a].0, nodes[b].0)
            || match nodes[a].1.or(*nodes[b].1) {
                Some((location, _)) => is_before(location),
                None => (0..graph.used).any(is_before),
            }
    };
    is_acyclic(nodes.len(), &precedes)
}

/// By program order, or by a step after `a` that happens before a step before `b`.
fn strongly_happens_before(graph: &Graph, a: &Event, b: &Event) -> bool {
    let (thread, step) = (a.epoch.thread, a.epoch.step);
    match thread == b.epoch.thread {
        true => step < b.epoch.step,
        false => (b.previous).is_some_and(|before| graph.events[before].clock.0[thread] > step),
    }
}

fn is_acyclic(nodes: usize, precedes: &impl Fn(usize, usize) -> bool) -> bool {
    #[derive(Clone, Copy, PartialEq, Eq)]
    enum Mark {
        New,
        Open,
        Done,
    }

    fn visit(node: usize, marks: &mut [Mark], precedes: &impl Fn(usize, usize) -> bool) -> bool {
        if marks[node] != Mark::New {
            return marks[node] == Mark::Done;
        }
        marks[node] = Mark::Open;
        let is_fine = (0..marks.len()).rev().all(|next| {
            let is_edge = next != node && marks[next] != Mark::Done && precedes(node, next);
            !is_edge || visit(next, marks, precedes)
        });
        marks[node] = Mark::Done;
        is_fine
    }

    let mut marks = vec![Mark::New; nodes];
    (0..nodes)
        .rev()
        .all(|node| visit(node, &mut marks, precedes))
}

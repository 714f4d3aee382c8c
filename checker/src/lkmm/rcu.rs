//! What grace periods and read-side sections order.
//!
//! A chain of them, each linked to the next, acts as a strong barrier if it has no more sections
//! than grace periods. SRCU's count only against their own `srcu_struct`.

use super::axioms::Timing;
use super::event::{Fence, Kind};
use super::graph::Graph;
use super::program_order::ProgramOrder;
use super::relation::{Relation, Set};

/// Which sections that have not ended are taken to last to their thread's latest event. A thread
/// that is sure to end its section can then never see what the section protects it from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OpenSections {
    pub(crate) rcu: bool,
    pub(crate) srcu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Section {
    pub(crate) lock: usize,
    pub(crate) unlock: Option<usize>,
    /// The address of its `srcu_struct`.
    pub(crate) srcu: Option<u64>,
}

fn srcu_of(graph: &Graph, id: usize) -> Option<u64> {
    let event = &graph.events()[id];
    match event.kind {
        Kind::Fence(Fence::SrcuLock(srcu) | Fence::SrcuUnlock(srcu) | Fence::SyncSrcu(srcu)) => {
            Some(srcu)
        }
        Kind::Fence(_) => None,
        _ => Some(graph.locations()[event.location].address),
    }
}

/// The SRCU locks whose index reaches this unlock, through any stores and loads.
fn srcu_locks(graph: &Graph, unlock: usize) -> Vec<usize> {
    let data = |id: usize| {
        let loads = graph.deps(&graph.events()[id]).data;
        loads.iter().map(|&load| load as usize)
    };
    let (mut found, mut next): (Vec<_>, _) = (data(unlock).collect(), 0);
    while let Some(&load) = found.get(next) {
        let source = graph.events()[load].source();
        let carrier = source.filter(|&write| !graph.events()[write].is_srcu_unlock());
        for earlier in carrier.into_iter().flat_map(data) {
            if !found.contains(&earlier) {
                found.push(earlier);
            }
        }
        next += 1;
    }
    found.retain(|&id| {
        graph.events()[id].is_srcu_lock() && srcu_of(graph, id) == srcu_of(graph, unlock)
    });
    found
}

/// Each lock with each unlock that matches it, or with none.
pub(crate) fn sections(graph: &Graph) -> Vec<Section> {
    let (events, mut all) = (graph.events(), Vec::<Section>::new());
    let section = |lock, unlock| Section {
        lock,
        unlock,
        srcu: srcu_of(graph, lock),
    };
    for (id, event) in events.iter().enumerate() {
        match event.kind {
            Kind::Fence(Fence::RcuLock) => all.push(section(id, None)),
            Kind::Fence(Fence::RcuUnlock) => {
                let innermost = all.iter_mut().rfind(|open| {
                    open.unlock.is_none() && events[open.lock].thread == event.thread
                });
                innermost
                    .into_iter()
                    .for_each(|open| open.unlock = Some(id));
            }
            _ if event.is_srcu_unlock() => {
                let locks = srcu_locks(graph, id).into_iter();
                all.extend(locks.map(|lock| section(lock, Some(id))));
            }
            _ => {}
        }
    }
    for lock in (0..events.len()).filter(|&id| events[id].is_srcu_lock()) {
        if all.iter().all(|other| other.lock != lock) {
            all.push(section(lock, None));
        }
    }
    all
}

/// A grace period or a section, as a link of a chain. A chain runs through a section backwards,
/// from its end to its start.
struct Link<const W: usize> {
    /// What precedes the point at which a chain enters it.
    before: Set<W>,
    /// The event at which a chain leaves it, and all that follows.
    onward: Set<W>,
    is_grace_period: bool,
    srcu: Option<u64>,
}

fn links<const W: usize>(
    graph: &Graph,
    open: OpenSections,
    program: &ProgramOrder<W>,
) -> Vec<Link<W>> {
    let events = graph.events();
    let before = |id: usize| program.earlier[id].all.events;
    let thread = |id: usize| program.threads[events[id].thread];
    let grace_periods = (0..events.len()).filter(|&id| events[id].is_grace_period());
    let mut links = Vec::from_iter(grace_periods.map(|id| Link {
        before: before(id),
        onward: thread(id) - before(id),
        is_grace_period: true,
        srcu: srcu_of(graph, id),
    }));
    if links.is_empty() {
        return links;
    }
    for Section { lock, unlock, srcu } in sections(graph) {
        let is_closed = if srcu.is_some() { open.srcu } else { open.rcu };
        if unlock.is_some() || is_closed {
            links.push(Link {
                before: unlock.map_or(thread(lock), before),
                onward: thread(lock) - before(lock),
                is_grace_period: false,
                srcu,
            });
        }
    }
    // Only an unlock that matches many locks, which is flagged as an error, can make more.
    links.truncate(64 * W);
    links
}

/// The chains that end with one link, as a single strong barrier.
struct Barrier<const W: usize> {
    before: Set<W>,
    after: Set<W>,
    /// What has executed before the marked events that come `after`.
    executed: Set<W>,
}

/// All that RCU orders in a graph.
#[derive(Default)]
pub(super) struct Chains<const W: usize>(Vec<Barrier<W>>);

impl<const W: usize> Chains<W> {
    /// `None` if a chain leads back to its own start, which LKMM forbids.
    pub(super) fn new(graph: &Graph, open: OpenSections, timing: &Timing<W>) -> Option<Self> {
        let links = links(graph, open, &timing.program);
        let executed =
            |link: &Link<W>| timing.executes.up_to(timing.propagates.before(link.before));
        let executed = Vec::from_iter(links.iter().map(executed));
        let barriers = match links.len() {
            0 => Vec::new(),
            1..=64 => barriers::<W, 1>(&links, &executed),
            _ => barriers::<W, W>(&links, &executed),
        };
        let is_cyclic = |barrier: &Barrier<W>| barrier.after.meets(barrier.executed);
        (!barriers.iter().any(is_cyclic)).then_some(Self(barriers))
    }

    /// What they order before the event `id`, as a strong barrier would.
    pub(super) fn fenced(&self, id: usize) -> Set<W> {
        self.fenced_before(Set::of(id))
    }

    /// The same, before any of `events`.
    pub(super) fn fenced_before(&self, events: Set<W>) -> Set<W> {
        let barriers = self.0.iter().filter(|barrier| barrier.after.meets(events));
        barriers.fold(Set::EMPTY, |all, barrier| all | barrier.before)
    }

    /// Adds what they make execute before some of the marked `events`.
    pub(super) fn with_executed(&self, mut events: Set<W>) -> Set<W> {
        let adds = |barrier: &Barrier<W>, events| {
            barrier.after.meets(events) && !(barrier.executed - events).is_empty()
        };
        while let Some(barrier) = self.0.iter().find(|barrier| adds(barrier, events)) {
            events |= barrier.executed;
        }
        events
    }
}

/// `executed` has what executes before each link is entered. `L` words have a bit for each link.
fn barriers<const W: usize, const L: usize>(
    links: &[Link<W>],
    executed: &[Set<W>],
) -> Vec<Barrier<W>> {
    let count = links.len();
    let those = |wanted: &dyn Fn(&Link<W>) -> bool| {
        Set::<L>::from_iter((0..count).filter(|&index| wanted(&links[index])))
    };
    let linked = Relation::from_fn(count, |index| {
        those(&|other| other.onward.meets(executed[index]))
    });
    let opposite = Relation::from_fn(count, |index| {
        let link = &links[index];
        those(&|other| other.is_grace_period != link.is_grace_period && other.srcu == link.srcu)
    });

    // For each link, the links that start a chain that ends with it and acts as a barrier.
    let mut chains = Relation::from_fn(count, |index| {
        Set::of(index).when(links[index].is_grace_period)
    });
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for last in 0..count {
            let shorter = chains.before(linked[last]);
            let joined = chains.before(linked.before(chains[last]));
            let paired = (linked[last] | linked.before(shorter)) & opposite[last];
            has_grown |= !((joined | paired) - chains[last]).is_empty();
            chains[last] |= joined | paired;
        }
    }

    let barrier = |last: usize| {
        let firsts = || chains[last].iter();
        Barrier {
            before: firsts().fold(Set::EMPTY, |all, first| all | links[first].before),
            after: links[last].onward,
            executed: firsts().fold(Set::EMPTY, |all, first| all | executed[first]),
        }
    };
    Vec::from_iter(
        (0..count)
            .filter(|&last| !chains[last].is_empty())
            .map(barrier),
    )
}

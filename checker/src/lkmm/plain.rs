//! Plain accesses: which are ordered, and which race.
//!
//! A compiler may move a plain access anywhere between the marked accesses that barriers tie it
//! to. So two plain accesses are ordered only if such bounds of theirs are.

use super::axioms::Timing;
use super::event::{Event, Fence, Kind, Source};
use super::graph::Graph;
use super::rcu::Chains;
use super::relation::Set;

/// Two accesses that conflict and that nothing orders, in coherence order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Race {
    pub(crate) first: usize,
    pub(crate) second: usize,
}

impl Race {
    /// The one that was added later.
    pub(super) fn later(&self) -> usize {
        self.first.max(self.second)
    }
}

/// What is over, for each purpose, before an access can begin.
#[derive(Clone, Copy)]
struct Over<const W: usize> {
    /// The writes that have reached it, if it is a write.
    writes_for_write: Set<W>,
    /// The same, if it reads.
    writes_for_read: Set<W>,
    /// The reads that have executed, if it is a write.
    reads: Set<W>,
}

impl<const W: usize> Over<W> {
    /// Whether it orders its access after the `first` of a conflict.
    fn follows(&self, events: &[Event], Race { first, second }: Race) -> bool {
        let (a, b) = (&events[first], &events[second]);
        match (a.is_write(), b.is_write()) {
            (true, true) => {
                self.writes_for_write.contains(first)
                    && (!a.is_plain() || self.reads.contains(first))
                    && (!b.is_plain() || self.writes_for_read.contains(first))
            }
            (true, false) => self.writes_for_read.contains(first),
            _ => self.reads.contains(first),
        }
    }

    /// Whether the `second` of a conflict is over before its access, which coherence forbids.
    fn contradicts(&self, events: &[Event], Race { first, second }: Race) -> bool {
        match (events[first].is_write(), events[second].is_write()) {
            (true, true) => self.writes_for_write.contains(second),
            (true, false) => self.reads.contains(second) && events[second].source() == Some(first),
            _ => self.writes_for_read.contains(second),
        }
    }
}

/// What orders plain accesses.
pub(super) struct Bounds<'a, const W: usize> {
    pub(super) graph: &'a Graph,
    pub(super) timing: &'a Timing<W>,
    pub(super) chains: &'a Chains<W>,
}

impl<const W: usize> Bounds<'_, W> {
    fn fenced(&self, id: usize) -> Set<W> {
        self.timing.program.earlier[id].fenced | self.chains.fenced(id)
    }

    /// The marked `events`, and all that executes before them.
    fn executed(&self, events: Set<W>) -> Set<W> {
        self.chains
            .with_executed(self.timing.executes.up_to(events))
    }

    /// The writes that have reached an access that begins after the marked events `bounds`, and
    /// so after those that have `executed`.
    fn visible(&self, bounds: Set<W>, executed: Set<W>) -> Set<W> {
        let (timing, events) = (self.timing, self.graph.events());
        let (program, flushed) = (&timing.program, self.timing.program.strong.before(executed));
        let flushed = flushed | self.chains.fenced_before(executed);
        // What a thread has seen by one event, it has seen by any that executes later.
        let mut seen = flushed & program.marked;
        for &thread in &program.threads {
            seen |= self.executed(bounds & thread) & thread;
        }
        let sources = seen
            .iter()
            .filter_map(|id| self.graph.external_source(&events[id]));
        let mut stores = timing.cumulative.up_to(seen | sources.collect());
        let mut visible = flushed;
        for id in stores.iter() {
            let mut write = id;
            while let Some(earlier) = self.graph.updated(write).filter(|&w| !stores.contains(w)) {
                stores.insert(earlier);
                write = earlier;
            }
        }
        let stores = stores & program.marked;
        for id in stores.iter() {
            visible |= program.earlier[id].fenced;
        }
        visible | stores | self.chains.fenced_before(stores)
    }

    fn over(&self, id: usize) -> Over<W> {
        let program = &self.timing.program;
        let (at, event) = (&program.earlier[id], &self.graph.events()[id]);
        let tied = Set::of(id) | at.address | at.two_way;
        let ignores_rmb = event.is_read() && !program.rmb_reads.contains(id);
        let as_read =
            (tied | (at.behind_rmb & program.rmb_reads).when(!ignores_rmb)) & program.marked;
        let mut over = Over {
            writes_for_read: self.fenced(id) | self.visible(as_read, self.executed(as_read)),
            writes_for_write: Set::EMPTY,
            reads: Set::EMPTY,
        };
        if event.is_write() {
            let as_write = (tied | self.fenced(id)) & program.marked;
            let executed = self.executed(as_write);
            over.writes_for_write = match as_write == as_read {
                true => over.writes_for_read,
                false => self.fenced(id) | self.visible(as_write, executed),
            };
            over.reads = executed
                .iter()
                .fold(self.fenced(id) | executed, |all, bound| {
                    let at = &program.earlier[bound];
                    all | at.two_way | at.behind_rmb.when(program.rmb_reads.contains(bound))
                });
        }
        over
    }

    /// Keeps those of `conflicts` that race. False if one is ordered against its coherence order.
    pub(super) fn retain_races(&self, conflicts: &mut Vec<Race>) -> bool {
        let events = self.graph.events();
        let mut known = Vec::<(usize, Over<W>)>::new();
        let mut over = |id: usize| {
            let index = known.binary_search_by_key(&id, |(id, _)| *id);
            let index = index.unwrap_or_else(|index| {
                known.insert(index, (id, self.over(id)));
                index
            });
            known[index].1
        };
        let mut is_coherent = true;
        conflicts.retain(|&pair| {
            let (first, second) = (over(pair.first), over(pair.second));
            is_coherent &= !first.contradicts(events, pair);
            // A read that is over before an older write begins reads a newer one.
            let is_read_over = events[pair.second].is_read() && first.reads.contains(pair.second);
            !second.follows(events, pair) && !is_read_over
        });
        is_coherent
    }

    /// Drops those `conflicts` of the event `id` in which it is ordered after the other access.
    /// False if it is ordered after a write that overwrites it.
    pub(super) fn retain_unordered(&self, id: usize, conflicts: &mut Vec<Race>) -> bool {
        let (events, over) = (self.graph.events(), self.over(id));
        conflicts.retain(|&pair| pair.second != id || !over.follows(events, pair));
        !(conflicts.iter()).any(|&pair| pair.first == id && over.contradicts(events, pair))
    }
}

fn do_conflict(a: &Event, b: &Event) -> bool {
    a.thread != b.thread && (a.is_plain() || b.is_plain()) && (a.is_write() || b.is_write())
}

/// The conflicts of the graph's last event, which these writes have `overwritten`.
pub(super) fn last_conflicts<const W: usize>(
    graph: &Graph,
    overwritten: Set<W>,
) -> impl Iterator<Item = Race> {
    let (events, id) = (graph.events(), graph.events().len() - 1);
    let accesses = match events[id].kind {
        Kind::Fence(_) | Kind::Read(Source::Promised) => &[][..],
        _ => &graph.locations()[events[id].location].accesses,
    };
    accesses.iter().filter_map(move |&other| {
        let (other, event) = (other as usize, &events[other as usize]);
        let is_newer = overwritten.contains(event.source().unwrap_or(other));
        let (first, second) = if is_newer { (id, other) } else { (other, id) };
        (do_conflict(event, &events[id]) && event.kind != Kind::Read(Source::Promised))
            .then_some(Race { first, second })
    })
}

/// The accesses of different threads to one location, of which one is plain and one is a write.
/// Each pair is in coherence order, in which a read follows the write that it reads.
pub(super) fn conflicts(graph: &Graph) -> Vec<Race> {
    let (events, mut pairs, mut sorted) = (graph.events(), Vec::new(), Vec::new());
    for location in graph.locations() {
        let ids = || location.accesses.iter().map(|&id| id as usize);
        if location.writes.is_empty() || !ids().any(|id| events[id].is_plain()) {
            continue;
        }
        sorted.clear();
        sorted.extend(ids().filter_map(|id| Some((graph.position(id)?, events[id].is_read(), id))));
        sorted.sort_unstable();
        for (index, &(.., second)) in sorted.iter().enumerate() {
            for &(.., first) in &sorted[..index] {
                if do_conflict(&events[first], &events[second]) {
                    pairs.push(Race { first, second });
                }
            }
        }
    }
    pairs
}

fn is_compiler_barrier(event: &Event) -> bool {
    match event.kind {
        Kind::Fence(fence) => !matches!(
            fence,
            Fence::AfterSpinlock | Fence::AfterUnlockLock | Fence::AfterSrcuReadUnlock
        ),
        _ => {
            let is_srcu = event.is_srcu_lock() || event.is_srcu_unlock();
            event.is_acquire() || event.is_release() || event.is_full() || is_srcu
        }
    }
}

/// Whether a thread has a plain write and a marked access to one location, with no compiler
/// barrier between them.
pub(crate) fn has_mixed_accesses(graph: &Graph) -> bool {
    let events = graph.events();
    let is_mixed = |first: usize, second: usize| {
        let (a, b) = (&events[first], &events[second]);
        let mut between = events[first + 1..second].iter();
        a.thread == b.thread
            && a.is_plain() != b.is_plain()
            && (if a.is_plain() { a } else { b }).is_write()
            && !a.is_acquire()
            && !b.is_release()
            && !between.any(|event| event.thread == a.thread && is_compiler_barrier(event))
    };
    graph.locations().iter().any(|location| {
        location
            .accesses
            .iter()
            .enumerate()
            .any(|(index, &second)| {
                let mut earlier = location.accesses[..index].iter();
                earlier.any(|&first| is_mixed(first as usize, second as usize))
            })
    })
}

//! Plain accesses: which are ordered, and which race.
//!
//! A compiler may move a plain access anywhere between the marked accesses that barriers tie it
//! to. So two plain accesses are ordered only if such bounds of theirs are.

use super::axioms::Timing;
use super::event::{Event, Fence, Kind};
use super::graph::Graph;
use super::relation::Set;

/// Two accesses that conflict and that nothing orders, in coherence order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Race {
    pub(crate) first: usize,
    pub(crate) second: usize,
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

struct Bounds<'a, const W: usize> {
    graph: &'a Graph,
    timing: &'a Timing<W>,
}

impl<const W: usize> Bounds<'_, W> {
    fn rcu_fenced(&self, id: usize) -> Set<W> {
        let fenced = self.timing.rcu_fenced.as_ref();
        fenced.map_or(Set::EMPTY, |fenced| fenced[id])
    }

    fn fenced(&self, id: usize) -> Set<W> {
        self.timing.program.earlier[id].fenced | self.rcu_fenced(id)
    }

    fn strongly_before(&self, set: Set<W>) -> Set<W> {
        let strong = &self.timing.program.strong;
        set.iter()
            .fold(Set::EMPTY, |all, id| all | strong[id] | self.rcu_fenced(id))
    }

    /// The writes that have reached an access that begins after the marked events `bounds`, and
    /// so after those that have `executed`.
    fn visible(&self, bounds: Set<W>, executed: Set<W>) -> Set<W> {
        let (timing, events) = (self.timing, self.graph.events());
        let (program, flushed) = (&timing.program, self.strongly_before(executed));
        // What a thread has seen by one event, it has seen by any that executes later.
        let mut seen = flushed & program.marked;
        for &thread in &program.threads {
            seen |= timing.executes.up_to(bounds & thread) & thread;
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
        for id in (stores & program.marked).iter() {
            visible |= Set::of(id) | self.fenced(id);
        }
        visible
    }

    fn over(&self, id: usize) -> Over<W> {
        let (program, executes) = (&self.timing.program, &self.timing.executes);
        let (at, event) = (&program.earlier[id], &self.graph.events()[id]);
        let tied = Set::of(id) | at.address | at.two_way;
        let ignores_rmb = event.is_read() && !program.rmb_reads.contains(id);
        let as_read =
            (tied | (at.behind_rmb & program.rmb_reads).when(!ignores_rmb)) & program.marked;
        let mut over = Over {
            writes_for_read: self.fenced(id) | self.visible(as_read, executes.up_to(as_read)),
            writes_for_write: Set::EMPTY,
            reads: Set::EMPTY,
        };
        if event.is_write() {
            let as_write = (tied | self.fenced(id)) & program.marked;
            let executed = executes.up_to(as_write);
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
                let (a, b) = (&events[first], &events[second]);
                if a.thread != b.thread
                    && (a.is_plain() || b.is_plain())
                    && (a.is_write() || b.is_write())
                {
                    pairs.push(Race { first, second });
                }
            }
        }
    }
    pairs
}

/// Those of `conflicts` that race. `None` if one is ordered against its coherence order.
pub(super) fn races<const W: usize>(
    graph: &Graph,
    timing: &Timing<W>,
    mut conflicts: Vec<Race>,
) -> Option<Vec<Race>> {
    let (bounds, events) = (Bounds { graph, timing }, graph.events());
    let mut known = vec![
        None;
        if conflicts.is_empty() {
            0
        } else {
            events.len()
        }
    ];
    let mut over = |id: usize| *known[id].get_or_insert_with(|| bounds.over(id));
    let mut is_coherent = true;
    conflicts.retain(|&Race { first, second }| {
        let (a, b) = (&events[first], &events[second]);
        let (over_a, over_b) = (over(first), over(second));
        let (is_ordered, is_backwards) = match (a.is_write(), b.is_write()) {
            (true, true) => (
                over_b.writes_for_write.contains(first)
                    && (!a.is_plain() || over_b.reads.contains(first))
                    && (!b.is_plain() || over_b.writes_for_read.contains(first)),
                over_a.writes_for_write.contains(second),
            ),
            (true, false) => (
                over_b.writes_for_read.contains(first) || over_a.reads.contains(second),
                over_a.reads.contains(second) && b.source() == Some(first),
            ),
            _ => (
                over_b.reads.contains(first),
                over_a.writes_for_read.contains(second),
            ),
        };
        is_coherent &= !is_backwards;
        !is_ordered
    });
    is_coherent.then_some(conflicts)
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

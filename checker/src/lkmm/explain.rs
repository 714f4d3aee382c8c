//! Why nothing forbids an execution, or orders a race, in words.

use super::event::{Event, EventId, Fence, Kind, Order, Role};
use super::graph::Graph;
use super::paths::{self, Edge, Link, Weakness};
use super::plain::Race;
use super::rcu;

/// The most barriers that are named for one edge, as being of no use to it.
const MAX_NEAR_MISSES: usize = 2;

/// What the program calls things.
pub(crate) trait Names {
    /// Such as "thread 0".
    fn thread(&self, thread: usize) -> String;
    /// Such as "line 13".
    fn site(&self, event: EventId) -> String;
    fn location(&self, address: u64) -> String;
    /// What the event reads or writes.
    fn value(&self, event: EventId) -> String;
}

/// A line for each of a few cycles that no interleaving has, each followed by a line for each of
/// its weak edges. It is empty if the execution is sequentially consistent.
pub(crate) fn explain(graph: &Graph, names: &dyn Names) -> Vec<String> {
    let (words, mut lines) = (Words { graph, names }, Vec::new());
    for cycle in paths::cycles(graph) {
        // A loop can make the same cycle again, from the same lines.
        let mut reasons = words.reasons(&cycle);
        reasons.retain(|reason| !lines.contains(reason));
        if lines.is_empty() || !reasons.is_empty() {
            lines.push(format!(
                "no interleaving gives this: {}",
                words.route(&cycle)
            ));
            lines.extend(reasons);
        }
    }
    lines
}

/// The path from one access to the other, and then a line for each of its weak edges.
pub(crate) fn explain_race(graph: &Graph, race: &Race, names: &dyn Names) -> Vec<String> {
    let words = Words { graph, names };
    let Some(path) = paths::between(graph, race) else {
        let [first, second] = [race.first, race.second].map(|id| words.place(id));
        return vec![format!(
            "nothing links {first} and {second}: no marked load before the one reads a marked \
             store that follows the other"
        )];
    };
    let mut lines = vec![format!("what links them: {}", words.route(&path))];
    lines.extend(words.reasons(&path));
    if lines.len() == 1 {
        lines
            .push("those barriers do not bound a plain access; a release and an acquire do".into());
    }
    lines
}

pub(super) fn fence_name(fence: Fence) -> &'static str {
    match fence {
        Fence::Mb => "smp_mb()",
        Fence::Rmb => "smp_rmb()",
        Fence::Wmb => "smp_wmb()",
        Fence::BeforeAtomic => "smp_mb__before_atomic()",
        Fence::AfterAtomic => "smp_mb__after_atomic()",
        Fence::AfterSpinlock => "smp_mb__after_spinlock()",
        Fence::AfterUnlockLock => "smp_mb__after_unlock_lock()",
        Fence::AfterSrcuReadUnlock => "smp_mb__after_srcu_read_unlock()",
        Fence::AcquireAfterCtrl => "smp_acquire__after_ctrl_dep()",
        Fence::Barrier => "barrier()",
        Fence::RcuLock => "rcu_read_lock()",
        Fence::RcuUnlock => "rcu_read_unlock()",
        Fence::SyncRcu => "synchronize_rcu()",
        Fence::SrcuLock(_) => "srcu_read_lock()",
        Fence::SrcuUnlock(_) => "srcu_read_unlock()",
        Fence::SyncSrcu(_) => "synchronize_srcu()",
    }
}

/// Why a fence between two accesses leaves them unordered. `None` if nobody would expect more.
fn fence_limit(fence: Fence, [a, b]: [&Event; 2]) -> Option<&'static str> {
    Some(match fence {
        Fence::Wmb if a.is_read() || b.is_read() => "orders only stores",
        Fence::Wmb if a.is_plain() || b.is_plain() => {
            "orders only stores, and a compiler may add a load to a plain store"
        }
        Fence::Rmb | Fence::AcquireAfterCtrl if a.is_write() || b.is_write() => "orders only loads",
        Fence::Rmb if a.order == Order::NoReturn || b.order == Order::NoReturn => {
            "does not order an update that returns nothing"
        }
        Fence::BeforeAtomic => "orders nothing until the next atomic update",
        Fence::AfterAtomic => "orders nothing that follows the last atomic update",
        Fence::AfterSpinlock => "orders nothing that follows the last lock",
        Fence::AfterUnlockLock => "orders only what precedes an unlock that a lock has followed",
        Fence::AfterSrcuReadUnlock => "orders nothing that follows the last srcu_read_unlock()",
        Fence::Barrier => "restrains only the compiler",
        _ => return None,
    })
}

struct Words<'a> {
    graph: &'a Graph,
    names: &'a dyn Names,
}

impl Words<'_> {
    fn site(&self, id: usize) -> String {
        self.names.site(id as EventId)
    }

    fn thread(&self, id: usize) -> String {
        self.names.thread(self.graph.events()[id].thread)
    }

    fn place(&self, id: usize) -> String {
        format!("{} of {}", self.site(id), self.thread(id))
    }

    fn location(&self, id: usize) -> String {
        let location = &self.graph.locations()[self.graph.events()[id].location];
        self.names.location(location.address)
    }

    /// Such as "stores x = 1 at line 3".
    fn action(&self, id: usize) -> String {
        let is_read = self.graph.events()[id].is_read();
        let verb = if is_read { "reads" } else { "stores" };
        let value = self.names.value(id as EventId);
        format!(
            "{verb} {} = {value} at {}",
            self.location(id),
            self.site(id)
        )
    }

    fn route(&self, edges: &[Edge]) -> String {
        let start = edges[0].from;
        let mut text = format!("{} {}", self.thread(start), self.action(start));
        for &Edge { to, link, .. } in edges {
            let (thread, site, action) = (self.thread(to), self.site(to), self.action(to));
            text += &match link {
                Link::Ordered | Link::Unordered => format!(", then {action}"),
                Link::Reads => format!("; {thread} reads that at {site}"),
                Link::Overwrites if to == start => format!("; {thread} overwrites that at {site}"),
                Link::Overwrites => format!("; {thread} overwrites that when it {action}"),
            };
        }
        text
    }

    fn reasons(&self, edges: &[Edge]) -> Vec<String> {
        let reason = |&Edge {
                          from, to, weakness, ..
                      }: &Edge| {
            let (first, second) = (self.site(from), self.site(to));
            let text = match weakness? {
                Weakness::Unordered => {
                    let mut parts = self.near_misses(from, to);
                    parts.insert(
                        0,
                        format!("no barrier or dependency orders {first} before {second}"),
                    );
                    parts.join("; ")
                }
                Weakness::NotCumulative(store) => format!(
                    "{} orders {first} before {second}, but is not cumulative: other threads may \
                     see {second} before the store to {} at {}; that needs a release or smp_mb()",
                    self.means(from, to),
                    self.location(store),
                    self.place(store),
                ),
                Weakness::NotStrong => format!(
                    "{} orders {first} before {second}, but is not a full barrier; this cycle \
                     needs smp_mb()",
                    self.means(from, to),
                ),
            };
            Some(format!("{}: {text}", self.thread(from)))
        };
        edges.iter().filter_map(reason).collect()
    }

    /// The thread's events from `from` to `to`, with both.
    fn span(&self, from: usize, to: usize) -> impl Iterator<Item = (usize, &Event)> {
        let events = self.graph.events();
        let all = (from..=to).map(|id| (id, &events[id]));
        all.filter(move |(_, event)| event.thread == events[from].thread)
    }

    /// What a release, an acquire or a fence is called.
    fn barrier(&self, id: usize) -> String {
        let event = &self.graph.events()[id];
        let name = match (event.kind, event.role) {
            (Kind::Fence(fence), _) => fence_name(fence),
            (Kind::Write, Role::Lock) => "the unlock",
            (_, Role::Lock) => "the lock",
            (Kind::Write, _) => "the release",
            _ => "the acquire",
        };
        format!("{} at {}", name, self.site(id))
    }

    /// What orders the two accesses.
    fn means(&self, from: usize, to: usize) -> String {
        let (a, b) = (&self.graph.events()[from], &self.graph.events()[to]);
        let orders = |&(id, event): &(usize, &Event)| match event.kind {
            Kind::Fence(Fence::Wmb) => a.is_write() && b.is_write(),
            Kind::Fence(Fence::Rmb) => a.is_read() && b.is_read(),
            Kind::Fence(fence) => fence == Fence::AcquireAfterCtrl && a.is_read(),
            _ => id == from && event.is_acquire() || id == to && event.is_release(),
        };
        let deps = self.graph.deps(b);
        let depends = |list: &[EventId]| list.contains(&(from as EventId));
        match self.span(from, to).find(orders) {
            Some((id, _)) => self.barrier(id),
            None if depends(deps.address) => "an address dependency".into(),
            None if depends(deps.data) => "a data dependency".into(),
            None if depends(deps.control) && b.is_write() => "a control dependency".into(),
            None if self.span(from, to).any(|(_, event)| event.is_unlock()) => {
                "an unlock and a lock together".into()
            }
            None => "a chain of weaker orderings".into(),
        }
    }

    /// What looks as if it ordered the two accesses, and why it does not.
    fn near_misses(&self, from: usize, to: usize) -> Vec<String> {
        let (events, mut found) = (self.graph.events(), Vec::new());
        let (a, b) = (&events[from], &events[to]);
        let deps = self.graph.deps(b);
        let depends = |list: &[EventId]| list.contains(&(from as EventId));
        if b.is_plain() && (depends(deps.control) || depends(deps.data)) {
            found.push("of the dependencies, only an address orders a plain access".into());
        } else if b.is_read() && depends(deps.control) {
            found.push("a control dependency orders only stores".into());
        } else if a.is_plain()
            && [deps.address, deps.data, deps.control]
                .into_iter()
                .any(depends)
        {
            found.push("a dependency on a plain load orders nothing".into());
        }
        for (id, event) in self.span(from, to) {
            let limit = match event.kind {
                _ if event.role == Role::Hidden => None,
                Kind::Fence(fence) => fence_limit(fence, [a, b]),
                _ if event.is_release() => Some("orders only its own store after what precedes it"),
                _ if event.is_acquire() => Some("orders only its own load before what follows it"),
                _ => None,
            };
            found.extend(limit.map(|limit| format!("{} {limit}", self.barrier(id))));
            let is_relaxed = matches!(event.order, Order::Relaxed | Order::NoReturn);
            if event.is_update && !event.is_paired && !is_relaxed {
                found.push(format!(
                    "the update at {} failed, so it orders nothing",
                    self.site(id)
                ));
            }
        }
        let encloses = |section: &rcu::Section| {
            events[section.lock].thread == a.thread
                && section.lock < to
                && section.unlock.is_none_or(|unlock| from < unlock)
        };
        if events.iter().any(Event::is_grace_period)
            && let Some(section) = rcu::sections(self.graph).into_iter().find(encloses)
        {
            found.push(format!(
                "the read-side section from {} orders them only against a grace period of its own",
                self.site(section.lock)
            ));
        }
        found.dedup();
        found.truncate(MAX_NEAR_MISSES);
        found
    }
}

//! What barriers and dependencies order within each thread.

use super::event::{Event, EventId, Fence, Kind, Order, Role};
use super::graph::Graph;
use super::relation::{Relation, Set};

/// Some of the first events of threads, and the stores of other threads that they read.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix<const W: usize> {
    pub(super) events: Set<W>,
    observed: Set<W>,
}

impl<const W: usize> Prefix<W> {
    fn add(&mut self, other: Self) {
        self.events |= other.events;
        self.observed |= other.observed;
    }
}

/// What comes before one event, and why.
#[derive(Clone, Copy, Default)]
pub(super) struct Earlier<const W: usize> {
    /// Every earlier event of its thread.
    pub(super) all: Prefix<W>,
    /// By a barrier that orders both loads and stores: a strong one, a release or an acquire.
    pub(super) two_way: Set<W>,
    /// By any barrier.
    pub(super) fenced: Set<W>,
    /// All that precedes the last `smp_rmb()`, but for the updates that return nothing.
    pub(super) behind_rmb: Set<W>,
    pub(super) address: Set<W>,
    data: Set<W>,
}

/// Which barriers count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Barriers {
    All,
    /// Not those that the thread might have skipped, had a load returned another value.
    Unconditional,
}

pub(super) struct ProgramOrder<const W: usize> {
    pub(super) earlier: Vec<Earlier<W>>,
    /// Each thread's events.
    pub(super) threads: Vec<Set<W>>,
    pub(super) marked: Set<W>,
    /// The reads that `smp_rmb()` orders.
    pub(super) rmb_reads: Set<W>,
    /// By `smp_mb()`, its equals, or a grace period.
    pub(super) strong: Relation<W>,
    /// LKMM's preserved program order, with plain accesses still in it.
    pub(super) preserved: Relation<W>,
    /// The marked events that every CPU sees before it sees this one, by one barrier.
    pub(super) cumulative: Relation<W>,
}

/// One thread's barriers, so far.
#[derive(Clone, Default)]
struct Scan<const W: usize> {
    behind_mb: Prefix<W>,
    behind_grace_period: Prefix<W>,
    behind_wmb: Set<W>,
    behind_rmb: Set<W>,
    acquires: Set<W>,
    /// All that precedes an unlock that a lock has followed, on any thread.
    handed_over: Prefix<W>,
    // What a barrier will order if the other half of its pattern comes.
    behind_unlock: Prefix<W>,
    behind_before_atomic: Prefix<W>,
    through_update: Prefix<W>,
    through_lock: Prefix<W>,
    through_srcu_unlock: Prefix<W>,
    /// The loads that plain stores took their addresses from, and those of them behind `smp_wmb()`.
    plain_addresses: Set<W>,
    addresses_behind_wmb: Set<W>,
    /// The stores that do not count, as [`Barriers::Unconditional`] has it.
    skippable: Set<W>,
}

/// The sets of events by kind.
#[derive(Default)]
struct Kinds<const W: usize> {
    memory: Set<W>,
    wmb_writes: Set<W>,
    rmb_exempt: Set<W>,
}

impl<const W: usize> Scan<W> {
    fn fence(&mut self, fence: Fence, at: &Earlier<W>, control: Set<W>, kinds: &Kinds<W>) {
        match fence {
            Fence::Mb => self.behind_mb.add(at.all),
            Fence::Rmb => self.behind_rmb = at.all.events - kinds.rmb_exempt,
            Fence::AcquireAfterCtrl => {
                self.behind_rmb = at.all.events - kinds.rmb_exempt;
                self.acquires |= control;
            }
            Fence::Wmb => {
                self.behind_wmb = (at.all.events & kinds.wmb_writes) - self.skippable;
                self.addresses_behind_wmb |= self.plain_addresses | at.address;
            }
            Fence::BeforeAtomic => self.behind_before_atomic = at.all,
            Fence::AfterAtomic => self.behind_mb.add(self.through_update),
            Fence::AfterSpinlock => self.behind_mb.add(self.through_lock),
            Fence::AfterUnlockLock => self.behind_mb.add(self.handed_over),
            Fence::AfterSrcuReadUnlock => self.behind_mb.add(self.through_srcu_unlock),
            Fence::SyncRcu | Fence::SyncSrcu(_) => self.behind_grace_period = at.all,
            Fence::Barrier
            | Fence::RcuLock
            | Fence::RcuUnlock
            | Fence::SrcuLock(_)
            | Fence::SrcuUnlock(_) => {}
        }
    }
}

/// `prefix`, and then the event `id`.
fn through<const W: usize>(graph: &Graph, mut prefix: Prefix<W>, id: usize) -> Prefix<W> {
    let event = &graph.events()[id];
    prefix.events.insert(id);
    if let Some(write) = graph.external_source(event).filter(|_| !event.is_plain()) {
        prefix.observed.insert(write);
    }
    prefix
}

impl<const W: usize> ProgramOrder<W> {
    pub(super) fn new(graph: &Graph, barriers: Barriers) -> Self {
        let (mut order, kinds) = Self::unordered(graph);
        let mut scans = vec![Scan::default(); graph.threads];
        // For each thread's location, its accesses so far.
        let mut same_location = vec![Set::EMPTY; graph.locations().len()];
        // A dependency also passes through a store, to the thread's own load of it.
        let (mut carried, mut carriers) = (Relation::empty(graph.events().len()), Set::EMPTY);
        for (id, event) in graph.events().iter().enumerate() {
            let loads = |list: &[EventId]| {
                let direct: Set<W> = list.iter().map(|&load| load as usize).collect();
                direct | carried.before(direct & carriers)
            };
            let deps = graph.deps(event);
            order.earlier[id].address = loads(deps.address);
            let (mut dependent, mut control) = (order.earlier[id].address, Set::EMPTY);
            match event.kind {
                Kind::Write => {
                    order.earlier[id].data = loads(deps.data);
                    dependent |= order.earlier[id].data | loads(deps.control);
                    dependent |= same_location[event.location];
                }
                Kind::Read(_) => {
                    let own = |&write: &usize| graph.events()[write].thread == event.thread;
                    if let Some(write) = event.source().filter(own) {
                        let (store, earlier) = (&graph.events()[write], &order.earlier[write]);
                        dependent |= (earlier.address | earlier.data).when(!store.is_plain());
                        if !store.is_srcu_unlock() && !earlier.data.is_empty() {
                            carried[id] = earlier.data;
                            carriers.insert(id);
                        }
                    }
                }
                Kind::Fence(fence) => {
                    dependent = Set::EMPTY;
                    if fence == Fence::AcquireAfterCtrl {
                        control = loads(deps.control);
                    }
                }
            }
            let scan = &mut scans[event.thread];
            let counts = barriers == Barriers::All || !event.may_fail && deps.control.is_empty();
            match event.kind {
                Kind::Fence(fence) if counts => {
                    scan.fence(fence, &order.earlier[id], control, &kinds);
                }
                Kind::Fence(_) => {}
                Kind::Write if !counts => scan.skippable.insert(id),
                _ => same_location[event.location].insert(id),
            }
            order.place(graph, id, scan, counts, &kinds);
            order.preserved[id] = (order.preserved[id] | dependent) & order.threads[event.thread];
        }
        order
    }

    fn unordered(graph: &Graph) -> (Self, Kinds<W>) {
        let len = graph.events().len();
        let (mut kinds, mut marked, mut reads) = (Kinds::default(), Set::EMPTY, Set::EMPTY);
        let mut prefixes = vec![Prefix::default(); graph.threads];
        let mut earlier = Vec::with_capacity(len);
        for (id, event) in graph.events().iter().enumerate() {
            let (it, is_hidden) = (Set::of(id), event.role == Role::Hidden);
            marked |= it.when(!event.is_plain());
            reads |= it.when(event.is_read());
            kinds.memory |= it.when(!matches!(event.kind, Kind::Fence(_)));
            kinds.wmb_writes |= it.when(event.is_write() && !is_hidden);
            kinds.rmb_exempt |=
                it.when(is_hidden || event.is_read() && event.order == Order::NoReturn);
            let all = prefixes[event.thread];
            prefixes[event.thread] = through(graph, all, id);
            earlier.push(Earlier {
                all,
                ..Earlier::default()
            });
        }
        let order = Self {
            earlier,
            threads: prefixes.iter().map(|prefix| prefix.events).collect(),
            marked,
            rmb_reads: reads - kinds.rmb_exempt,
            strong: Relation::empty(len),
            preserved: Relation::empty(len),
            cumulative: Relation::empty(len),
        };
        (order, kinds)
    }

    /// Orders the event `id` after what the barriers so far put before it, and notes its own.
    fn place(
        &mut self,
        graph: &Graph,
        id: usize,
        scan: &mut Scan<W>,
        counts: bool,
        kinds: &Kinds<W>,
    ) {
        let (event, all): (&Event, _) = (&graph.events()[id], self.earlier[id].all);
        let is_atomic = event.is_update && event.role == Role::Data && counts;
        if is_atomic {
            scan.behind_mb.add(scan.behind_before_atomic);
        }
        if event.is_full() && event.is_read() && counts {
            scan.behind_mb.add(all);
        }

        let mut strong = scan.behind_grace_period;
        if kinds.memory.contains(id) {
            strong.events |= scan.behind_mb.events & kinds.memory;
            strong.observed |= scan.behind_mb.observed;
        }
        let mut released = strong;
        if event.is_release() && (counts || !event.may_fail) {
            released.events |= all.events & kinds.memory;
            released.observed |= all.observed;
        }
        let wmb = scan.behind_wmb.when(kinds.wmb_writes.contains(id));
        let rmb = (scan.behind_rmb & self.rmb_reads).when(self.rmb_reads.contains(id));
        let at = &mut self.earlier[id];
        at.two_way = released.events | scan.acquires.when(kinds.memory.contains(id));
        at.fenced = at.two_way | wmb | rmb;
        at.behind_rmb = scan.behind_rmb;
        self.strong[id] = strong.events;
        self.preserved[id] = at.fenced
            | scan.handed_over.events
            | scan
                .addresses_behind_wmb
                .when(kinds.wmb_writes.contains(id));
        let seen_first = released.events | released.observed | wmb | scan.handed_over.events;
        self.cumulative[id] = (seen_first & self.marked).when(!event.is_plain());

        if event.is_plain() {
            scan.plain_addresses |= at.address.when(event.is_write());
            return;
        }
        if event.is_acquire() && (counts || !event.may_fail) {
            scan.acquires.insert(id);
        }
        if !counts {
            return;
        }
        let upto = || through(graph, all, id);
        if event.is_full() && event.is_write() {
            scan.behind_mb.add(upto());
        }
        if is_atomic {
            scan.through_update = upto();
        } else if event.is_unlock() {
            scan.behind_unlock = all;
        } else if event.role == Role::Lock && event.is_write() {
            scan.through_lock = upto();
        } else if event.role == Role::Lock && event.is_paired {
            scan.handed_over.add(scan.behind_unlock);
            if let Some(unlock) = event
                .source()
                .filter(|&write| graph.events()[write].is_unlock())
            {
                scan.handed_over.add(self.earlier[unlock].all);
            }
        } else if event.is_srcu_unlock() {
            scan.through_srcu_unlock = upto();
        }
    }
}

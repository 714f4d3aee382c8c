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

/// It grows and shrinks with the graph.
pub(super) struct ProgramOrder<const W: usize> {
    /// The events that order no others, as if the thread had branched round them.
    skipped: Set<W>,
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
    kinds: Kinds<W>,
    /// For each event, its thread's barriers up to and including it.
    scans: Vec<Scan<W>>,
    /// A dependency also passes through a store, to the thread's own load of it.
    carried: Relation<W>,
}

/// One thread's barriers, so far.
#[derive(Clone, Copy, Default)]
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
    /// The loads that carry a dependency from a store of their own thread.
    carriers: Set<W>,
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
                self.behind_wmb = at.all.events & kinds.wmb_writes;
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
    if let Some(write) = graph.external_source(event)
        && !event.is_plain()
    {
        prefix.observed.insert(write);
    }
    prefix
}

impl<const W: usize> ProgramOrder<W> {
    pub(super) fn new(graph: &Graph, skipped: Set<W>) -> Self {
        let mut order = Self {
            skipped,
            ..Self::empty(graph.threads)
        };
        order.extend(graph);
        order
    }

    pub(super) fn empty(threads: usize) -> Self {
        Self {
            skipped: Set::EMPTY,
            earlier: Vec::new(),
            threads: vec![Set::EMPTY; threads],
            marked: Set::EMPTY,
            rmb_reads: Set::EMPTY,
            strong: Relation::default(),
            preserved: Relation::default(),
            cumulative: Relation::default(),
            kinds: Kinds::default(),
            scans: Vec::new(),
            carried: Relation::default(),
        }
    }

    /// Takes in the events that the graph has gained.
    pub(super) fn extend(&mut self, graph: &Graph) {
        // A load may read a later store, so each event needs the kinds of all.
        let new = self.earlier.len()..graph.events().len();
        self.earlier.reserve(new.len());
        self.scans.reserve(new.len());
        self.relations()
            .for_each(|relation| relation.reserve(new.len()));
        new.clone().for_each(|id| self.classify(graph, id));
        new.for_each(|id| self.order(graph, id));
    }

    /// Forgets the events from number `len` on.
    pub(super) fn truncate(&mut self, len: usize) {
        let Kinds {
            memory,
            wmb_writes,
            rmb_exempt,
        } = &mut self.kinds;
        let sets = [
            memory,
            wmb_writes,
            rmb_exempt,
            &mut self.marked,
            &mut self.rmb_reads,
        ];
        let kept = Set::below(len);
        for set in sets.into_iter().chain(&mut self.threads) {
            *set = *set & kept;
        }
        self.relations().for_each(|relation| relation.truncate(len));
        self.earlier.truncate(len);
        self.scans.truncate(len);
    }

    fn relations(&mut self) -> impl Iterator<Item = &mut Relation<W>> {
        [
            &mut self.strong,
            &mut self.preserved,
            &mut self.cumulative,
            &mut self.carried,
        ]
        .into_iter()
    }

    fn classify(&mut self, graph: &Graph, id: usize) {
        let (event, kinds) = (&graph.events()[id], &mut self.kinds);
        let is_hidden = event.role == Role::Hidden;
        if !event.is_plain() {
            self.marked.insert(id);
        }
        if !matches!(event.kind, Kind::Fence(_)) {
            kinds.memory.insert(id);
        }
        if is_hidden || event.is_read() && event.order == Order::NoReturn {
            kinds.rmb_exempt.insert(id);
        } else if event.is_read() {
            self.rmb_reads.insert(id);
        } else if event.is_write() {
            kinds.wmb_writes.insert(id);
        }
        let previous = self.threads[event.thread].last();
        let all = previous.map(|id| through(graph, self.earlier[id].all, id));
        self.threads[event.thread].insert(id);
        self.earlier.push(Earlier {
            all: all.unwrap_or_default(),
            ..Earlier::default()
        });
    }

    /// Orders the event `id` after its dependencies, and after what barriers put before it.
    fn order(&mut self, graph: &Graph, id: usize) {
        let (event, all) = (&graph.events()[id], self.earlier[id].all.events);
        match all.last() {
            Some(previous) => self.scans.extend_from_within(previous..=previous),
            None => self.scans.push(Scan::default()),
        }
        let (deps, scan) = (graph.deps(event), &mut self.scans[id]);
        let counts = !self.skipped.contains(id);
        let carriers = scan.carriers;
        let loads = |list: &[EventId]| {
            let direct: Set<W> = list.iter().map(|&load| load as usize).collect();
            direct | self.carried.before(direct & carriers)
        };
        self.earlier[id].address = loads(deps.address);
        let (mut dependent, mut carried) = (self.earlier[id].address, Set::EMPTY);
        match event.kind {
            Kind::Write => {
                self.earlier[id].data = loads(deps.data);
                dependent |= self.earlier[id].data | loads(deps.control);
                let accesses = graph.locations()[event.location].accesses.iter();
                let same_location: Set<W> = accesses.map(|&other| other as usize).collect();
                dependent |= (same_location & all) - self.skipped;
            }
            Kind::Read(_) => {
                if let Some(write) = event.source().filter(|&write| all.contains(write)) {
                    let (store, earlier) = (&graph.events()[write], &self.earlier[write]);
                    dependent |= (earlier.address | earlier.data).when(!store.is_plain());
                    if !store.is_srcu_unlock() && !earlier.data.is_empty() {
                        carried = earlier.data;
                        scan.carriers.insert(id);
                    }
                }
            }
            Kind::Fence(fence) => {
                dependent = Set::EMPTY;
                if counts {
                    scan.fence(fence, &self.earlier[id], loads(deps.control), &self.kinds);
                }
            }
        }
        self.carried.push(carried);
        self.place(graph, id, counts);
        self.preserved[id] = (self.preserved[id] | dependent) & self.threads[event.thread];
    }

    /// Orders the event `id` after what the barriers so far put before it, and notes its own.
    fn place(&mut self, graph: &Graph, id: usize, counts: bool) {
        let (event, all): (&Event, _) = (&graph.events()[id], self.earlier[id].all);
        let (scan, kinds) = (&mut self.scans[id], &self.kinds);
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
        if event.is_release() {
            released.events |= all.events & kinds.memory;
            released.observed |= all.observed;
        }
        let wmb = (scan.behind_wmb - self.skipped).when(kinds.wmb_writes.contains(id));
        let rmb = (scan.behind_rmb & self.rmb_reads).when(self.rmb_reads.contains(id));
        let at = &mut self.earlier[id];
        at.two_way = released.events | scan.acquires.when(kinds.memory.contains(id));
        at.fenced = at.two_way | wmb | rmb;
        at.behind_rmb = scan.behind_rmb;
        self.strong.push(strong.events);
        let addresses = (scan.addresses_behind_wmb).when(kinds.wmb_writes.contains(id));
        (self.preserved).push(at.fenced | scan.handed_over.events | addresses);
        let seen_first = released.events | released.observed | wmb | scan.handed_over.events;
        (self.cumulative).push((seen_first & self.marked).when(!event.is_plain()));

        if event.is_plain() {
            scan.plain_addresses |= at.address.when(event.is_write());
            return;
        }
        if event.is_acquire() && counts {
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
        } else if event.role == Role::Hidden && event.is_paired && event.order == Order::Acquire {
            // A CPU or a work item passes from thread to thread under the scheduler's locks.
            let is_unlock = |write: &Event| !write.is_update && write.thread != event.thread;
            if let Some(unlock) = event
                .source()
                .filter(|&write| is_unlock(&graph.events()[write]))
            {
                scan.handed_over.add(self.earlier[unlock].all);
            }
        } else if event.is_srcu_unlock() {
            scan.through_srcu_unlock = upto();
        }
    }
}

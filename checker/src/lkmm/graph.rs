//! An execution: its events, what each load reads, and the order of each location's stores.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_128;

use super::event::{Deps, Event, EventId, Kind, Order, Source};

#[derive(Clone, Default)]
pub(crate) struct Location {
    pub(crate) address: u64,
    pub(crate) initial: u64,
    /// In coherence order. A *position* is an index here plus one, and the initial value's is 0.
    pub(crate) writes: Vec<EventId>,
    /// The reads and the writes, as they were added.
    pub(crate) accesses: Vec<EventId>,
}

impl Location {
    pub(super) fn source_at(&self, position: usize) -> Source {
        match position.checked_sub(1) {
            Some(index) => Source::Write(self.writes[index]),
            None => Source::Initial,
        }
    }

    fn position_of(&self, write: EventId) -> usize {
        let index = self.writes.iter().rposition(|&other| other == write);
        index.expect("a write has a place") + 1
    }
}

/// Each thread's events are in program order.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub(super) threads: usize,
    events: Vec<Event>,
    /// The first `locations_used` are this execution's. The rest keep their memory for the next.
    pub(super) locations: Vec<Location>,
    locations_used: usize,
    by_address: FxHashMap<u64, usize>,
    deps: Vec<EventId>,
}

impl Graph {
    pub(super) fn clear(&mut self) {
        self.events.clear();
        self.by_address.clear();
        self.deps.clear();
        self.locations_used = 0;
    }

    /// A copy in which these accesses are plain.
    pub(super) fn with_plain(&self, accesses: &[usize]) -> Self {
        let mut copy = self.clone();
        for &access in accesses {
            copy.events[access].order = Order::Plain;
        }
        copy
    }

    pub(crate) fn events(&self) -> &[Event] {
        &self.events
    }

    pub(crate) fn locations(&self) -> &[Location] {
        &self.locations[..self.locations_used]
    }

    /// `None` if nothing has touched the address.
    pub(crate) fn location(&self, address: u64) -> Option<&Location> {
        Some(&self.locations[*self.by_address.get(&address)?])
    }

    pub(crate) fn deps(&self, event: &Event) -> Deps<'_> {
        let list = |which: usize| {
            let range = &event.deps[which];
            &self.deps[range.start as usize..range.end as usize]
        };
        Deps {
            address: list(0),
            data: list(1),
            control: list(2),
        }
    }

    pub(crate) fn value_at(&self, location: &Location, position: usize) -> u64 {
        match location.source_at(position) {
            Source::Write(write) => self.events[write as usize].value,
            _ => location.initial,
        }
    }

    /// The value of the last store in coherence order.
    pub(crate) fn final_value(&self, location: &Location) -> u64 {
        self.value_at(location, location.writes.len())
    }

    /// The position of a write, or of what a read reads. `None` for a fence or a promise.
    pub(crate) fn position(&self, event: usize) -> Option<usize> {
        let location = || &self.locations[self.events[event].location];
        match self.events[event].kind {
            Kind::Write => Some(location().position_of(event as EventId)),
            Kind::Read(Source::Write(write)) => Some(location().position_of(write)),
            Kind::Read(Source::Initial) => Some(0),
            Kind::Read(Source::Promised) | Kind::Fence(_) => None,
        }
    }

    /// The write of another thread that this event reads.
    pub(super) fn external_source(&self, event: &Event) -> Option<usize> {
        event
            .source()
            .filter(|&write| self.events[write].thread != event.thread)
    }

    /// For the write of an update, the write that the update read.
    pub(super) fn updated(&self, event: usize) -> Option<usize> {
        let write = &self.events[event];
        (write.is_write() && write.is_paired).then(|| self.events[event - 1].source())?
    }

    /// The writes that come after the access `id` in coherence order.
    pub(super) fn newer_than(&self, id: usize) -> &[EventId] {
        match self.position(id) {
            Some(position) => &self.locations[self.events[id].location].writes[position..],
            None => &[],
        }
    }

    /// The accesses that come before the write `id` in coherence order, given which writes come
    /// after it. Nothing reads that write yet.
    pub(super) fn older_than(
        &self,
        id: usize,
        is_newer: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = usize> {
        let accesses = self.locations[self.events[id].location].accesses.iter();
        accesses
            .map(|&other| other as usize)
            .filter(move |&other| match self.events[other].kind {
                Kind::Read(Source::Write(write)) => !is_newer(write as usize),
                Kind::Read(source) => source == Source::Initial,
                _ => other != id && !is_newer(other),
            })
    }

    /// The latest position that `thread` has read or written here. It may not go back from that.
    pub(super) fn reached(&self, thread: usize, location: usize) -> usize {
        let accesses = self.locations[location].accesses.iter().rev();
        accesses
            .filter(|&&event| self.events[event as usize].thread == thread)
            .find_map(|&event| self.position(event as usize))
            .unwrap_or(0)
    }

    /// The value of `thread`'s last access here, if that is a load whose promise is not yet kept.
    pub(super) fn last_promise(&self, thread: usize, location: usize) -> Option<u64> {
        let accesses = self.locations[location].accesses.iter().rev();
        let mut events = accesses.map(|&event| &self.events[event as usize]);
        let last = events.find(|event| event.thread == thread)?;
        last.reads(Source::Promised).then_some(last.value)
    }

    /// Whether an update has read the store at `position`, so that nothing can come between them.
    pub(super) fn is_taken(&self, location: usize, position: usize) -> bool {
        let next = self.locations[location].writes.get(position);
        next.is_some_and(|&write| {
            self.events[write as usize].is_paired
                && self.events[write as usize - 1].kind != Kind::Read(Source::Promised)
        })
    }

    /// Whether each thread sees this location's stores in order, and each update is indivisible.
    pub(super) fn is_coherent(&self, location: usize) -> bool {
        // A read lies between the store that it reads and the next.
        let mut reached = vec![0; self.threads];
        self.locations[location].accesses.iter().all(|&id| {
            let (id, event) = (id as usize, &self.events[id as usize]);
            let Some(position) = self.position(id) else {
                return true;
            };
            let place = 2 * position + usize::from(event.is_read());
            let is_split =
                event.is_read() && event.is_paired && self.position(id + 1) != Some(position + 1);
            std::mem::replace(&mut reached[event.thread], place) <= place && !is_split
        })
    }

    /// The same for two graphs that differ only in the order in which their events were added.
    pub(super) fn fingerprint(&self) -> u128 {
        let mut counts = vec![0u64; self.threads];
        let mut sum = 0u128;
        for (id, event) in self.events.iter().enumerate() {
            counts[event.thread] += 1;
            let position = self.position(id).unwrap_or(0);
            let (thread, place) = (event.thread as u64, counts[event.thread]);
            let fields = [thread, place, position as u64, event.value];
            sum = sum.wrapping_add(xxh3_128(fields.map(u64::to_le_bytes).as_flattened()));
        }
        sum
    }

    pub(super) fn locate(&mut self, address: u64, initial: u64) -> usize {
        *self.by_address.entry(address).or_insert_with(|| {
            if self.locations_used == self.locations.len() {
                self.locations.push(Location::default());
            }
            let location = &mut self.locations[self.locations_used];
            (location.address, location.initial) = (address, initial);
            location.writes.clear();
            location.accesses.clear();
            self.locations_used += 1;
            self.locations_used - 1
        })
    }

    /// Keeps the lists, for an event that is about to be made.
    pub(super) fn keep(&mut self, deps: Deps<'_>) -> [std::ops::Range<u32>; 3] {
        [deps.address, deps.data, deps.control].map(|list| {
            let start = self.deps.len() as u32;
            self.deps.extend_from_slice(list);
            start..self.deps.len() as u32
        })
    }

    /// Adds an event. A write goes just after the store at `position`.
    pub(super) fn push(&mut self, event: Event, position: usize) -> EventId {
        let id = self.events.len() as EventId;
        if !matches!(event.kind, Kind::Fence(_)) {
            let location = &mut self.locations[event.location];
            location.accesses.push(id);
            if event.is_write() {
                location.writes.insert(position, id);
            }
        }
        self.events.push(event);
        id
    }

    /// Takes back the events from number `len` on.
    pub(super) fn truncate(&mut self, len: usize) {
        for event in self.events.drain(len..) {
            if !matches!(event.kind, Kind::Fence(_)) {
                let location = &mut self.locations[event.location];
                location.accesses.pop();
                if event.is_write() {
                    location.writes.retain(|&write| (write as usize) < len);
                }
            }
        }
    }

    pub(super) fn set_value(&mut self, write: EventId, value: u64) {
        self.events[write as usize].value = value;
    }

    pub(super) fn set_source(&mut self, read: EventId, source: Source) {
        self.events[read as usize].kind = Kind::Read(source);
    }
}

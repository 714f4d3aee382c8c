//! The stores to each location, and what each thread has seen of them.

use super::clock::{Clock, Epoch};
use crate::data::Order;

pub(super) struct Store {
    /// Its event's number plus one, or 0 for the initial value.
    pub(super) id: usize,
    pub(super) value: u64,
    /// What a load that acquires it comes after.
    pub(super) released: Clock,
    /// All that leads to it, by program order and by reads of any ordering.
    pub(super) causes: Clock,
    /// An update has read it, and so comes next.
    pub(super) is_taken: bool,
}

#[derive(Default)]
pub(super) struct Location {
    /// In modification order. There are none until the first atomic access.
    pub(super) stores: Vec<Store>,
    /// The numbers of its events.
    pub(super) events: Vec<usize>,
}

/// An atomic access or a fence.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub(super) epoch: Epoch,
    pub(super) is_seq_cst: bool,
    /// An access's location, and the store that it writes, or else reads.
    pub(super) target: Option<(usize, usize)>,
    pub(super) is_write: bool,
    /// All that happens before it.
    pub(super) clock: Clock,
    /// Its thread's last event before it.
    pub(super) previous: Option<usize>,
}

#[derive(Clone, Default)]
pub(super) struct View {
    pub(super) clock: Clock,
    pub(super) causes: Clock,
    /// The clock at its last release fence.
    fenced: Clock,
    /// What its own loads give an acquire fence.
    acquirable: Clock,
    last: Option<usize>,
}

/// One way to make an access.
#[derive(Clone, Copy)]
pub(super) struct Way {
    pub(super) thread: usize,
    pub(super) location: usize,
    /// Of the store that it reads, or comes right after.
    pub(super) position: usize,
    pub(super) reads: bool,
    pub(super) writes: Option<u64>,
    pub(super) order: Order,
}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) events: Vec<Event>,
    /// Those from `used` on are empty, and kept for their buffers.
    pub(super) locations: Vec<Location>,
    pub(super) used: usize,
    pub(super) views: Vec<View>,
    pub(super) seq_cst: usize,
}

impl Graph {
    pub(super) fn clear(&mut self, threads: usize) {
        for location in &mut self.locations[..self.used] {
            location.stores.clear();
            location.events.clear();
        }
        self.events.clear();
        self.views.clear();
        self.views.resize(threads, View::default());
        (self.used, self.seq_cst) = (0, 0);
    }

    pub(super) fn add_location(&mut self) -> usize {
        self.used += 1;
        if self.locations.len() < self.used {
            self.locations.push(Location::default());
        }
        self.used - 1
    }

    /// Real memory holds `value`. If no store did that, it hides all the stores so far.
    pub(super) fn refresh(&mut self, location: usize, value: u64) {
        let stores = &mut self.locations[location].stores;
        match stores.last() {
            None => stores.push(Store {
                id: 0,
                value,
                released: Clock::default(),
                causes: Clock::default(),
                is_taken: false,
            }),
            Some(last) if last.value == value => {}
            Some(_) => stores.iter_mut().for_each(|store| store.value = value),
        }
    }

    pub(super) fn position(&self, location: usize, store: usize) -> usize {
        let mut stores = self.locations[location].stores.iter();
        (stores.rposition(|other| other.id == store)).expect("a store stays in its location")
    }

    /// The position of the oldest store that coherence lets `thread` read.
    pub(super) fn oldest(&self, thread: usize, location: usize) -> usize {
        let Location { stores, events } = &self.locations[location];
        let (mut oldest, mut threads) = (0, 0u64);
        // A thread's accesses rise in modification order, so its last one that counts is enough.
        for event in events.iter().rev().map(|&event| &self.events[event]) {
            let bit = 1 << event.epoch.thread;
            if threads & bit == 0 && self.views[thread].clock.includes(event.epoch) {
                threads |= bit;
                let position = event
                    .target
                    .map(|(_, store)| self.position(location, store));
                oldest = position.unwrap_or(0).max(oldest);
                if oldest + 1 == stores.len() {
                    break;
                }
            }
        }
        oldest
    }

    /// Counts a step of `thread`.
    pub(super) fn tick(&mut self, thread: usize) -> Epoch {
        let view = &mut self.views[thread];
        view.clock.0[thread] += 1;
        let step = view.clock.0[thread];
        view.causes.0[thread] = step;
        Epoch { thread, step }
    }

    /// The event that an access would be. Its target is the store at its position.
    pub(super) fn event(&self, way: Way) -> Event {
        let (view, thread) = (&self.views[way.thread], way.thread);
        let store = &self.locations[way.location].stores[way.position];
        let mut clock = view.clock;
        if way.reads && way.order.acquires() {
            clock.join(&store.released);
        }
        clock.0[thread] += 1;
        let step = clock.0[thread];
        Event {
            epoch: Epoch { thread, step },
            is_seq_cst: way.order == Order::Full,
            target: Some((way.location, store.id)),
            is_write: way.writes.is_some(),
            clock,
            previous: view.last,
        }
    }

    pub(super) fn access(&mut self, way: Way) -> Epoch {
        let (mut event, number) = (self.event(way), self.events.len());
        let (view, location) = (
            &mut self.views[way.thread],
            &mut self.locations[way.location],
        );
        let source = &mut location.stores[way.position];
        view.clock = event.clock;
        view.causes.0[way.thread] = event.epoch.step;
        if way.reads {
            view.acquirable.join(&source.released);
            view.causes.join(&source.causes);
        }
        if let Some(value) = way.writes {
            let mut released = match way.order.releases() {
                true => view.clock,
                false => view.fenced,
            };
            if way.reads {
                released.join(&source.released);
                source.is_taken = true;
            }
            let store = Store {
                id: number + 1,
                value,
                released,
                causes: view.causes,
                is_taken: false,
            };
            location.stores.insert(way.position + 1, store);
            event.target = Some((way.location, number + 1));
        }
        location.events.push(number);
        self.push(event);
        event.epoch
    }

    pub(super) fn fence(&mut self, thread: usize, order: Order) {
        let (epoch, view) = (self.tick(thread), &mut self.views[thread]);
        if order.acquires() {
            view.clock.join(&view.acquirable);
        }
        if order.releases() {
            view.fenced = view.clock;
        }
        let event = Event {
            epoch,
            is_seq_cst: order == Order::Full,
            target: None,
            is_write: false,
            clock: view.clock,
            previous: view.last,
        };
        self.push(event);
    }

    /// All that `parent` has done happens before `child` begins.
    pub(super) fn start(&mut self, parent: usize, child: usize) {
        let View { clock, causes, .. } = self.views[parent];
        (self.views[child].clock, self.views[child].causes) = (clock, causes);
    }

    fn push(&mut self, event: Event) {
        self.views[event.epoch.thread].last = Some(self.events.len());
        self.seq_cst += usize::from(event.is_seq_cst);
        self.events.push(event);
    }
}

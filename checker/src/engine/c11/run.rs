//! What the engine knows of the current execution, and how it adds accesses to it.

use std::cell::RefCell;
use std::mem;

use rustc_hash::FxHashMap;

use super::clock::Epoch;
use super::graph::{Graph, Way};
use super::races::{self, Deed, Touch, Touches};
use super::sample::Sample;
use super::seq_cst;
use super::trail::Trail;
use super::unseen::Copies;
use crate::data::{Access, Effect, FailureKind, Op, Role, Site};
use crate::state::{Execution, with};

pub(super) type Fault = (FailureKind, String);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Mode {
    #[default]
    Exploring,
    /// A thread spins alone on the oldest values that it may, to learn whether it gives up.
    Probing,
    Draining,
}

/// What the search knows of a location.
#[derive(Default)]
struct Uses {
    touches: Touches,
    /// Each load that could have waited, with the number of its choice.
    loads: Vec<(Epoch, usize)>,
}

#[derive(Default)]
pub(super) struct Run {
    pub(super) trail: Trail,
    pub(super) graph: Graph,
    pub(super) mode: Mode,
    /// By address.
    locations: FxHashMap<usize, usize>,
    uses: Vec<Uses>,
    /// For each thread whose load waits: its location, and how many events it has declined.
    waiting: Vec<Option<(usize, usize)>>,
    /// Whether the last access read other than the newest store.
    pub(super) was_stale: bool,
    pub(super) copies: Copies,
    /// How many of the arena's blocks have been offered to the watch, and how many of its raw boxes.
    pub(super) watched: (usize, usize),
    pub(super) sample: Option<Sample>,
    positions: Vec<usize>,
}

thread_local! {
    static RUN: RefCell<Run> = RefCell::default();
}

#[inline]
pub(super) fn on<R>(act: impl FnOnce(&mut Run, &mut Execution) -> R) -> R {
    RUN.with_borrow_mut(|run| with(|x| act(run, x)))
}

pub(super) fn nondeterminism() -> Fault {
    let message = "the model took another path with the same values: its threads must be \
                   deterministic, and share only memory that the checker sees";
    (FailureKind::Build, message.into())
}

impl Run {
    /// The set-up has run.
    pub(super) fn begin(&mut self, x: &Execution) {
        self.graph.clear(x.main());
        self.locations.clear();
        self.waiting.clear();
        self.waiting.resize(x.main(), None);
        self.mode = Mode::Exploring;
        self.copies.clear();
        self.watched = (0, 0);
    }

    /// False if the execution drains. It does once the survey has grown, as it has lost events.
    #[inline]
    pub(super) fn goes_on(&mut self, x: &mut Execution) -> bool {
        if x.survey.grew && self.mode != Mode::Draining {
            self.mode = match x.thread().is_probing() {
                true => Mode::Probing,
                false => Mode::Draining,
            };
        }
        self.mode != Mode::Draining
    }

    /// A thread that has stalled stays so: another execution has its load wait for the change.
    pub(super) fn next_thread(&self, x: &Execution) -> Option<usize> {
        let has_news = |(location, since): (usize, usize)| {
            let stores = &self.graph.locations[location].stores;
            stores.iter().any(|store| store.id > since)
        };
        (self.mode == Mode::Exploring && !x.survey.grew).then_some(())?;
        (0..x.main()).find(|&thread| {
            let state = &x.threads[thread];
            !state.finished && state.stall.is_none() && self.waiting[thread].is_none_or(has_news)
        })
    }

    fn locate(&mut self, address: usize) -> usize {
        *self.locations.entry(address).or_insert_with(|| {
            let location = self.graph.add_location();
            if self.uses.len() == location {
                self.uses.push(Uses::default());
            }
            self.uses[location].touches.0.clear();
            self.uses[location].loads.clear();
            location
        })
    }

    fn touch(
        &mut self,
        x: &mut Execution,
        (address, location): (usize, usize),
        (deed, epoch, site): (Deed, Epoch, Site),
    ) -> Result<(), Fault> {
        let new = Touch {
            deed,
            epoch,
            handler: x.thread().activity.handler,
            site,
        };
        match (self.uses[location].touches).add(new, &self.graph.views[epoch.thread].clock) {
            Some(old) if !x.survey.grew => Err(races::judge(x, address, old, new)),
            _ => Ok(()),
        }
    }

    pub(super) fn plain(
        &mut self,
        x: &mut Execution,
        address: usize,
        deed: Deed,
        site: Site,
    ) -> Result<(), Fault> {
        let (location, epoch) = (self.locate(address), self.graph.tick(x.current));
        self.touch(x, (address, location), (deed, epoch, site))
    }

    /// An atomic access may race with what a thread does by itself.
    pub(super) fn show_sample(
        &mut self,
        x: &mut Execution,
        access: &Access,
        deed: Deed,
        epoch: Epoch,
    ) {
        if let Some(sample) = &mut self.sample {
            let touch = Touch {
                deed,
                epoch,
                handler: None,
                site: access.site,
            };
            sample.seen(
                x,
                access.place,
                touch,
                &self.graph.views[epoch.thread].clock,
            );
        }
    }

    fn way(&self, thread: usize, location: usize, position: usize, access: &Access) -> Way {
        let found = self.graph.locations[location].stores[position].value;
        let writes = access.op.result(access.place, found);
        Way {
            thread,
            location,
            position,
            reads: !matches!(access.op, Op::Store(_)),
            writes,
            order: match (access.op, writes) {
                (Op::Cas { .. }, None) => access.on_failure,
                _ => access.order,
            },
        }
    }

    /// Lists the positions that an access may take, the newest first. It may read no store of the
    /// events that it has `declined`.
    fn list(&mut self, thread: usize, location: usize, access: &Access, declined: Option<usize>) {
        let newest = self.graph.locations[location].stores.len() - 1;
        self.positions.clear();
        for position in (self.graph.oldest(thread, location)..=newest).rev() {
            let way = self.way(thread, location, position, access);
            let store = &self.graph.locations[location].stores[position];
            if declined.is_some_and(|declined| store.id <= declined) {
                continue;
            }
            if way.writes.is_some() {
                let causes = &self.graph.views[thread].causes;
                for &(load, choice) in &self.uses[location].loads {
                    if !(causes.includes(load) || way.reads && store.causes.includes(load)) {
                        self.trail.offer_wait(choice);
                    }
                }
            }
            let fits = match way.writes {
                Some(_) => !store.is_taken,
                None => !access.awaits,
            };
            // Nothing comes after the newest, so it closes no cycle.
            let is_ordered = || {
                position == newest || self.graph.seq_cst == 0 || seq_cst::allows(&self.graph, way)
            };
            if fits && is_ordered() {
                self.positions.push(position);
            }
        }
    }

    /// Makes a contended access. `None` if the thread must stop, and ask again.
    pub(super) fn access(
        &mut self,
        x: &mut Execution,
        access: &Access,
    ) -> Result<Option<Effect>, Fault> {
        let (thread, place) = (x.current, access.place);
        let location = self.locate(place.address());
        self.graph.refresh(location, place.read());
        let newest = self.graph.locations[location].stores.len() - 1;
        let declined = mem::take(&mut self.waiting[thread]).map(|(_, declined)| declined);
        // Only the holder unlocks, and it reads its own lock.
        let is_unlock = access.role == Role::Lock && !matches!(access.op, Op::Cas { .. });
        let can_wait = !matches!(access.op, Op::Store(_)) && !is_unlock;

        let position = if self.mode == Mode::Probing {
            self.list(thread, location, access, None);
            self.positions.last().copied().unwrap_or(newest)
        } else {
            if !self.trail.repeats() {
                self.list(thread, location, access, declined);
                // With any other store than the newest, what follows may hide the one to wait for.
                let may_wait = can_wait && self.positions.first() != Some(&newest);
                (self.trail).branch((thread, newest), &self.positions, may_wait);
            }
            let taken = self.trail.take((thread, newest));
            let Some(position) = taken.map_err(|()| nondeterminism())? else {
                self.waiting[thread] = Some((location, self.graph.events.len()));
                return Ok(None);
            };
            position
        };

        let way = self.way(thread, location, position, access);
        let stores = &self.graph.locations[location].stores;
        if way.writes.is_some() && stores[position].is_taken {
            return Err(nondeterminism());
        }
        let read = stores[position].value;
        let epoch = self.graph.access(way);
        if can_wait && self.mode == Mode::Exploring {
            self.uses[location].loads.push((epoch, self.trail.next - 1));
        }
        if let Some(value) = way.writes.filter(|_| position == newest) {
            place.write(value);
        }
        self.was_stale = way.reads && position < newest;
        let deed = way.writes.map_or(Deed::Load, |_| Deed::Store);
        self.touch(x, (place.address(), location), (deed, epoch, access.site))?;
        self.show_sample(x, access, deed, epoch);
        Ok(Some(Effect {
            read,
            wrote: way.writes,
            stale: self.was_stale,
            event: None,
        }))
    }
}

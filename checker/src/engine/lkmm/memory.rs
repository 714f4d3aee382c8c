//! Marked and plain accesses, as events.

use super::private::Need;
use super::run::{Cause, Known, Repeatable, Run, insist, on, only_learns};
use crate::data::{Access, Effect, FailureKind, Op, Order, Piece, Place, Role, Site, Transfer};
use crate::lkmm::{self, Done, EventId};
use crate::state::flow::Deps;
use crate::state::{Execution, fail, with};

/// A key is an address, plus this for each time that the memory was written with no event.
const GENERATION: u64 = 1 << 48;

pub(super) fn address_of(key: u64) -> usize {
    (key % GENERATION) as usize
}

impl Run {
    /// The graph's address for memory that really holds `real`.
    #[inline]
    fn locate(&mut self, address: usize, size: usize, is_in_graph: bool, real: u64) -> u64 {
        let known = self.known.entry(address).or_insert(Known {
            size,
            key: address as u64,
            is_in_graph,
        });
        let graph = self.explorer.graph();
        let is_outdated = |location| graph.final_value(location) != real;
        if !is_in_graph && graph.location(known.key).is_some_and(is_outdated) {
            known.key += GENERATION;
        }
        known.key
    }

    /// What `thread` last read or wrote here; or else the latest value.
    pub(super) fn view(&self, x: &Execution, thread: usize, place: Place) -> u64 {
        let graph = self.explorer.graph();
        let in_graph = || {
            let known = self.known.get(&place.address())?;
            let is_shared = known.is_in_graph || !x.tracks(place.address());
            let location = graph.location(known.key).filter(|_| is_shared)?;
            let events = (location.accesses.iter()).map(|&id| &graph.events()[id as usize]);
            let own = events.rev().find(|event| event.thread == thread);
            Some(own.map_or_else(|| graph.final_value(location), |event| event.value))
        };
        let probed = self.threads[thread].probed.get(&place.address()).copied();
        probed.or_else(in_graph).unwrap_or_else(|| place.read())
    }

    /// The value of the last store so far, in coherence order.
    pub(super) fn latest(&self, place: Place) -> u64 {
        let graph = self.explorer.graph();
        let known = self.known.get(&place.address());
        let location = known
            .filter(|known| known.is_in_graph)
            .and_then(|known| graph.location(known.key));
        location.map_or_else(|| place.read(), |location| graph.final_value(location))
    }

    /// Gives real memory the last value of each location.
    pub(super) fn write_back(&self) {
        let graph = self.explorer.graph();
        for (&address, known) in self.known.iter().filter(|(_, known)| known.is_in_graph) {
            if let Some(location) = graph.location(known.key) {
                // SAFETY: only tracked memory is in the graph, and that outlives the execution.
                unsafe { Place::new(address, known.size) }.write(graph.final_value(location));
            }
        }
    }

    /// The free that this access comes after, in coherence order.
    pub(super) fn free_before(&self, event: usize) -> Option<usize> {
        let graph = self.explorer.graph();
        let mut frees = self.frees.iter().map(|&free| free as usize);
        frees.find(|&free| {
            free != event
                && graph.events()[free].location == graph.events()[event].location
                && graph.position(free) <= graph.position(event)
        })
    }
}

/// LKMM has no notion of atomics that overlap in part.
#[cold]
fn refuse_overlap(place: Place, site: Site) -> ! {
    let name = with(|x| x.describe(place.address()));
    let message = format!(
        "atomic accesses of different sizes overlap at {name}, at {site}; the checker does not support that"
    );
    fail(FailureKind::Build, message)
}

fn is_whole(run: &Run, x: &Execution, place: Place) -> bool {
    let (address, size) = (place.address(), place.size());
    match run.known.get(&address) {
        Some(known) => known.size == size || !x.tracks(address),
        None => {
            (x.survey.pieces(address, size)).all(|at| (at.location, at.size) == (address, size))
        }
    }
}

fn check_live(done: Done) {
    let late = on(|run, x| {
        run.free_before(done.event as usize)?;
        Some(run.describe_late_use(x, done.event as usize))
    });
    if let Some(message) = late {
        on(|run, x| run.record_late_use(x, done.event as usize));
        fail(FailureKind::BadAccess, message);
    }
}

/// Makes a marked access. One that `waits` does so until it can succeed.
pub(super) fn marked(access: &Access, waits: bool) -> Effect {
    let &Access { place, op, .. } = access;
    let effect = |read, event| Effect {
        read,
        wrote: op.result(place, read),
        stale: false,
        event,
    };
    let (learns, is_in_graph) = with(|x| {
        let is_in_graph = access.contended && x.tracks(place.address());
        (only_learns(x), is_in_graph)
    });
    if learns {
        let effect = on(|run, x| {
            let effect = effect(run.view(x, x.current, place), None);
            let stored = effect.wrote.map(|value| (place.address(), value));
            run.threads[x.current].probed.extend(stored);
            effect
        });
        if !waits || effect.wrote.is_some() {
            return effect;
        }
    }
    if access.role == Role::Hidden && !access.contended {
        let effect = place.apply(op);
        if !waits || effect.wrote.is_some() {
            return effect;
        }
    }
    let writes = || op.result(place, place.read()).is_some();
    let cause = match access.role {
        Role::Hidden => Cause::Implied,
        _ if access.contended || waits && !writes() => Cause::Marked,
        _ => match on(|run, x| {
            (run.threads[x.current].private).need(access, x.thread().deps, writes())
        }) {
            Need::Nothing => return place.apply(op),
            Need::Event => Cause::Private,
            Need::LabelledEvent => Cause::Marked,
        },
    };
    if is_in_graph && !on(|run, x| x.survey.grew || is_whole(run, x, place)) {
        refuse_overlap(place, access.site);
    }

    let update = |value| op.result(place, value);
    let (done, before) = insist(|run, x| {
        // Only an unlock is asked what it overwrote.
        let is_unlock = access.role == Role::Lock && matches!(op, Op::Store(_));
        let before = if is_unlock {
            run.view(x, x.current, place)
        } else {
            0
        };
        let initial = place.read();
        let key = run.locate(place.address(), place.size(), is_in_graph, initial);
        let request = match op {
            Op::Load => lkmm::Op::Load,
            Op::Store(value) => lkmm::Op::Store(place.truncate(value)),
            _ if waits => lkmm::Op::Await(&update),
            _ => lkmm::Op::Update(&update),
        };
        let request = lkmm::Access {
            initial,
            role: match access.role {
                Role::Data => lkmm::Role::Data,
                Role::Lock => lkmm::Role::Lock,
                Role::Hidden => lkmm::Role::Hidden,
            },
            may_fail: matches!(op, Op::Cas { .. }) && !waits,
            ..lkmm::Access::new(key, request, order_of(access))
        };
        let deps = match access.role {
            Role::Hidden => Deps::default(),
            _ => x.thread().deps,
        };
        run.threads[x.current].awaits = waits.then_some(*access);
        let done = run.access(x, request, deps, (cause, access.site))?;
        run.threads[x.current].awaits = None;
        if !is_in_graph && access.may_write() {
            let graph = run.explorer.graph();
            place.write(graph.final_value(graph.location(key)?));
        }
        Some((done, before))
    });
    if is_in_graph {
        check_live(done);
    }
    match op {
        Op::Store(_) => effect(before, None),
        _ => effect(done.value, (cause != Cause::Private).then_some(done.event)),
    }
}

fn order_of(access: &Access) -> lkmm::Order {
    match (access.order, access.op) {
        (Order::Relaxed | Order::Dependent | Order::Light, _) => lkmm::Order::Relaxed,
        (Order::NoReturn, _) => lkmm::Order::NoReturn,
        (Order::Acquire, _) => lkmm::Order::Acquire,
        (Order::Release, _) => lkmm::Order::Release,
        (Order::AcqRel, _) | (_, Op::Load | Op::Store(_)) => lkmm::Order::AcqRel,
        (Order::Full | Order::Heavy, _) => lkmm::Order::Full,
    }
}

/// Makes one contended piece of a plain access. Returns the event of a read.
pub(super) fn plain(piece: Piece, transfer: Transfer<'_>, site: Site) -> Option<EventId> {
    // SAFETY: the survey knows only tracked memory, which outlives the execution.
    let place = unsafe { Place::new(piece.location, piece.size) };
    let offset = piece.address - piece.location;
    let latest = || on(|run, x| run.view(x, x.current, place));
    let merge = |bytes: &[u8]| {
        let mut value = if piece.len == piece.size { 0 } else { latest() }.to_le_bytes();
        value[offset..][..piece.len].copy_from_slice(bytes);
        u64::from_le_bytes(value)
    };
    let (cause, stored) = match transfer {
        Transfer::Read(_) => (Cause::Plain, None),
        Transfer::Write(bytes) => (Cause::Plain, Some(merge(bytes))),
        Transfer::Allocate(bytes) => (Cause::Allocate, Some(merge(bytes))),
        Transfer::Free => (Cause::Free, Some(latest())),
        Transfer::AnnouncedRead | Transfer::AnnouncedWrite => fail(
            FailureKind::Misuse,
            format!("the Rust at {site} reaches memory by itself, which only loom can check"),
        ),
    };

    let (value, event) = if with(|x| only_learns(x)) {
        let written = stored.map(|value| (piece.location, value));
        on(|run, x| run.threads[x.current].probed.extend(written));
        (latest(), None)
    } else {
        let is_marked = with(|x| {
            cause == Cause::Plain && x.thread().activity.annotations.marks()
                || cause != Cause::Free && x.survey.promoted.contains(&site)
        });
        let done = match is_marked {
            true => add_plain(place, stored, lkmm::Order::Relaxed, (cause, site)),
            false => on(|run, x| repeat(run, x, place, stored, cause))
                .unwrap_or_else(|| add_plain(place, stored, lkmm::Order::Plain, (cause, site))),
        };
        (done.value, Some(done.event))
    };
    let Transfer::Read(bytes) = transfer else {
        return None;
    };
    bytes.copy_from_slice(&value.to_le_bytes()[offset..][..piece.len]);
    event
}

/// A run of plain accesses to one location races with just what its first read and write do.
fn repeat(
    run: &mut Run,
    x: &mut Execution,
    place: Place,
    stored: Option<u64>,
    cause: Cause,
) -> Option<Done> {
    let Repeatable { event, deps } = *run.threads[x.current].repeatable.get(&place.address())?;
    (cause == Cause::Plain && deps == x.thread().deps).then_some(())?;
    let earlier = &run.explorer.graph().events()[event as usize];
    let value = stored.unwrap_or(earlier.value);
    if stored.is_some() {
        (earlier.is_write() && run.explorer.overwrite(event, value)).then_some(())?;
    } else if earlier.is_write() {
        // Its label must name a read.
        return None;
    }
    Some(Done { event, value })
}

fn add_plain(place: Place, stored: Option<u64>, order: lkmm::Order, origin: (Cause, Site)) -> Done {
    let (done, is_racy) = insist(|run, x| {
        let (initial, deps) = (place.read(), x.thread().deps);
        let key = run.locate(place.address(), place.size(), true, initial);
        let op = stored.map_or(lkmm::Op::Load, lkmm::Op::Store);
        let request = lkmm::Access {
            initial,
            ..lkmm::Access::new(key, op, order)
        };
        let done = run.access(x, request, deps, origin)?;
        let (event, repeatable) = (done.event, &mut run.threads[x.current].repeatable);
        if order != lkmm::Order::Plain {
            repeatable.clear();
        } else if origin.0 == Cause::Plain {
            repeatable.insert(place.address(), Repeatable { event, deps });
        } else {
            repeatable.remove(&place.address());
        }
        run.frees.extend((origin.0 == Cause::Free).then_some(event));
        // A value that is pieced together from racing writes may be no value of its type.
        let is_stale = order == lkmm::Order::Plain && stored.is_none() && done.value != initial;
        Some((done, is_stale.then(|| run.first_race(x)).flatten()))
    });
    if let Some(message) = is_racy {
        fail(FailureKind::Race, message);
    }
    check_live(done);
    done
}

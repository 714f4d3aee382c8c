//! Stores that land late.
//!
//! Loom orders the writes to a location as they ran, and a read-modify-write reads the last. So it
//! never shows a relaxed store being overtaken by its thread's later write to somewhere else, unless
//! a mere load can tell. Here each store that could be overtaken gets a pass of its own, in which it
//! is held back until its thread next releases, waits, ends, or touches the same location.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::mem;

use super::steps::MAX_THREADS;
use crate::data::{Access, Action, Op, Order, Place, Role, Site, Step};
use crate::kernel::access;
use crate::state::with;

/// Names the stores of one line of source, the same way in every run.
pub(crate) type Key = u32;

#[derive(Default)]
struct Stores {
    held: Vec<(Place, u64, Site)>,
    /// Those made since the last release that are not held, but could have been.
    open: Vec<(Key, usize)>,
}

/// What the passes over a model share.
#[derive(Default)]
pub(crate) struct Delays {
    /// The stores that are held back in this pass.
    pub(crate) delayed: Option<Key>,
    /// The stores that a later write of their thread could overtake.
    pub(crate) overtaken: BTreeSet<Key>,
}

thread_local! {
    static DELAYS: RefCell<Delays> = RefCell::default();
    static STORES: RefCell<[Stores; MAX_THREADS]> = RefCell::default();
}

/// Uses `delays` while `explore` runs.
pub(super) fn during<R>(delays: &mut Delays, explore: impl FnOnce() -> R) -> R {
    DELAYS.set(mem::take(delays));
    let result = explore();
    *delays = DELAYS.take();
    result
}

/// An execution begins.
pub(super) fn reset() {
    STORES.take();
}

fn stores<R>(act: impl FnOnce(&mut Stores) -> R) -> R {
    let me = with(|x| x.current);
    STORES.with_borrow_mut(|all| act(&mut all[me]))
}

fn key(site: Site) -> Option<Key> {
    let Site::Line(file, line) = site else {
        return None;
    };
    let name = file.rsplit('/').next().unwrap_or(file);
    Some(xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), u64::from(line) << 12) as Key)
}

/// Sees a relaxed store before it is made. True if it is held back.
pub(super) fn holds(place: Place, value: u64, site: Site) -> bool {
    let delayed = DELAYS.with_borrow(|delays| delays.delayed);
    let held =
        delayed.is_some() && key(site) == delayed && with(|x| x.sharing(place, true).contended);
    if held {
        stores(|stores| stores.held.push((place, value, site)));
        with(|x| x.record(Step::new(Action::Note("store is held"), site)));
    }
    held
}

/// Sees any access before it is made.
pub(super) fn before(access: &Access, contended: bool) {
    if access.order.releases() {
        return release();
    }
    let address = access.place.address();
    touch(address, access.place.size());
    if contended && access.may_write() {
        let key = key(access.site);
        stores(|Stores { open, .. }| {
            let others = open
                .iter()
                .map(|&(earlier, _)| earlier)
                .filter(|&earlier| Some(earlier) != key);
            DELAYS.with_borrow_mut(|delays| delays.overtaken.extend(others));
            open.extend(
                key.filter(|_| matches!(access.op, Op::Store(_)))
                    .map(|key| (key, address)),
            );
        });
    }
}

/// The thread is about to access these bytes, and so must see its own stores to them.
pub(super) fn touch(address: usize, len: usize) {
    let overlaps = |start: usize, size| start < address + len && address < start + size;
    if stores(|stores| {
        stores.open.retain(|&(_, start)| !overlaps(start, 1));
        stores
            .held
            .iter()
            .any(|(place, ..)| overlaps(place.address(), place.size()))
    }) {
        release();
    }
}

/// Lands the thread's held stores.
pub(super) fn release() {
    for (place, value, site) in stores(|stores| mem::take(&mut stores.held)) {
        access::make(Access::new(
            Role::Data,
            place,
            Op::Store(value),
            Order::Relaxed,
            site,
        ));
        let step = Step::at(Action::Store, site, place.address());
        with(|x| {
            x.record(Step {
                order: Some(Order::Relaxed),
                wrote: Some(place.truncate(value)),
                ..step
            })
        });
    }
    stores(|stores| stores.open.clear());
}

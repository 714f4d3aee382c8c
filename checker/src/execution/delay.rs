//! Stores that land late.
//!
//! Loom orders the writes to a location as they ran, and a read-modify-write reads the last. So it
//! never shows a relaxed store being overtaken by its thread's later write to somewhere else, unless
//! a mere load can tell. Here each store that could be overtaken gets a pass of its own, in which it
//! is held back until its thread next releases, waits, ends, or touches the same location.

use super::memory::{self, Op, Place};
use super::{Execution, Mode, with};
use crate::step::{Action, Order, Site, Step};

/// Names the stores of one line of source, the same way in every run.
pub(crate) type Key = u32;

#[derive(Default)]
pub(super) struct Stores {
    held: Vec<(Place, u64, Site)>,
    /// Those made since the last release that are not held, but could have been.
    open: Vec<(Key, usize)>,
}

impl Execution {
    fn key(&self, place: Place, site: Site) -> Option<Key> {
        let Site::Line(file, line) = site else {
            return None;
        };
        // A user's C may have several stores on a line. In a library, they are a loop over the
        // words of one value, and a pass for each word would show nothing new.
        let globals = self.program.globals.as_ref();
        let offset = globals.map_or(0, |_| place.address % 4096);
        let name = file.rsplit('/').next().unwrap_or(file);
        Some(xxhash_rust::xxh3::xxh3_64_with_seed(
            name.as_bytes(),
            u64::from(line) << 12 | offset as u64,
        ) as Key)
    }
}

/// Sees a relaxed store before it is made. True if it is held back.
pub(super) fn holds(place: Place, value: u64, site: Site) -> bool {
    with(|x| {
        let is_weak = matches!(x.mode, Mode::Loom | Mode::Draining);
        let held = is_weak
            && x.delayed.is_some()
            && x.key(place, site) == x.delayed
            && x.sharing(place, true).contended;
        if held {
            x.thread().stores.held.push((place, value, site));
            x.record(Step::new(Action::Note("store is held"), site));
        }
        held
    })
}

/// Sees any access under loom before it is made.
pub(super) fn before(place: Place, op: Op, order: Order, contended: bool, site: Site) {
    if order.promises() & Order::Release.promises() != 0 {
        return release();
    }
    touch(place.address, place.size);
    if contended && !matches!(op, Op::Load) {
        with(|x| {
            let key = x.key(place, site);
            let open = &mut x.threads[x.current].stores.open;
            x.overtaken.extend(
                open.iter()
                    .map(|&(earlier, _)| earlier)
                    .filter(|&earlier| Some(earlier) != key),
            );
            open.extend(
                key.filter(|_| matches!(op, Op::Store(_)))
                    .map(|key| (key, place.address)),
            );
        });
    }
}

/// The thread is about to access these bytes, and so must see its own stores to them.
pub(super) fn touch(address: usize, len: usize) {
    let overlaps = |start: usize, size| start < address + len && address < start + size;
    if with(|x| {
        let stores = &mut x.thread().stores;
        stores.open.retain(|&(_, start)| !overlaps(start, 1));
        stores
            .held
            .iter()
            .any(|(place, ..)| overlaps(place.address, place.size))
    }) {
        release();
    }
}

/// Lands the thread's held stores.
pub(super) fn release() {
    for (place, value, site) in with(|x| std::mem::take(&mut x.thread().stores.held)) {
        // SAFETY: the place was valid at the store, and freeing it or ending lands it first.
        unsafe { memory::access(place, Op::Store(value), Order::Relaxed, site) };
        let step = Step::at(Action::Store, site, place.address);
        with(|x| {
            x.record(Step {
                order: Some(Order::Relaxed),
                wrote: Some(place.truncate(value)),
                ..step
            })
        });
    }
    with(|x| x.thread().stores.open.clear());
}

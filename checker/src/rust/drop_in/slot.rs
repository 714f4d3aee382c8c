//! What gives an atomic, a cell or a lock its place in the arena, wherever its owner lies.

use std::alloc::Layout;
use std::cell::RefCell;
use std::ops::Range;
use std::ptr;

use rustc_hash::FxHashSet;

use crate::data::{FailureKind, Place, Site};
use crate::kernel::{heap, liveness};
use crate::rust::tracking;
use crate::state::arena::Purpose;
use crate::state::{Execution, fail, is_on, try_with, with};

/// The slots of one execution whose drop can race. Any other may be owned by std's `Arc`, which
/// orders the drop in a way that the checker cannot see.
#[derive(Default)]
struct Watched {
    generation: u64,
    /// What atomic pointers have led to, outside the arena.
    targets: Vec<Range<usize>>,
    /// Those that have been used in such a target, or in the arena.
    slots: FxHashSet<usize>,
}

fn watched<R>(act: impl FnOnce(&mut Watched, &Execution) -> R) -> R {
    thread_local! {
        static WATCHED: RefCell<Watched> = RefCell::default();
    }
    WATCHED.with_borrow_mut(|watched| {
        with(|x| {
            if std::mem::replace(&mut watched.generation, x.arena.generation) != x.arena.generation
            {
                watched.targets.clear();
                watched.slots.clear();
            }
            act(watched, x)
        })
    })
}

/// An atomic pointer has led to these bytes, so the code itself decides when to free them.
pub(super) fn watch(target: Range<usize>) {
    watched(|watched, x| {
        if !x.tracks(target.start) && !watched.targets.contains(&target) {
            watched.targets.push(target);
        }
    });
}

/// A block of up to 8 bytes. Making it counts as a write, and so may dropping it.
#[derive(Debug)]
pub(super) struct Slot {
    address: usize,
    /// The execution that it belongs to.
    generation: u64,
}

impl Slot {
    /// It holds the first `size` bytes of `value`.
    #[track_caller]
    pub(super) fn new(size: usize, value: u64) -> Self {
        let layout = Layout::from_size_align(size, size).expect("the size of an integer");
        let memory = heap::allocate_surely(Purpose::Slot, layout, true, Site::caller());
        let address = memory.expose_provenance();
        // SAFETY: the block is in the arena.
        unsafe { Place::new(address, size) }.write(value);
        let generation = with(|x| x.arena.generation);
        Self {
            address,
            generation,
        }
    }

    fn is_current(&self, x: &Execution) -> bool {
        self.generation == x.arena.generation && x.arena.contains(self.address)
    }

    /// `size` is the one that it was made with.
    #[track_caller]
    pub(super) fn place(&self, size: usize) -> Place {
        tracking::refuse_lkmm();
        let own = ptr::from_ref(self).addr();
        if is_on() {
            liveness::check(own, 1, Site::caller());
        }
        if !with(|x| self.is_current(x)) {
            let message = format!(
                "{} uses an atomic, a cell or a lock that was freed or is from another execution, at {}",
                with(|x| x.who()),
                Site::caller()
            );
            fail(FailureKind::BadAccess, message);
        }
        watched(|watched, x| {
            if x.tracks(own) || watched.targets.iter().any(|target| target.contains(&own)) {
                watched.slots.insert(self.address);
            }
        });
        // SAFETY: the block is in the arena of this execution.
        unsafe { Place::new(self.address, size) }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if try_with(|x| self.is_current(x)) == Some(true) {
            let can_race = watched(|watched, _| watched.slots.contains(&self.address));
            heap::release(self.address, can_race, Site::Unknown);
        }
    }
}

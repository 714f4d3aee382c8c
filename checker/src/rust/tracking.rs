//! Rust's memory that lies outside the arena, whose lifetime the checker does not know.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use kslots::platform::Atomic;
use rustc_hash::FxHashMap;

use crate::data::{FailureKind, NULL_PAGE, Place, Site};
use crate::state::{fail, when_on, with};

/// What the engines get in place of an atomic out there. They go back to a place after its access
/// has returned, by when safe code may have freed it.
#[derive(Default)]
struct Proxy {
    value: Cell<u64>,
    /// The execution in which the two last agreed, and their value then.
    agreed: Cell<(u64, u64)>,
}

thread_local! {
    /// By address. None is removed.
    static PROXIES: RefCell<FxHashMap<usize, Rc<Proxy>>> = RefCell::default();
}

/// Whether the checker would miss a race or a use after free at `address`.
pub(super) fn is_untracked(address: usize) -> bool {
    let here = ptr::from_ref(&address).addr();
    let is_lost = when_on(|x| {
        x.is_racing() && !x.tracks(address) && !(here..x.thread().stack_top).contains(&address)
    });
    is_lost == Some(true)
}

/// The model uses `address`, as `what`. If that is untracked, then a pass is not exhaustive.
pub(super) fn note(address: usize, what: &str, site: Site) {
    if is_untracked(address) {
        let why = || {
            format!(
                "{what} at {site} is in memory that the checker does not track, where it would miss \
                 a race or a use after free. In place of std's Box, use that of kslots_check"
            )
        };
        with(|x| _ = x.coverage.untracked.get_or_insert_with(why));
    }
}

/// The same for a value of an atomic pointer, which may be null or a tag.
pub(super) fn note_pointer(bits: u64, site: Site) {
    if (NULL_PAGE as u64..1 << 48).contains(&bits) {
        note(bits as usize, "the target of the pointer", site);
        when_on(|x| x.arena.note_raw(bits as usize));
    }
}

/// LKMM lets a load return a value that may never be stored, and writes memory back late. Only code
/// that vouches for its C takes that on.
pub(super) fn refuse_lkmm() {
    if when_on(|x| !x.coverage.ran_c && !x.engine().runs_in_real_time()) == Some(true) {
        let message = "LKMM checks only a model whose set-up runs C: use Engine::C11";
        fail(FailureKind::Build, message.into());
    }
}

/// Runs `act` on the place of `atomic`.
#[inline]
pub(super) fn with_place<A: Atomic, R>(atomic: &A, site: Site, act: impl FnOnce(Place) -> R) -> R {
    refuse_lkmm();
    let address = ptr::from_ref(atomic).expose_provenance();
    if with(|x| x.tracks(address)) {
        // SAFETY: tracked memory outlives the execution.
        return act(unsafe { Place::new(address, size_of::<A>()) });
    }
    note(address, "the atomic", site);
    let (proxy, generation, value) = with(|x| {
        let proxy = PROXIES.with_borrow_mut(|all| Rc::clone(all.entry(address).or_default()));
        (proxy, x.arena.generation, A::to_bits(atomic.load(Relaxed)))
    });
    if proxy.agreed.replace((generation, value)) != (generation, value) {
        proxy.value.set(value);
    }
    // SAFETY: the proxy lasts as long as this system thread, which alone uses it.
    let place = unsafe { Place::new(proxy.value.as_ptr().expose_provenance(), size_of::<A>()) };
    let result = act(place);
    let value = place.read();
    if proxy.agreed.replace((generation, value)) != (generation, value) {
        with(|_| atomic.store(A::from_bits(value), Relaxed));
    }
    result
}

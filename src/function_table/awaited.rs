//! The callers that some detach has long been waiting for, in every dispatcher of the process.
//!
//! A detach can see that it runs inside a handler only among its own dispatcher's callers. Two
//! that each run inside the other's would wait for ever. So each lists the caller that it waits
//! for, and looks for its own thread among those that the others have listed.

use core::cell::Cell;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::{iter, mem};

use crate::platform::fork::OnceInChild;
use crate::platform::{Locked, Native};

/// Tells whether an awaited caller is busy on the thread that asks. It may be asked on any.
type IsThisThread<'a> = &'a dyn Fn() -> bool;

type EntryPtr = Cell<Option<NonNull<Entry>>>;

/// Invariant (listed): while it is in the list, it and its closure are on a live thread's stack.
struct Entry {
    is_this_thread: IsThisThread<'static>,
    next: EntryPtr,
}

struct Awaited {
    lock: AtomicU32,
    repair: OnceInChild,
    first: EntryPtr,
}

// SAFETY: the list is reached only under the lock, and any thread may call its closures.
unsafe impl Sync for Awaited {}

static AWAITED: Awaited = Awaited {
    lock: AtomicU32::new(0),
    repair: OnceInChild::in_static(),
    first: Cell::new(None),
};

/// Runs `act` on the list's entries, under its lock.
fn with_entries<R>(act: impl FnOnce(&mut dyn Iterator<Item = &Entry>) -> R) -> R {
    // The threads that had entries, or the lock, are not in a forked child.
    AWAITED.repair.call(|| {
        AWAITED.first.set(None);
        AWAITED.lock.store(0, Relaxed);
    });
    let _lock = Locked::<Native>::new(&AWAITED.lock);
    // SAFETY: an entry is alive until it is unlinked, which takes the lock (listed).
    let follow = |pointer: &EntryPtr| pointer.get().map(|entry| unsafe { entry.as_ref() });
    act(&mut iter::successors(follow(&AWAITED.first), |it| {
        follow(&it.next)
    }))
}

/// Unlinks an entry when it is dropped.
struct Listed<'a>(&'a Entry);

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        with_entries(|entries| {
            let mut places = iter::once(&AWAITED.first).chain(entries.map(|it| &it.next));
            if let Some(place) = places.find(|place| place.get() == Some(self.0.into())) {
                place.set(self.0.next.get());
            }
        });
    }
}

/// Lists a caller while `wait` runs.
///
/// # Safety
///
/// Any thread may call `is_this_thread`.
pub(super) unsafe fn listing<R>(is_this_thread: IsThisThread<'_>, wait: impl FnOnce() -> R) -> R {
    let entry = Entry {
        // SAFETY: only the lifetime changes, and the entry is unlinked before this returns.
        is_this_thread: unsafe {
            mem::transmute::<IsThisThread<'_>, IsThisThread<'static>>(is_this_thread)
        },
        next: Cell::new(None),
    };
    with_entries(|_| entry.next.set(AWAITED.first.replace(Some((&entry).into()))));
    let _listed = Listed(&entry);
    wait()
}

/// Whether some detach is waiting for a handler that this thread is inside.
pub(super) fn is_this_thread_awaited() -> bool {
    with_entries(|mut entries| Iterator::any(&mut entries, |it| (it.is_this_thread)()))
}

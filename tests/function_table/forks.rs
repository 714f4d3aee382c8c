//! A forked child, whose other threads stopped for good wherever they were.

use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier, LazyLock, Mutex};
use std::thread;

use kslots::function_table::{Builder, Dispatcher, FunctionTable, Handlers, Link, WriteError};
use kslots::platform::{Native, Platform};
use kslots_support::process::{in_child, isolated};

static STEPS: Barrier = Barrier::new(2);

fn stall() {
    STEPS.wait();
    STEPS.wait();
}

/// Forks while another thread is stalled inside `other`.
fn fork_during(other: impl FnOnce() + Send, child: impl FnOnce()) {
    thread::scope(|scope| {
        scope.spawn(other);
        STEPS.wait();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| in_child(child)));
        STEPS.wait();
        outcome.unwrap();
    });
}

#[test]
fn a_handler_that_was_left_behind_costs_only_its_links_state() {
    isolated("", || {
        let (dispatcher, state) = (Dispatcher::<()>::new().unwrap(), Arc::new(()));
        let attach = |address| {
            let handlers = Handlers::new(Arc::clone(&state)).on_entry(|_, _| stall());
            dispatcher.attach(handlers, &[(address, 0)]).unwrap()
        };
        let links = Cell::new(Some([8, 16].map(attach)));
        fork_during(
            || _ = dispatcher.caller().unwrap().call(8, &(), || 0),
            || {
                links.take();
                drop(attach(8));
                assert_eq!((dispatcher.reap(), Arc::strong_count(&state)), (1, 2));
            },
        );
    });
}

#[test]
fn the_handler_that_forked_keeps_its_link_in_the_child() {
    isolated("", || {
        static DISPATCHER: LazyLock<Dispatcher<()>> = LazyLock::new(|| Dispatcher::new().unwrap());
        static LINK: Mutex<Option<Link<'static, ()>>> = Mutex::new(None);
        let handlers = Handlers::new(()).on_entry(|(), _| {
            in_child(|| {
                LINK.lock().unwrap().take();
                assert_eq!((DISPATCHER.index_of(8), DISPATCHER.reap()), (None, 1));
                // This thread is still in a call of the function, so a new link must wait too.
                drop(DISPATCHER.attach(Handlers::new(()), &[(8, 0)]));
                assert_eq!(DISPATCHER.reap(), 2);
            });
        });
        *LINK.lock().unwrap() = Some(DISPATCHER.attach(handlers, &[(8, 0)]).unwrap());
        DISPATCHER.caller().unwrap().call(8, &(), || 0);
    });
}

#[test]
fn a_guard_that_was_left_behind_stops_neither_writes_nor_synchronize() {
    isolated("", || {
        let table = FunctionTable::new().unwrap();
        fork_during(
            || (table.pin(), stall()).1,
            || {
                (1..=5_000).for_each(|at| _ = table.insert(at, 0).unwrap());
                table.synchronize();
            },
        );
    });
}

thread_local! {
    /// How many allocations this thread makes before the one that stalls.
    static STALL_AFTER: Cell<Option<u32>> = const { Cell::new(None) };
}

enum Stalling {}

// SAFETY: it only delays one of the default's allocations.
unsafe impl Platform for Stalling {
    unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        if STALL_AFTER.replace(STALL_AFTER.get().and_then(|left| left.checked_sub(1))) == Some(0) {
            stall();
        }
        // SAFETY: the caller gives a size that is not zero.
        unsafe { Native::allocate(layout) }
    }
}

#[test]
fn a_lock_that_was_left_held_stops_no_detach() {
    static ENTRIES: AtomicU32 = AtomicU32::new(0);
    isolated("", || {
        let builder = Builder::new().platform::<Stalling>();
        let dispatcher = builder.build_dispatcher::<()>().unwrap();
        let attach = || {
            let handlers = Handlers::new(()).on_modify_return(|(), _| Some(1));
            dispatcher.attach(handlers, &[(8, 0)])
        };
        let link = Cell::new(attach().ok());
        let count = Handlers::new(()).on_entry(|(), _| _ = ENTRIES.fetch_add(1, Relaxed));
        let entry_only = Cell::new(dispatcher.attach(count, &[(24, 0)]).ok());
        let detach = || {
            let caller = dispatcher.caller().unwrap();
            assert_eq!(caller.call(8, &(), || 0), 1);
            link.take();
            assert_eq!(caller.call(8, &(), || 0), 0);
            caller.call(24, &(), || 0);
            entry_only.take();
            caller.call(24, &(), || 0);
            assert_eq!(ENTRIES.load(Relaxed), 1);
        };
        let register = || {
            STALL_AFTER.set(Some(0));
            drop(dispatcher.caller());
        };
        fork_during(register, || {
            detach();
            assert!(attach().is_ok());
        });
        let write = || {
            // The link and its addresses come before the lock.
            STALL_AFTER.set(Some(2));
            drop(dispatcher.attach(Handlers::new(()), &[(16, 0)]));
        };
        fork_during(write, || {
            detach();
            assert_eq!(attach().err(), Some(WriteError::ForkedDuringWrite));
        });
    });
}

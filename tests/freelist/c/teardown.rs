//! Destroying a list while its objects are out.

use std::ffi::{c_long, c_void};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use kslots_c::freelist_raw::*;
use kslots_c::script::live_allocations;
use kslots_support::{HANG_TIMEOUT, without_hanging};

use super::pool::{Handle, KINDS, Log, Pool, release};

const COUNT: u32 = 22;

fn each_once() -> Vec<u32> {
    (0..COUNT).collect()
}

/// Puts the objects back from this thread, and gives a teardown time to end too soon.
fn return_slowly(pool: &Pool, log: &Log, objects: Vec<Handle>) {
    for (back, object) in objects.into_iter().enumerate() {
        if back % 7 == 0 {
            thread::sleep(Duration::from_millis(5));
        }
        assert_eq!(log.released(), []);
        assert_eq!(pool.put(object), Ok(()));
    }
}

#[test]
fn try_destroy_releases_nothing_until_the_last_object_is_back() {
    for kind in KINDS {
        for last in 0..COUNT as usize {
            let live = live_allocations();
            let pool = Pool::new(kind, 2, COUNT);
            let mut out = pool.drain();
            out.rotate_left(last);
            while let Some(object) = out.pop() {
                assert!(!pool.try_destroy());
                assert_eq!(pool.log.released(), []);
                assert_eq!(pool.put(object), Ok(()));
            }
            // The second finds nothing left to do.
            for _ in 0..2 {
                assert!(pool.try_destroy());
                assert_eq!(
                    (pool.log.released(), live_allocations()),
                    (each_once(), live)
                );
            }
        }
    }
}

#[test]
fn a_partly_filled_list_releases_only_what_was_added() {
    for added in 0..COUNT {
        let pool = Pool::empty(3, COUNT);
        (0..added).for_each(|id| pool.add(id).unwrap());
        assert!(pool.try_destroy());
        assert_eq!(pool.log.released(), Vec::from_iter(0..added));
    }
}

#[test]
fn destroy_waits_for_the_objects_that_are_out() {
    for kind in KINDS {
        let live = live_allocations();
        let pool = Pool::new(kind, 2, COUNT);
        let out = pool.drain();
        thread::scope(|scope| {
            scope.spawn(|| return_slowly(&pool, &pool.log, out));
            // SAFETY: from here on the list sees only puts.
            without_hanging(|| unsafe {
                raw_freelist_destroy(&*pool.list, Some(release), pool.log.context())
            });
            assert_eq!(
                (pool.log.released(), live_allocations()),
                (each_once(), live)
            );
        });
    }
}

/// The context of an asynchronous destroy. `release` takes it for its first field.
#[repr(C)]
struct Farewell {
    log: Log,
    /// What was released before `done`, and the worker's allocations less its frees.
    done: Sender<(Vec<u32>, c_long)>,
}

unsafe extern "C" fn done(context: *mut c_void) {
    // SAFETY: the context is a `Farewell`, which lives until the message is received.
    let farewell = unsafe { &*context.cast::<Farewell>() };
    let (sender, released) = (farewell.done.clone(), farewell.log.released());
    sender.send((released, live_allocations())).unwrap();
}

#[test]
fn destroy_async_returns_at_once_and_calls_done_after_the_last_release() {
    for (kind, any_out) in KINDS
        .into_iter()
        .flat_map(|kind| [(kind, false), (kind, true)])
    {
        let live = live_allocations();
        let pool = Pool::new(kind, 2, COUNT);
        let allocated = live_allocations() - live;
        let out = if any_out { pool.drain() } else { Vec::new() };
        let (sender, finished) = mpsc::channel();
        let farewell = Farewell {
            log: Log::default(),
            done: sender,
        };
        let context = (&raw const farewell).cast_mut().cast();
        // SAFETY: until `done`, the list sees only puts, and it and the context live.
        without_hanging(|| unsafe {
            raw_freelist_destroy_async(&*pool.list, Some(release), Some(done), context)
        });
        return_slowly(&pool, &farewell.log, out);
        assert_eq!(
            finished.recv_timeout(HANG_TIMEOUT),
            Ok((each_once(), -allocated))
        );
    }
}

//! Destroying a list while its objects are out.

use std::ffi::{c_long, c_void};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use kslots_c::freelist_raw::*;
use kslots_c::script::{Machine, live_allocations, on_machine};
use kslots_support::{HANG_TIMEOUT, without_hanging};

use super::pool::{Handle, KINDS, Kind, Log, Pool, release};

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

#[test]
fn force_destroy_releases_each_object_once_and_counts_those_that_were_out() {
    for (kind, tries_first) in KINDS.into_iter().flat_map(|k| [(k, false), (k, true)]) {
        for lost in 0..=COUNT {
            let live = live_allocations();
            let pool = Pool::new(kind, 2, COUNT);
            let mut out = pool.drain();
            let mut back = out.split_off(lost as usize);
            pool.put_all(back.split_off(back.len().div_ceil(2)));
            if tries_first {
                assert!(!pool.try_destroy());
            }
            pool.put_all(back);
            // The second finds nothing left to do.
            for expected in [lost, 0] {
                // SAFETY: nothing uses the list or its objects any more.
                let were_out = unsafe {
                    raw_freelist_force_destroy(&*pool.list, Some(release), pool.log.context())
                };
                assert_eq!(
                    (were_out, pool.log.released(), live_allocations()),
                    (expected, each_once(), live)
                );
            }
        }
    }
}

#[test]
fn force_destroy_of_a_partly_filled_list_counts_only_what_was_added() {
    let pool = Pool::empty(3, COUNT);
    (0..5).for_each(|id| pool.add(id).unwrap());
    pool.get().unwrap();
    // SAFETY: nothing uses the list or its objects any more.
    let out = unsafe { raw_freelist_force_destroy(&*pool.list, Some(release), pool.log.context()) };
    assert_eq!((out, pool.log.released()), (1, Vec::from_iter(0..5)));
}

/// A machine whose sleeps take no real time, and on which objects come back late.
struct Late {
    pool: Pool,
    timeline: Mutex<Timeline>,
}

#[derive(Default)]
struct Timeline {
    now: Duration,
    /// Each object that is out, with the second at which it is put back.
    due: Vec<(u64, Handle)>,
    lines: Vec<(u64, String)>,
}

impl Machine for Late {
    fn delay(&self, time: Duration) {
        let mut timeline = self.timeline.lock().unwrap();
        timeline.now += time;
        let now = timeline.now.as_secs();
        let due = timeline.due.extract_if(.., |(second, _)| *second <= now);
        self.pool.put_all(due.map(|(_, object)| object));
    }

    fn warn(&self, line: &str) {
        let mut timeline = self.timeline.lock().unwrap();
        let now = timeline.now.as_secs();
        timeline.lines.push((now, line.into()));
    }
}

/// Runs `destroy` while three objects are out, for 5, 5 and `last` seconds.
fn assert_logs_ever_more_seldom(last: u64, destroy: impl FnOnce(&Pool)) {
    let pool = Pool::new(Kind::Inline, 2, COUNT);
    let timeline = Mutex::new(Timeline {
        due: [5, 5, last].map(|at| (at, pool.get().unwrap())).into(),
        ..Timeline::default()
    });
    let late = Arc::new(Late { pool, timeline });
    on_machine(&late, || without_hanging(|| destroy(&late.pool)));

    let seconds = [1, 3, 7, 15, 31, 63, 127, 247, 367];
    let expected = seconds.into_iter().filter(|&second| second < last);
    let expected = expected.map(|second| {
        let out = if second < 5 { 3 } else { 1 };
        let line = format!("{out} of its {COUNT} objects are still out");
        (second, format!("kslots: destroying a freelist: {line}\n"))
    });
    assert_eq!(
        late.timeline.lock().unwrap().lines,
        Vec::from_iter(expected)
    );
}

#[test]
fn a_waiting_destroy_logs_how_many_are_out_after_a_second_and_then_ever_more_seldom() {
    // SAFETY: from here on the list sees only puts.
    assert_logs_ever_more_seldom(400, |pool| unsafe {
        raw_freelist_destroy(&*pool.list, None, pool.log.context())
    });
}

#[test]
fn a_deferred_destroy_logs_as_a_waiting_one_does() {
    // Not as long, since the shim starts a thread for each look.
    assert_logs_ever_more_seldom(10, |pool| {
        let (sender, finished) = mpsc::channel();
        let farewell = Farewell {
            log: Log::default(),
            done: sender,
        };
        let context = (&raw const farewell).cast_mut().cast();
        // SAFETY: until `done`, the list sees only puts, and it and the context live.
        unsafe { raw_freelist_destroy_async(&*pool.list, None, Some(done), context) };
        finished.recv_timeout(HANG_TIMEOUT).unwrap();
    });
}

//! The signs of life of a long search.

use std::cell::Cell;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

/// In seconds.
const FIRST: u64 = 3;
const LONGEST_PAUSE: u64 = 30;
const STUCK: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Tally {
    executions: AtomicU64,
    /// The second in which it last spoke.
    spoke: AtomicU64,
}

pub(crate) struct Progress {
    start: Instant,
    own: Tally,
    /// Takes over from that, once there are workers.
    shared: Cell<Option<&'static Tally>>,
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            start: Instant::now(),
            own: Tally::default(),
            shared: Cell::new(None),
        }
    }
}

impl Progress {
    /// Lets copies of this process count too.
    pub(crate) fn share(&self) {
        use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_SHARED, PROT_READ, PROT_WRITE};
        if self.shared.get().is_some() {
            return;
        }
        let (access, kind) = (PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and is never unmapped. A page fits a tally.
        let shared = unsafe {
            let page = libc::mmap(
                std::ptr::null_mut(),
                size_of::<Tally>(),
                access,
                kind,
                -1,
                0,
            );
            (page != MAP_FAILED).then(|| {
                page.cast::<Tally>().write(Tally {
                    executions: self.own.executions.load(Relaxed).into(),
                    spoke: self.own.spoke.load(Relaxed).into(),
                });
                &*page.cast()
            })
        };
        self.shared.set(shared);
    }

    fn tally(&self) -> &Tally {
        self.shared.get().unwrap_or(&self.own)
    }

    /// Runs `search`, and speaks once if an execution of it never ends.
    pub(crate) fn minding<R>(&self, model: &str, search: impl FnOnce() -> R) -> R {
        let (executions, (running, ended)) = (&self.own.executions, mpsc::channel::<()>());
        let mind = move || {
            let mut last = 0;
            while ended.recv_timeout(STUCK) == Err(RecvTimeoutError::Timeout) {
                if mem::replace(&mut last, executions.load(Relaxed)) == last {
                    // The test harness would hide the printing macros until the test ends.
                    _ = writeln!(
                        io::stderr(),
                        "{model}: one execution has run for over {STUCK:?}. The model's threads take \
                         turns, so one that waits on std's lock, channel or atomic waits for ever: \
                         use those of kslots_check"
                    );
                    return;
                }
            }
        };
        thread::scope(|scope| {
            let _running = (running, thread::Builder::new().spawn_scoped(scope, mind));
            search()
        })
    }

    /// Counts an execution.
    pub(crate) fn count(&self, model: &str) {
        self.tick(model);
        self.tally().executions.fetch_add(1, Relaxed);
    }

    /// Speaks, if that is due.
    pub(crate) fn tick(&self, model: &str) {
        let Tally { executions, spoke } = self.tally();
        let (executions, now) = (executions.load(Relaxed), self.start.elapsed().as_secs());
        let is_due = |last: u64| (now >= last + last.clamp(FIRST, LONGEST_PAUSE)).then_some(now);
        if spoke.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
            eprintln!("{model}: no bug in {executions} executions so far, after {now} s");
        }
    }
}

//! The signs of life of a long search.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// In seconds.
const FIRST: u64 = 3;
const LONGEST_PAUSE: u64 = 30;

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

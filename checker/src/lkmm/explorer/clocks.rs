//! Which events lead to which by program order and reads, promises aside.

use crate::lkmm::event::{Event, EventId};

#[derive(Default)]
pub(super) struct Clocks {
    threads: usize,
    /// A row for each thread and then for each event. In it, for each thread: one more than the
    /// number of its last event that leads here.
    rows: Vec<EventId>,
}

impl Clocks {
    pub(super) fn clear(&mut self, threads: usize) {
        self.threads = threads;
        self.rows.clear();
        self.rows.resize(threads * threads, 0);
    }

    #[inline]
    pub(super) fn push(&mut self, id: EventId, event: &Event) {
        let (threads, own) = (self.threads, event.thread * self.threads);
        if let Some(source) = event.source() {
            let (current, past) = self.rows.split_at_mut(threads * threads);
            let (current, past) = (&mut current[own..][..threads], &past[source * threads..]);
            for (mine, &theirs) in current.iter_mut().zip(past) {
                *mine = theirs.max(*mine);
            }
        }
        self.rows[own + event.thread] = id + 1;
        self.rows.extend_from_within(own..own + threads);
    }

    /// Forgets the events from number `len` on, whose threads will add no more.
    pub(super) fn truncate(&mut self, len: usize) {
        self.rows.truncate((self.threads + len) * self.threads);
    }

    /// Whether the event `earlier`, of the thread `owner`, leads to the event `later`.
    pub(super) fn leads_to(&self, earlier: usize, owner: usize, later: usize) -> bool {
        self.leads_to_next(earlier, owner, self.threads + later)
    }

    /// The same, for whatever `thread` does next.
    pub(super) fn leads_to_next(&self, earlier: usize, owner: usize, thread: usize) -> bool {
        self.rows[thread * self.threads + owner] as usize > earlier
    }
}

//! The primitives' requests, answered from the graph.

use super::memory;
use super::run::{Cause, insist, on, only_learns};
use crate::data::{Access, Effect, FailureKind, Fence, Op, Order, Piece, Site, Transfer};
use crate::kernel::fences;
use crate::lkmm::{self, EventId};
use crate::state::thread::Reason;
use crate::state::{Blocking, EngineOps, GracePeriods, fail, fiber, with};

pub(super) struct Lkmm;

/// `None` while the thread only learns, which adds no events.
fn add_fence(fence: lkmm::Fence, locks: &[EventId], origin: (Cause, Site)) -> Option<EventId> {
    let learns = with(|x| only_learns(x));
    (!learns).then(|| insist(|run, x| run.fence(x, fence, locks, origin)))
}

/// Lets the other threads go first, which changes only the order of the search.
fn give_way() {
    if !with(|x| x.thread().is_probing()) {
        on(|run, x| run.explorer.give_way(x.current));
        fiber::suspend();
    }
}

fn grace_period(fence: lkmm::Fence, site: Site) {
    on(|run, x| run.note_wait(x, x.current));
    with(|x| {
        x.survey.grew |= !x.survey.has_grace_period;
        x.survey.has_grace_period = true;
    });
    give_way();
    on(|run, _| run.has_grace_period = true);
    add_fence(fence, &[], (Cause::Marked, site));
}

/// Sections order nothing in a model with no grace period, and then they need no events.
fn section_fence(fence: lkmm::Fence, site: Site) {
    if with(|x| x.survey.has_grace_period) {
        add_fence(fence, &[], (Cause::Implied, site));
    }
}

impl EngineOps for Lkmm {
    fn access(&self, access: &Access) -> Effect {
        // Only Rust has a load or a store that is a full barrier.
        let is_fenced = access.order == Order::Full && matches!(access.op, Op::Load | Op::Store(_));
        let fence = || is_fenced.then(|| self.fence(Fence::Full, access.site));
        fence();
        let effect = memory::marked(access, false);
        fence();
        effect
    }

    fn plain(&self, piece: Piece, transfer: Transfer<'_>, site: Site) -> Option<u32> {
        memory::plain(piece, transfer, site)
    }

    fn fence(&self, fence: Fence, site: Site) {
        let add = |fence| _ = add_fence(fence, &[], (Cause::Implied, site));
        match fence {
            // LKMM has no weaker fence that is as strong as Rust's one-way fences.
            Fence::Full | Fence::Acquire | Fence::Release | Fence::AcqRel => add(lkmm::Fence::Mb),
            Fence::Rmb => add(lkmm::Fence::Rmb),
            Fence::Wmb => add(lkmm::Fence::Wmb),
            Fence::BeforeAtomic => add(lkmm::Fence::BeforeAtomic),
            Fence::AfterAtomic => add(lkmm::Fence::AfterAtomic),
            Fence::AfterSpinlock => add(lkmm::Fence::AfterSpinlock),
            Fence::AfterUnlockLock => add(lkmm::Fence::AfterUnlockLock),
            Fence::AfterSrcuReadUnlock => add(lkmm::Fence::AfterSrcuReadUnlock),
            Fence::AcquireAfterCtrl => add(lkmm::Fence::AcquireAfterCtrl),
            Fence::Light => fences::light(),
            Fence::Heavy => fences::heavy(|| add(lkmm::Fence::Mb)),
        }
    }

    fn start(&self, thread: usize) {
        on(|run, _| run.explorer.start(thread));
    }

    fn relax(&self) {
        give_way();
    }

    /// Its own handler may have ended the stall already. If not, the thread is never resumed.
    fn stall(&self) -> bool {
        let stops = on(|run, x| {
            run.note_wait(x, x.current);
            let thread = &x.threads[x.current];
            let stops = thread
                .stall
                .as_ref()
                .is_none_or(|stall| match stall.reason {
                    Reason::Idle { .. } => !thread.turns.has_had_effect(),
                    _ => (stall.watched.iter())
                        .all(|seen| run.view(x, x.current, seen.place) == seen.value),
                });
            run.threads[x.current].is_stopped = stops;
            stops
        });
        if stops {
            fiber::suspend();
        }
        true
    }

    fn blocking(&self) -> Option<&dyn Blocking> {
        Some(self)
    }

    fn grace_periods(&self) -> Option<&dyn GracePeriods> {
        Some(self)
    }

    fn runs_in_real_time(&self) -> bool {
        false
    }

    fn wakes_spuriously(&self) -> bool {
        true
    }

    fn defers_assertion(&self, message: &str) -> bool {
        on(|run, _| {
            let defers = run.explorer.is_speculating();
            if defers {
                (run.suspected).get_or_insert_with(|| (FailureKind::Assertion, message.into()));
            }
            defers
        })
    }
}

impl Blocking for Lkmm {
    fn await_update(&self, access: &Access) -> Effect {
        // Whoever holds a spinlock is a reader too, and is noted if it waits.
        with(|x| x.thread().rcu_depth == 0).then(|| on(|run, x| run.note_wait(x, x.current)));
        memory::marked(access, true)
    }
}

impl GracePeriods for Lkmm {
    fn rcu_read_lock(&self, site: Site) {
        section_fence(lkmm::Fence::RcuLock, site);
    }

    fn rcu_read_unlock(&self, site: Site) {
        section_fence(lkmm::Fence::RcuUnlock, site);
    }

    fn synchronize_rcu(&self, site: Site) {
        grace_period(lkmm::Fence::SyncRcu, site);
    }

    /// An index is the lowest that names no open section of its thread, so that it does not depend
    /// on the other threads.
    fn srcu_read_lock(&self, domain: usize, site: Site) -> Effect {
        let lock = lkmm::Fence::SrcuLock(domain as u64);
        let event = add_fence(lock, &[], (Cause::Marked, site));
        let index = on(|run, x| {
            let is_free = |index: &u64| run.srcu_sections.iter().all(|open| open.0 != *index);
            let mut own = (x.current as u64..).step_by(x.main());
            let index = own.find(is_free).expect("few sections are open");
            run.srcu_sections.extend(event.map(|event| (index, event)));
            index
        });
        Effect {
            read: index,
            wrote: None,
            stale: false,
            event: None,
        }
    }

    fn srcu_read_unlock(&self, domain: usize, index: u64, site: Site) {
        if with(|x| only_learns(x)) {
            return;
        }
        let lock = on(|run, x| {
            let events = run.explorer.graph().events();
            let kind = lkmm::Kind::Fence(lkmm::Fence::SrcuLock(domain as u64));
            let is_it =
                |open: &(u64, EventId)| open.0 == index && events[open.1 as usize].kind == kind;
            let position = run.srcu_sections.iter().position(is_it)?;
            let (_, lock) = run.srcu_sections.swap_remove(position);
            if events[lock as usize].thread != x.current {
                x.survey.grew |= !x.survey.hands_over_srcu;
                x.survey.hands_over_srcu = true;
            }
            Some(lock)
        });
        let Some(lock) = lock else {
            let message = format!("no SRCU section with the index {index} is open at {site}");
            fail(FailureKind::Misuse, message)
        };
        let unlock = lkmm::Fence::SrcuUnlock(domain as u64);
        add_fence(unlock, &[lock], (Cause::Implied, site));
    }

    fn synchronize_srcu(&self, domain: usize, site: Site) {
        grace_period(lkmm::Fence::SyncSrcu(domain as u64), site);
    }
}

//! Lockdep's rule for interrupts: a lock that one takes is never held where it could strike.
//!
//! A thread's own handlers show the deadlock itself. The rule is for those of other threads, and for
//! RCU callbacks, which in Linux may strike any task.

use crate::data::program::Context;
use crate::data::{FailureKind, Site};
use crate::state::thread::LockUse;
use crate::state::{Execution, fail, when_on};

/// The current thread is about to wait for this lock.
pub(crate) fn will_lock(lock: usize, site: Site) {
    judge(|x| {
        let interrupt = x.thread().masks.context;
        matches!(interrupt, Context::Softirq | Context::Irq).then_some(())?;
        let usage = LockUse {
            lock,
            interrupt,
            is_inside: true,
        };
        note(x, usage, site)
    });
}

/// The current thread has taken a lock, or has enabled something.
pub(super) fn holds(site: Site) {
    judge(|x| {
        (0..x.thread().held.len()).find_map(|index| {
            let (lock, masks) = (x.thread().held[index], x.thread().masks);
            let interrupts = [Context::Softirq, Context::Irq].into_iter();
            interrupts
                .filter(|&kind| masks.admits(kind))
                .find_map(|interrupt| {
                    let usage = LockUse {
                        lock,
                        interrupt,
                        is_inside: false,
                    };
                    note(x, usage, site)
                })
        })
    });
}

/// Only C masks interrupts, and the set-up and the final check run alone.
fn judge(find: impl FnOnce(&mut Execution) -> Option<String>) {
    let found = when_on(|x| (x.is_racing() && x.thread().depth > 0).then(|| find(x))?);
    if let Some(message) = found.flatten() {
        fail(FailureKind::Deadlock, message);
    }
}

/// Returns the conflict with another thread's use, if there is one.
fn note(x: &mut Execution, usage: LockUse, site: Site) -> Option<String> {
    let find = |x: &Execution, thread: usize, wanted| {
        let mut uses = x.threads[thread].lock_uses.iter();
        uses.find_map(|&(known, site)| (known == wanted).then_some((thread, site)))
    };
    if find(x, x.current, usage).is_some() {
        return None;
    }
    x.thread().lock_uses.push((usage, site));
    let opposite = LockUse {
        is_inside: !usage.is_inside,
        ..usage
    };
    let other = x.others().find_map(|thread| find(x, thread, opposite))?;
    let ((taker, taken_at), (holder, held_at)) = match usage.is_inside {
        true => ((x.current, site), other),
        false => (other, (x.current, site)),
    };
    let (kind, one) = match usage.interrupt {
        Context::Softirq => ("softirqs", "a softirq"),
        _ => ("IRQs", "an IRQ"),
    };
    Some(format!(
        "{} holds {} with {kind} on at {held_at}, and {} takes it in {one} at {taken_at}, which \
         would spin for ever if it struck the holder",
        x.name(holder, None),
        x.describe(usage.lock),
        x.name(taker, None),
    ))
}

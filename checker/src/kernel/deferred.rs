//! Work that waits for a grace period or a timer.

use super::{rcu, waiting};
use crate::state::thread::Deferred;
use crate::state::when_on;

pub(crate) fn defer(work: Deferred) {
    when_on(|x| x.thread().deferred.push(work));
}

pub(crate) fn run_deferred() {
    while let Some(Some(work)) = when_on(|x| {
        let queue = &mut x.thread().deferred;
        (!queue.is_empty()).then(|| queue.remove(0))
    }) {
        if work.after_readers {
            rcu::synchronize_rcu(work.site);
        } else {
            waiting::relax(work.site);
        }
        (work.run)();
    }
}

//! The limits that end a loop without end.

use crate::data::{FailureKind, Site};
use crate::state::{fail, when_on, with};

/// The most atomic accesses of one thread in one execution, its handlers' included.
pub(crate) const STEP_LIMIT: u32 = 1000;
/// The most plain accesses and branches of one thread, and the most steps of the set-up.
const WORK_LIMIT: u32 = 2_000_000;

/// Counts an atomic access or a spin against the limit that ends a loop without end.
pub(super) fn count_step(site: Site) {
    let over = with(|x| {
        let limit = if x.is_racing() {
            STEP_LIMIT
        } else {
            WORK_LIMIT
        };
        x.thread().steps += 1;
        (x.thread().steps > limit).then_some(limit)
    });
    if let Some(limit) = over {
        endless(site, format_args!("{limit} steps"));
    }
}

/// Counts anything else against its limit. `depth` is 1 on entering a function, -1 on leaving one.
pub(crate) fn count_work(site: Site, depth: i32) {
    const DEPTH_LIMIT: u32 = 200;
    let Some((work, depth)) = when_on(|x| {
        let thread = x.thread();
        thread.work += 1;
        thread.depth = thread.depth.saturating_add_signed(depth);
        (thread.work, thread.depth)
    }) else {
        return;
    };
    if depth > DEPTH_LIMIT {
        endless(site, format_args!("{DEPTH_LIMIT} nested calls"));
    } else if work > WORK_LIMIT {
        endless(
            site,
            format_args!("{WORK_LIMIT} branches and plain accesses"),
        );
    }
}

fn endless(site: Site, after: std::fmt::Arguments<'_>) -> ! {
    let message = format!(
        "{} is in a loop without end at {site}: it has not finished after {after}. A loop that \
         waits for another thread must read with READ_ONCE() or the like, write nothing, and call \
         cpu_relax() (in Rust, Platform::relax).",
        with(|x| x.who()),
    );
    fail(FailureKind::EndlessLoop, message)
}

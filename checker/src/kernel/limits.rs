//! The limits that end a loop without end. Past one, there is no verdict.

use std::fmt::Arguments;

use crate::data::program::FIXED;
use crate::data::{FailureKind, Site};
use crate::state::{Execution, fail, when_on, with};

/// The most atomic accesses of one thread to memory that others use too. Each multiplies the
/// executions, so no model near it could be checked.
const CONTENDED_LIMIT: u32 = 4000;
/// How many accesses and calls a turn may have, on average.
const WORK_PER_TURN: u64 = 32;
const RAISE_TURNS: &str = "If it does end, raise the limit with --turns or Model::turn_limit.";

/// Counts an atomic access or a spin.
pub(super) fn count_step(site: Site) {
    let is_c = with(|x| {
        x.thread().steps = x.thread().steps.saturating_add(1);
        x.thread().depth > 0
    });
    // The loops of Rust are not seen.
    if is_c {
        count_work(site, 0);
    } else {
        count_turn(site);
    }
}

#[inline]
pub(super) fn count_turn(site: Site) {
    let over = when_on(|x| {
        x.thread().all_turns += 1;
        Some(x.program.turn_limit).filter(|&limit| x.thread().all_turns > limit)
    });
    if let Some(Some(limit)) = over {
        give_up(site, format_args!("{limit} turns of loops"), RAISE_TURNS);
    }
}

#[inline]
pub(super) fn count_contended(site: Site) {
    let count = with(|x| {
        let thread = x.thread();
        thread.contended += u32::from(!thread.is_probing());
        thread.contended
    });
    if count > CONTENDED_LIMIT {
        let what = format_args!("{CONTENDED_LIMIT} atomic accesses to shared memory");
        give_up(site, what, FIXED);
    }
}

pub(super) fn are_half_used(x: &Execution) -> bool {
    let thread = &x.threads[x.current];
    thread.all_turns.max(thread.work / WORK_PER_TURN) >= x.program.turn_limit / 2
}

/// Counts a plain access or a call. `depth` is 1 on entering a function, -1 on leaving one.
#[inline]
pub(crate) fn count_work(site: Site, depth: i32) {
    let is_over = when_on(|x| {
        let thread = &mut x.threads[x.current];
        thread.work += 1;
        thread.depth = thread.depth.saturating_add_signed(depth);
        thread.depth > x.program.depth_limit || thread.work / WORK_PER_TURN > x.program.turn_limit
    });
    if is_over == Some(true) {
        blame_work(site);
    }
}

#[cold]
fn blame_work(site: Site) -> ! {
    let (depth, limit, work) = with(|x| (x.thread().depth, x.program.depth_limit, x.thread().work));
    if depth > limit {
        let advice = "If it does end, raise the limit with --depth or Model::depth_limit.";
        give_up(site, format_args!("{limit} nested calls"), advice);
    }
    give_up(site, format_args!("{work} accesses and calls"), RAISE_TURNS)
}

pub(crate) fn give_up(site: Site, after: Arguments<'_>, advice: &str) -> ! {
    let (who, is_c) = with(|x| (x.who(), x.thread().depth > 0));
    let waiting = match is_c {
        true => "change nothing as it turns",
        false => {
            "use the checker's atomics, write nothing, and call kslots_check::hint::spin_loop or \
                  Platform::relax"
        }
    };
    let message = format!(
        "{who} has not finished after {after}, at {site}. {advice} A loop that waits for another \
         thread must {waiting}."
    );
    fail(FailureKind::EndlessLoop, message)
}

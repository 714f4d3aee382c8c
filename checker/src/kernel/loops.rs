//! Turns of C's loops that change nothing.
//!
//! Such an *idle* turn ends as it began, so an execution without it shows the same and is ordered
//! no more. The thread stalls there instead of going round again. That makes a wait, and a retry
//! after a failed `cmpxchg()`, cost one execution rather than one for each number of turns.

use super::{limits, waiting};
use crate::data::{Seen, Site};
use crate::state::thread::{Reason, Stall, has_changed};
use crate::state::turns::Turn;
use crate::state::{Execution, engine, is_on, with};

/// Begins a turn. `last` is the one before, and `has_moved` says whether the loop's registers have
/// changed since that began.
#[inline]
pub(crate) fn turn(last: Turn, has_moved: bool, site: Site) -> Turn {
    limits::count_turn(site);
    if !is_on() {
        return Turn::default();
    }
    if last.clock == 0 && with(|x| x.survey.waits_at.contains(&site)) {
        engine().relax();
    }
    let next = with(begin);
    if has_moved || last.clock == 0 || last.holdings != next.holdings {
        return next;
    }
    match with(|x| idle(x, last, site)) {
        Some(stall) => waiting::stall_on(stall),
        None => return next,
    }
    with(begin)
}

#[inline]
fn begin(x: &mut Execution) -> Turn {
    let thread = x.thread();
    (thread.turns).begin(thread.masks, thread.cpu, thread.rcu_depth)
}

fn idle(x: &mut Execution, turn: Turn, site: Site) -> Option<Stall> {
    let (is_real_time, thread) = (x.engine().runs_in_real_time(), &x.threads[x.current]);
    // A port must take the same steps as its Rust, whose loops the checker cannot see.
    let may_stall = x.is_racing() && (!is_real_time || x.program.globals.is_some());
    if !may_stall || thread.frames.has_changed_since(turn.clock) {
        return None;
    }
    let watched: Vec<Seen> = thread.turns.idle_reads(turn)?;
    let may_race = thread.turns.has_read_plainly(turn);
    if let Some(probe) = &mut x.thread().probe {
        probe.is_idle = true;
        return None;
    }
    if is_real_time && has_changed(&watched) {
        return None;
    }
    Some(Stall {
        watched,
        reason: Reason::Idle { may_race },
        site,
    })
}

//! Running a model's executions as the explorer directs.

use super::ops::Lkmm;
use super::run::on;
use super::verdict::Verdict;
use crate::engine::search::{Count, Ending};
use crate::engine::threads::Threads;
use crate::kernel::lifecycle;
use crate::lkmm::{Explorer, OpenSections, Settings};
use crate::state::fiber::Fiber;
use crate::state::with;

/// Explores executions in which at most `bound` steps take other than their first choice.
pub(crate) fn explore(bound: Option<u8>, count: &mut Count) -> Ending {
    on(|run, x| {
        run.explorer = Explorer::new(Settings {
            threads: x.main(),
            open_sections: OpenSections {
                rcu: true,
                srcu: !x.survey.hands_over_srcu,
            },
            skips_barriers: true,
            bound,
        });
    });
    loop {
        if !count.admit() {
            return Ending::Failed;
        }
        let outcomes = with(|x| x.coverage.outcomes.len());
        let verdict = run_threads();
        if verdict != Verdict::Complete {
            with(|x| x.coverage.outcomes.truncate(outcomes));
        }
        match verdict {
            Verdict::Outdated => return Ending::Restart,
            Verdict::Dropped => {}
            Verdict::Complete if Fiber::new(lifecycle::end).resume() => {}
            Verdict::Complete | Verdict::Failed => {
                on(|run, x| run.tell(x));
                return Ending::Failed;
            }
        }
        if !on(|run, _| run.explorer.advance()) {
            return Ending::Complete;
        }
    }
}

fn run_threads() -> Verdict {
    on(|run, x| run.begin(x.main()));
    let Some(mut threads) = Threads::new(&Lkmm) else {
        return Verdict::Failed;
    };
    while let Some(thread) = on(|run, _| run.explorer.next_thread()) {
        threads.resume(thread);
        if let Some(verdict) = on(|run, x| run.after_turn(x, thread)) {
            return verdict;
        }
    }
    on(|run, x| run.conclude(x))
}

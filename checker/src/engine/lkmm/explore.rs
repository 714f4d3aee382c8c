//! Running a model's executions as the explorer directs.

use std::time::Instant;

use super::ops::Lkmm;
use super::run::on;
use super::verdict::Verdict;
use crate::engine::search::{Count, Ending};
use crate::engine::threads::Threads;
use crate::engine::workers::{SLICE, Workers};
use crate::kernel::lifecycle;
use crate::lkmm::{Explorer, Frontier, OpenSections, Settings, Task};
use crate::state::fiber::Fiber;
use crate::state::with;

/// A search that has run this many executions sends out scouts, each of at most as many again.
const SCOUT_AFTER: u64 = 1000;

/// Explores executions in which at most `bound` steps take other than their first choice.
pub(crate) fn explore(bound: Option<u8>, count: &mut Count) -> Ending {
    install(Explorer::new(settings(bound)));
    search(SCOUT_AFTER, count)
        .or_else(|| scout(bound, count))
        .or_else(|| slice(count))
        .or_else(|| Some(share(Workers::new()?, bound, count)))
        .or_else(|| search(u64::MAX, count))
        .expect("the count has a limit")
}

fn settings(bound: Option<u8>) -> Settings {
    with(|x| Settings {
        threads: x.main(),
        open_sections: OpenSections {
            rcu: true,
            srcu: !x.survey.hands_over_srcu,
        },
        skips_barriers: true,
        bound,
    })
}

/// Returns the one that it replaces.
fn install(explorer: Explorer) -> Explorer {
    on(|run, _| std::mem::replace(&mut run.explorer, explorer))
}

/// Tries the executions with few departures, wherever those are. Depth first, an early departure
/// comes last, and with it a shallow bug, or news for the survey that wastes all the work so far.
fn scout(bound: Option<u8>, count: &Count) -> Option<Ending> {
    let search_proper = install(Explorer::default());
    for departures in (1..=3).take_while(|&few| bound.is_none_or(|bound| few < bound)) {
        install(Explorer::new(settings(Some(departures))));
        match search(SCOUT_AFTER, &mut count.clone()) {
            Some(Ending::Complete) | None if !with(|x| x.plans_are_outdated()) => {}
            news => return news,
        }
    }
    install(search_proper);
    None
}

/// Shares the rest of the search out.
fn share(mut workers: Workers<Task>, bound: Option<u8>, count: &mut Count) -> Ending {
    let mut frontier = Frontier::new(on(|run, _| run.explorer.pause()), bound);
    let work = |task: &Task, mut count: Count| {
        let before = count.0;
        install(Explorer::resume(settings(bound), task.clone()));
        match slice(&mut count) {
            Some(ending) if with(|x| x.plans_are_outdated()) => Err(ending),
            Some(Ending::Complete) | None => Ok(on(|run, x| {
                (run.explorer.pause(), count.0 - before, x.events.struck)
            })),
            Some(news) => Err(news),
        }
    };
    loop {
        while let Some(task) = (workers.idle() > 0)
            .then(|| frontier.claim(workers.idle() > 1))
            .flatten()
        {
            workers.start(task, |task| work(task, *count).ok());
        }
        let Some((task, result)) = workers.wait() else {
            return Ending::Complete;
        };
        match result.map_or_else(|| work(&task, *count), Ok) {
            Ok((rest, executions, struck)) => {
                frontier.give_back(rest);
                count.0 += executions;
                with(|x| x.events.struck |= struck);
            }
            Err(news) => return news,
        }
    }
}

/// Goes on for a while. `None` if there are more executions.
fn slice(count: &mut Count) -> Option<Ending> {
    let start = Instant::now();
    loop {
        let ending = step(count);
        if ending.is_some() || start.elapsed() > SLICE {
            return ending;
        }
    }
}

/// Goes on for at most this many executions. `None` if there are more.
fn search(executions: u64, count: &mut Count) -> Option<Ending> {
    (0..executions).find_map(|_| step(count))
}

/// Runs the next execution. `None` if the search goes on.
fn step(count: &mut Count) -> Option<Ending> {
    if !count.admit() {
        return Some(Ending::Failed);
    }
    let outcomes = with(|x| x.coverage.outcomes.len());
    let verdict = match run_threads() {
        verdict if verdict == Verdict::Outdated || !on(|run, x| run.promote(x)) => verdict,
        _ => Verdict::Outdated,
    };
    if verdict != Verdict::Complete {
        with(|x| x.coverage.outcomes.truncate(outcomes));
    }
    match verdict {
        Verdict::Outdated => return Some(Ending::Restart),
        Verdict::Dropped => {}
        Verdict::Complete if Fiber::new(lifecycle::end).resume() => {}
        Verdict::Complete | Verdict::Failed => {
            on(|run, x| run.tell(x));
            return Some(Ending::Failed);
        }
    }
    on(|run, x| x.plans_are_outdated() || !run.explorer.advance()).then_some(Ending::Complete)
}

fn run_threads() -> Verdict {
    on(|run, x| run.begin(x.main()));
    let Some(mut threads) = Threads::new(&Lkmm) else {
        return Verdict::Failed;
    };
    on(|run, x| x.spawned().for_each(|thread| run.explorer.retire(thread)));
    while let Some(thread) = on(|run, _| run.explorer.next_thread()) {
        threads.resume(thread);
        if let Some(verdict) = on(|run, x| run.after_turn(x, thread)) {
            return verdict;
        }
    }
    on(|run, x| run.conclude(x))
}

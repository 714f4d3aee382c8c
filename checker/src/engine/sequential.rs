//! Every sequentially consistent schedule, by depth-first search over states.
//!
//! Each thread is a fiber that stops before every contended access. The search tries each
//! thread that can run, in every state that it has not met before. It owes nothing to loom, and
//! it orders calls in real time, which loom cannot.

use super::fiber::{self, Fiber};
use super::{Count, Ending, Met};
use crate::execution::{self, MAIN, Mode, is_on, with};

/// Hands control to the scheduler.
pub(crate) fn let_others_run() {
    with(|x| x.thread().seen.add(u128::MAX));
    fiber::suspend();
    with(|x| x.thread().fresh = true);
}

#[inline]
pub(crate) fn before_contended_step() {
    if !with(|x| x.thread().fresh || x.thread().is_probing()) {
        let_others_run();
    }
    with(|x| x.thread().fresh = false);
}

/// A follower stops before every step, since it must match a schedule that it did not make.
#[inline]
pub(crate) fn before_followed_step(compared: bool) {
    if is_on() && with(|x| x.mode == Mode::Following && !x.thread().is_probing()) {
        with(|x| x.thread().at_compared = compared);
        let_others_run();
    }
}

/// The threads of one execution.
pub(crate) struct Threads(Vec<Fiber>);

impl Threads {
    /// Runs the set-up, and each thread up to its first stop. `None` if that fails.
    pub(crate) fn start(mode: Mode) -> Option<Self> {
        Fiber::new(move || execution::begin(mode))
            .resume()
            .then_some(())?;
        let count = with(|x| x.program.threads.len());
        let mut threads = Self(
            (0..count)
                .map(|_| Fiber::new(execution::run_thread))
                .collect(),
        );
        (0..count)
            .all(|thread| threads.resume(thread))
            .then_some(threads)
    }

    /// Runs `thread` to its next stop. False if the execution has failed.
    pub(crate) fn resume(&mut self, thread: usize) -> bool {
        with(|x| x.current = thread);
        self.0[thread].resume()
    }

    /// Runs the threads to their end and then the final check. `choose` picks from a set of those
    /// that can run. False if the execution has failed.
    pub(crate) fn finish(mut self, mut choose: impl FnMut(u8) -> usize) -> bool {
        loop {
            let (ready, live) = with(|x| {
                let threads = x.threads[..MAIN].iter().rev();
                threads.fold((0, false), |(ready, live), t| {
                    (ready << 1 | u8::from(t.can_run()), live | !t.finished)
                })
            });
            let next = match ready {
                0 if !live => return Fiber::new(execution::end).resume(),
                0 => with(|x| x.unstick()),
                _ => Some(choose(ready)),
            };
            if !next.is_some_and(|thread| self.resume(thread)) {
                return false;
            }
        }
    }
}

/// A state in which several threads could run.
struct Choice {
    chosen: usize,
    untried: u8,
}

/// Explores schedules with at most `bound` preemptions, and calls `passed` after each that passes.
pub(crate) fn explore(
    bound: Option<u8>,
    count: &mut Count,
    passed: &mut dyn FnMut() -> bool,
) -> Ending {
    let mut path: Vec<Choice> = Vec::new();
    let mut met = Met::default();
    loop {
        let (mut depth, mut last, mut preemptions, mut known) = (0, MAIN, 0, false);
        let choose = |ready: u8| {
            let can_stay = ready & 1 << last != 0;
            let mut chosen = if can_stay {
                last
            } else {
                ready.trailing_zeros() as usize
            };
            let must_stay = can_stay && bound == Some(preemptions);
            if !(ready.is_power_of_two() || must_stay || known) {
                if let Some(choice) = path.get(depth) {
                    chosen = choice.chosen;
                } else if met.insert(
                    with(|x| x.state(bound.map(|_| last))),
                    bound.map_or(0, |_| preemptions),
                ) {
                    path.push(Choice {
                        chosen,
                        untried: ready & !(1 << chosen),
                    });
                } else {
                    // All that can follow has been explored. The rest only runs to its end.
                    known = true;
                }
                depth += 1;
            }
            preemptions = preemptions.saturating_add(u8::from(can_stay && chosen != last));
            last = chosen;
            chosen
        };
        let ok = count.admit()
            && Threads::start(Mode::Sequential).is_some_and(|threads| threads.finish(choose));
        if !ok || !passed() {
            return Ending::Failed;
        }
        if with(|x| x.survey.grew) {
            return Ending::Restart;
        }
        while path.pop_if(|choice| choice.untried == 0).is_some() {}
        let Some(choice) = path.last_mut() else {
            return Ending::Complete;
        };
        choice.chosen = choice.untried.trailing_zeros() as usize;
        choice.untried &= choice.untried - 1;
    }
}

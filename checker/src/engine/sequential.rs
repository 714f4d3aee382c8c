//! Every sequentially consistent schedule, by depth-first search over states.
//!
//! Each thread is a coroutine that stops before every contended access. The search tries each
//! thread that can run, in every state that it has not met before. It owes nothing to loom, and
//! it orders calls in real time, which loom cannot.

use std::cell::Cell;
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::{Count, Ending, Met, retire, take_stack};
use crate::execution::{self, MAIN, Mode, guarded, is_on, with};

thread_local! {
    /// The running thread's way back to the scheduler.
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(ptr::null()) };
}

/// Hands control to the scheduler.
pub(crate) fn let_others_run() {
    let yielder = YIELDER.get();
    with(|x| x.thread().seen.add(u128::MAX));
    // SAFETY: only a thread's coroutine runs in a sequential mode, and it set its own yielder.
    unsafe { &*yielder }.suspend(());
    YIELDER.set(yielder);
    with(|x| x.thread().fresh = true);
}

#[inline]
pub(crate) fn before_contended_step() {
    if !with(|x| x.thread().fresh) {
        let_others_run();
    }
    with(|x| x.thread().fresh = false);
}

/// A follower stops before every step, since it must match a schedule that it did not make.
#[inline]
pub(crate) fn before_followed_step(compared: bool) {
    if is_on() && with(|x| x.mode == Mode::Following) {
        with(|x| x.thread().at_compared = compared);
        let_others_run();
    }
}

/// The threads of one execution.
pub(crate) struct Threads(Vec<Coroutine<(), (), (), DefaultStack>>);

impl Threads {
    /// Runs the set-up, and each thread up to its first stop. `None` if that fails.
    pub(crate) fn start(mode: Mode) -> Option<Self> {
        guarded(|| execution::begin(mode)).then_some(())?;
        let body = |yielder: &Yielder<(), ()>, ()| {
            YIELDER.set(yielder);
            guarded(execution::run_thread);
        };
        let count = with(|x| x.program.threads.len());
        let mut threads = Self(
            (0..count)
                .map(|_| Coroutine::with_stack(take_stack(), body))
                .collect(),
        );
        (0..count)
            .all(|thread| threads.resume(thread))
            .then_some(threads)
    }

    /// Runs `thread` to its next stop. False if the execution has failed.
    pub(crate) fn resume(&mut self, thread: usize) -> bool {
        with(|x| x.current = thread);
        self.0[thread].resume(());
        with(|x| x.fault.is_none())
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
                0 if !live => return guarded(execution::end),
                0 => with(|x| x.unstick()),
                _ => Some(choose(ready)),
            };
            if !next.is_some_and(|thread| self.resume(thread)) {
                return false;
            }
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.0.drain(..).for_each(retire);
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

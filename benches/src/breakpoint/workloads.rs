//! What the threads ask of a ledger. Each has tasks of its own, and every request must succeed.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, mem};

use crossbeam_utils::CachePadded;
use kslots::breakpoint::Kind::Data;
use kslots::breakpoint::{Builder, Ledger, Registers, Reservation, Target, Task};

use super::{Baseline, Breakpoint, SLOTS};
use crate::harness::timed;

/// How many tasks a thread makes single requests for, in turn. The others only stay live.
const TIMED_TASKS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) cpus: usize,
    pub(super) tasks: usize,
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tasks on {} CPUs", self.tasks, self.cpus)
    }
}

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) enum TargetKind {
    Task,
    TaskOnCpu,
    Cpu,
}

impl TargetKind {
    #[inline(always)]
    pub(super) fn target<'a>(self, task: &'a Task<'a>, cpu: usize) -> Target<'a> {
        match self {
            Self::Task => Target::task(task),
            Self::TaskOnCpu => Target::task_on(task, cpu),
            Self::Cpu => Target::cpu(cpu),
        }
    }

    /// The same for a baseline.
    #[inline(always)]
    pub(super) fn breakpoint(self, task: usize, cpu: usize, index: usize) -> Breakpoint {
        Breakpoint {
            task: (self != Self::Cpu).then_some(task),
            cpu: (self != Self::Task).then_some(cpu),
            index,
        }
    }

    /// How many unbound breakpoints each task has already. With any, a bound request would cost
    /// the published ledger O(CPUs), which is its worst case and not its usual one.
    pub(super) fn held(self) -> usize {
        if self == Self::TaskOnCpu {
            0
        } else {
            SLOTS - 1
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fork {
    /// One inheritance and one exit.
    Inherit,
    /// The same, with each task in an `Arc`.
    Shared,
    /// A reserve and a release for each breakpoint, as the baselines make them.
    OneByOne,
}

/// A task beside its reservations, as a kernel would lay them out. The fields drop in this order.
struct Thread {
    held: Vec<Reservation<'static>>,
    shared: Option<Arc<Task<'static>>>,
    task: Task<'static>,
}

impl Thread {
    /// The old task exits, and a new one takes its place.
    ///
    /// # Safety
    ///
    /// `this` is valid, nothing else uses it, and it does not move again.
    #[inline(always)]
    unsafe fn renew(
        this: *mut Self,
        ledger: &'static Ledger,
        parents: &[Reservation<'static>],
        how: Fork,
    ) {
        // SAFETY: the task stays put, and is replaced only once nothing borrows it.
        unsafe {
            let (held, shared) = (&mut (*this).held, &mut (*this).shared);
            let task = &raw mut (*this).task;
            match how {
                Fork::Inherit => (*task).exit(),
                Fork::Shared => shared.iter().for_each(|task| task.exit()),
                Fork::OneByOne => {}
            }
            held.clear();
            *task = ledger.task();
            let reserve = |_| ledger.reserve(Target::task(&*task), Data, 1).unwrap();
            match how {
                Fork::Inherit => ledger.inherit(&*task, parents, held).unwrap(),
                Fork::Shared => {
                    let task = shared.insert(Arc::new(ledger.task())).clone();
                    ledger.inherit(task, parents, held).unwrap();
                }
                Fork::OneByOne => held.extend(parents.iter().map(reserve)),
            }
        }
    }
}

/// Counts through a thread's share of the tasks, oldest first, from one slice to the next.
#[derive(Clone, Copy, Default)]
struct Cursor(usize);

impl Cursor {
    fn next(&mut self, share: usize) -> usize {
        self.0 = if self.0 + 1 < share { self.0 + 1 } else { 0 };
        self.0
    }
}

impl Size {
    /// It is never freed, so that a runner can own its tasks.
    fn ledger(self) -> &'static Ledger {
        let ledger = Builder::new()
            .cpus(self.cpus)
            .build(Registers::Shared(SLOTS));
        Box::leak(Box::new(CachePadded::new(ledger.unwrap()))) as &CachePadded<_>
    }

    pub(super) fn forks(self, how: Fork, threads: usize) -> impl FnMut(u64) -> Duration {
        let (ledger, share) = (self.ledger(), self.tasks / threads);
        let parent = Arc::new(ledger.task());
        let parents = [(); SLOTS].map(|()| {
            ledger
                .reserve(Target::task(parent.clone()), Data, 1)
                .unwrap()
        });
        let thread = |_| Thread {
            held: Vec::with_capacity(SLOTS),
            shared: None,
            task: ledger.task(),
        };
        let mut workers = Vec::from_iter(
            (0..threads)
                .map(|_| CachePadded::new((Cursor(0), Vec::from_iter((0..share).map(thread))))),
        );
        let mut run = move |count: u64| {
            timed(&mut workers, |worker| {
                let ((turn, tasks), parents) = (&mut **worker, &parents);
                move || {
                    for _ in 0..count {
                        // SAFETY: the turn is within the vector, which never grows.
                        unsafe {
                            Thread::renew(
                                tasks.as_mut_ptr().add(turn.next(share)),
                                ledger,
                                parents,
                                how,
                            )
                        }
                    }
                }
            })
        };
        run(share as u64);
        run
    }

    pub(super) fn baseline_forks<B: Baseline>(self, threads: usize) -> impl FnMut(u64) -> Duration {
        let (ledger, share) = (B::new(self.cpus, self.tasks, SLOTS), self.tasks / threads);
        let mut turns = vec![CachePadded::new(Cursor(0)); threads];
        move |count| {
            timed(turns.iter_mut().enumerate(), |(thread, turn)| {
                let ledger = &ledger;
                move || {
                    for _ in 0..count {
                        let task = Some(thread * share + turn.next(share));
                        let all = || {
                            (0..SLOTS).map(|index| Breakpoint {
                                task,
                                cpu: None,
                                index,
                            })
                        };
                        all().for_each(|old| ledger.release(thread, old));
                        assert!(all().all(|new| ledger.reserve(thread, new)));
                    }
                }
            })
        }
    }

    pub(super) fn requests(self, kind: TargetKind, threads: usize) -> impl FnMut(u64) -> Duration {
        let (ledger, share) = (self.ledger(), self.tasks / threads);
        let tasks = Vec::from_iter((0..self.tasks).map(|_| ledger.task()));
        for task in tasks.iter().filter(|_| kind.held() > 0) {
            // Held until the task is dropped.
            mem::forget(
                ledger
                    .reserve(Target::task(task), Data, kind.held())
                    .unwrap(),
            );
        }
        move |count| {
            timed(0..threads, |thread| {
                let tasks = &tasks[thread * share..][..TIMED_TASKS];
                move || {
                    for (task, _) in tasks.iter().cycle().zip(0..count) {
                        let target = kind.target(task, thread);
                        drop(ledger.reserve(target, Data, 1).unwrap());
                    }
                }
            })
        }
    }

    pub(super) fn baseline_requests<B: Baseline>(
        self,
        kind: TargetKind,
        threads: usize,
    ) -> impl FnMut(u64) -> Duration {
        let (ledger, share) = (
            B::new(self.cpus, self.tasks, kind.held()),
            self.tasks / threads,
        );
        move |count| {
            timed(0..threads, |thread| {
                let ledger = &ledger;
                move || {
                    for (task, _) in (0..TIMED_TASKS).cycle().zip(0..count) {
                        let breakpoint = kind.breakpoint(thread * share + task, thread, SLOTS - 1);
                        assert!(ledger.reserve(thread, breakpoint));
                        ledger.release(thread, breakpoint);
                    }
                }
            })
        }
    }
}

//! Fences, locks, RCU and the ownership of a CPU, all built from accesses to hidden words.
//!
//! A hidden word that only one thread touches is not contended, so none of this costs a model
//! anything until some thread needs it.

use std::alloc::Layout;

use super::arena::Purpose;
use super::memory::{self, Effect, Op, Place};
use super::waiting::{self, Seen};
use super::{
    Arena, MAIN, MAX_THREADS, Mode, context, delay, fail, heap, is_on, note, when_on, with,
};
use crate::FailureKind;
use crate::engine::{sequential, weak};
use crate::model::{MAX_CPUS, Program};
use crate::step::{Action, Order, Site, Step};

pub(super) const MAX_FUTEXES: usize = 8;

#[derive(Clone, Copy)]
pub(super) enum Word {
    /// Locked by the thread that has preemption off on this CPU.
    Cpu(usize),
    /// Names the thread whose restartable sequence is under way on this CPU.
    Sequence(usize),
    /// Odd while this thread is in a read-side section.
    Reader(usize),
    /// Where this thread's light barriers meet the heavy ones.
    Barrier(usize),
    /// 1 while this thread is to sleep.
    Asleep(usize),
    /// The queue of this futex.
    Futex(usize),
}

pub(super) struct Hidden {
    start: usize,
    /// The CPUs that more than one thread can be on.
    shared_cpus: u64,
    /// The address of each futex met so far.
    pub(super) futexes: Vec<usize>,
}

impl Hidden {
    const THREADS: usize = MAX_THREADS + 1;
    const WORDS: usize = 3 * Self::THREADS + MAX_FUTEXES + 2 * MAX_CPUS;

    pub(super) fn new(program: &Program) -> Self {
        let shared = |&(thread, cpu): &(usize, usize)| {
            program.placements().any(|(t, c)| c == cpu && t != thread)
        };
        let shared_cpus = program
            .placements()
            .filter(shared)
            .fold(0, |cpus, (_, cpu)| cpus | 1 << cpu);
        Self {
            start: 0,
            shared_cpus,
            futexes: Vec::new(),
        }
    }

    pub(super) fn reset(&mut self, arena: &mut Arena) {
        let layout = Layout::new::<[u64; Self::WORDS]>();
        let words = arena
            .allocate(MAIN, layout, Purpose::Checker, Site::Unknown)
            .expect("an empty arena");
        // SAFETY: the memory is fresh, and of this size.
        unsafe { words.write_bytes(0, layout.size()) };
        self.start = words.addr();
        self.futexes.clear();
    }
}

impl Word {
    pub(super) fn place(self) -> Place {
        let index = match self {
            Self::Reader(thread) => thread,
            Self::Barrier(thread) => Hidden::THREADS + thread,
            Self::Asleep(thread) => 2 * Hidden::THREADS + thread,
            Self::Futex(futex) => 3 * Hidden::THREADS + futex,
            Self::Cpu(cpu) => 3 * Hidden::THREADS + MAX_FUTEXES + cpu,
            Self::Sequence(cpu) => 3 * Hidden::THREADS + MAX_FUTEXES + MAX_CPUS + cpu,
        };
        Place {
            address: with(|x| x.hidden.start) + 8 * index,
            size: 8,
        }
    }

    pub(super) fn access(self, op: Op, order: Order) -> Effect {
        // SAFETY: a hidden word is in the arena.
        unsafe { unseen(self.place(), op, order, Site::Unknown) }
    }
}

/// An access that is part of a larger primitive.
///
/// # Safety
///
/// As for `memory::access`.
pub(super) unsafe fn unseen(place: Place, op: Op, order: Order, site: Site) -> Effect {
    sequential::before_followed_step(false);
    // SAFETY: the caller's promise.
    unsafe { memory::access(place, op, order, site) }
}

fn others() -> impl Iterator<Item = usize> {
    let (me, threads) = with(|x| (x.current, x.program.threads.len()));
    (0..threads).filter(move |&thread| thread != me)
}

pub(crate) fn fence(order: Order, site: Site) {
    let Some(Some((order, me, mode))) = when_on(|x| {
        x.is_racing().then(|| {
            let (order, compared) = (x.barriers.pass(site, order), x.compares(site));
            x.record(Step {
                order: Some(order),
                compared,
                ..Step::new(Action::Fence, site)
            });
            (order, x.current, x.mode)
        })
    }) else {
        return;
    };
    if !matches!(mode, Mode::Loom | Mode::Draining) {
        return;
    }
    if order.promises() & Order::Release.promises() != 0 {
        delay::release();
    }
    // A light barrier and a heavy one are ordered one way or the other. Two light ones are not.
    let meet = |thread| _ = Word::Barrier(thread).access(Op::add(0), Order::AcqRel);
    match order {
        Order::Relaxed => {}
        Order::Light => meet(me),
        Order::Heavy => {
            weak::fence(Order::Full);
            others().for_each(meet);
            weak::fence(Order::Full);
        }
        _ => weak::fence(order),
    }
}

/// `smp_mb__before_atomic()` and `smp_mb__after_atomic()`, which are fences only beside a
/// read-modify-write.
pub(crate) fn fence_beside_rmw(before: bool, site: Site) {
    if before {
        with(|x| x.thread().before_rmw = Some(site));
    } else if with(|x| x.thread().after_rmw) {
        fence(Order::Full, site);
    }
}

/// Returns whether it took the lock, and otherwise what it found.
///
/// # Safety
///
/// As for `memory::access`.
unsafe fn attempt(place: Place, site: Site) -> Result<(), Seen> {
    let holder = with(|x| x.current as u64 + 1);
    // SAFETY: the caller's promise.
    let effect = unsafe {
        memory::access(
            place,
            Op::Cas {
                old: 0,
                new: holder,
            },
            Order::Acquire,
            site,
        )
    };
    effect.wrote.map(drop).ok_or(Seen {
        place,
        value: effect.read,
        operand: 0,
    })
}

fn record_lock(action: Action, place: Place, compared: bool, site: Site) {
    when_on(|x| {
        x.thread().after_rmw = action == Action::Lock;
        x.thread().saw(
            Seen {
                place,
                value: 1,
                operand: 0,
            },
            action != Action::FailedLock,
        );
        x.record(Step {
            compared,
            ..Step::at(action, site, place.address)
        });
    });
}

/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn lock(place: Place, site: Site) {
    let compared = memory::before_compared(place, true, site);
    // SAFETY: the caller's promise.
    while let (Err(held), true) = (unsafe { attempt(place, site) }, is_on()) {
        waiting::stall(&[held], waiting::Reason::Lock, site);
    }
    record_lock(Action::Lock, place, compared, site);
}

/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn try_lock(place: Place, site: Site) -> bool {
    let compared = memory::before_compared(place, true, site);
    // SAFETY: the caller's promise.
    let result = unsafe { attempt(place, site) };
    record_lock(
        if result.is_ok() {
            Action::Lock
        } else {
            Action::FailedLock
        },
        place,
        compared,
        site,
    );
    if let Err(held) = result {
        when_on(|x| x.thread().recent.last_mut().map(|seen| *seen = held));
    }
    result.is_ok()
}

/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn unlock(place: Place, site: Site) {
    let compared = memory::before_compared(place, true, site);
    // SAFETY: the caller's promise.
    let holder = unsafe { memory::access(place, Op::swap(0), Order::Release, site) }.read;
    record_lock(Action::Unlock, place, compared, site);
    if holder == 0 && is_on() {
        fail(
            FailureKind::Misuse,
            format!("{} unlocks at {site} what is not locked", with(|x| x.who())),
        );
    }
}

fn shared_cpu() -> Option<Word> {
    when_on(|x| {
        let cpu = x.thread().cpu;
        (x.is_racing() && x.hidden.shared_cpus & 1 << cpu != 0).then_some(Word::Cpu(cpu))
    })?
}

/// The thread can no longer be preempted, which also makes it an RCU reader.
pub(super) fn take_cpu() {
    if let Some(word) = shared_cpu() {
        sequential::before_followed_step(false);
        // SAFETY: a hidden word is in the arena.
        while let Err(held) = unsafe { attempt(word.place(), Site::Unknown) } {
            waiting::stall(&[held], waiting::Reason::Cpu, Site::Unknown);
        }
    }
    enter_reader();
}

pub(super) fn release_cpu() {
    leave_reader();
    shared_cpu().map(|word| word.access(Op::swap(0), Order::Release));
}

fn enter_reader() {
    let (me, depth) = with(|x| {
        x.thread().rcu_depth += 1;
        (x.current, x.thread().rcu_depth)
    });
    if depth == 1 {
        Word::Reader(me).access(Op::add(1), Order::Acquire);
    }
}

fn leave_reader() {
    let (me, depth) = with(|x| {
        x.thread().rcu_depth -= 1;
        (x.current, x.thread().rcu_depth)
    });
    if depth == 0 {
        Word::Reader(me).access(Op::add(1), Order::Release);
    }
}

pub(crate) fn rcu_read_lock(site: Site) {
    if is_on() {
        context::point(true, false);
        enter_reader();
        note("RCU read lock", site);
    }
}

pub(crate) fn rcu_read_unlock(site: Site) {
    if is_on() {
        context::point(true, false);
        if with(|x| x.thread().rcu_depth) == 0 {
            fail(
                FailureKind::Misuse,
                format!("the RCU read lock is not held at {site}"),
            );
        }
        note("RCU read unlock", site);
        leave_reader();
    }
}

/// Each section either ends before this returns, or begins after this began.
pub(crate) fn synchronize_rcu(site: Site) {
    if !is_on() || !with(|x| x.is_racing()) {
        return;
    }
    context::point(true, false);
    note("grace period begins", site);
    implied_fence();
    for word in others().map(Word::Reader) {
        let value = word.access(Op::add(0), Order::AcqRel).read;
        while value % 2 == 1 && word.access(Op::add(0), Order::Acquire).read == value {
            waiting::stall(
                &[Seen {
                    place: word.place(),
                    value,
                    operand: 0,
                }],
                waiting::Reason::Readers,
                site,
            );
        }
    }
    implied_fence();
    note("grace period ends", site);
}

/// A full fence inside one of the kernel's primitives: no step of the code, and not ours to weaken.
pub(crate) fn implied_fence() {
    if when_on(|x| matches!(x.mode, Mode::Loom | Mode::Draining)) == Some(true) {
        delay::release();
        weak::fence(Order::Full);
    }
}

/// Work that runs on the thread that deferred it, once that has nothing else to do.
pub(crate) struct Deferred {
    /// With none, the argument is to be freed.
    pub(crate) function: Option<unsafe extern "C-unwind" fn(usize)>,
    pub(crate) argument: usize,
    /// It waits for a grace period; otherwise for a timer, which is like a spin.
    pub(crate) after_readers: bool,
    pub(crate) site: Site,
}

pub(crate) fn defer(work: Deferred) {
    when_on(|x| x.thread().deferred.push(work));
}

pub(crate) fn run_deferred() {
    while let Some(Some(work)) = when_on(|x| {
        let queue = &mut x.thread().deferred;
        (!queue.is_empty()).then(|| queue.remove(0))
    }) {
        if work.after_readers {
            synchronize_rcu(work.site);
        } else {
            waiting::relax(work.site);
        }
        match work.function {
            // SAFETY: the C gave this function with its argument.
            Some(function) => unsafe { function(work.argument) },
            None => heap::free(work.argument, work.site),
        }
    }
}

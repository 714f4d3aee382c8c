//! Spinning, sleeping and waking.
//!
//! All waiting comes down to a *stall*: the thread has read some values, and would only read them
//! again. It can go on once one of them has changed.

use super::memory::{self, Op, Place};
use super::sync::{MAX_FUTEXES, Word, unseen};
use super::{Execution, MAIN, Mode, Thread, context, fail, is_on, note, when_on, with};
use crate::FailureKind;
use crate::engine::{sequential, weak};
use crate::step::{Action, Order, Site, Step};

/// A value that was read, and what the access would have done with it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Seen {
    pub(super) place: Place,
    pub(super) value: u64,
    pub(super) operand: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    Spin,
    Lock,
    Sleep,
    Readers,
    Cpu,
}

pub(crate) struct Stall {
    watched: Vec<Seen>,
    reason: Reason,
    site: Site,
}

impl Stall {
    fn is_over(&self) -> bool {
        // SAFETY: the stalled thread read these places, and is still in the loop that does.
        self.watched
            .iter()
            .any(|seen| unsafe { seen.place.read() } != seen.value)
    }

    fn describe(&self) -> String {
        let site = self.site;
        match self.reason {
            Reason::Spin => format!("spins at {site}"),
            Reason::Lock => format!("waits for the lock at {site}"),
            Reason::Sleep => format!("sleeps at {site}"),
            Reason::Readers => format!("waits for RCU readers at {site}"),
            Reason::Cpu => "waits for its CPU".into(),
        }
    }
}

impl Thread {
    #[inline]
    pub(crate) fn can_run(&self) -> bool {
        !self.finished
            && self
                .stall
                .as_ref()
                .is_none_or(|stall| self.restless || stall.is_over())
    }

    #[inline]
    pub(super) fn saw(&mut self, seen: Seen, changed_it: bool) {
        if changed_it {
            self.recent.clear();
            self.spun_at = None;
        } else {
            self.recent.push(seen);
        }
    }
}

impl Execution {
    /// No thread can run. Lets a spinner try on its own, or else makes a deadlock of it.
    pub(crate) fn unstick(&mut self) -> Option<usize> {
        let spins = |thread: &Thread| {
            thread
                .stall
                .as_ref()
                .is_some_and(|stall| stall.reason == Reason::Spin)
        };
        let spinner = self.threads.iter().position(spins);
        match spinner {
            Some(thread) => self.threads[thread].restless = true,
            None => self.fault = Some((FailureKind::Deadlock, self.deadlock())),
        }
        spinner
    }

    fn deadlock(&self) -> String {
        let stalls = self
            .threads
            .iter()
            .enumerate()
            .filter_map(|(index, thread)| {
                Some(format!(
                    "{} {}",
                    self.name(index, thread.handler),
                    thread.stall.as_ref()?.describe()
                ))
            });
        format!("nothing can run: {}", stalls.collect::<Vec<_>>().join("; "))
    }
}

pub(super) fn stall(watched: &[Seen], reason: Reason, site: Site) {
    let stall = Stall {
        watched: watched.to_vec(),
        reason,
        site,
    };
    if reason != Reason::Cpu && !stall.is_over() && with(|x| x.thread().promise.is_some()) {
        let (who, what) = (with(|x| x.who()), stall.describe());
        let message = format!("{who} {what}, so it never finishes if the others are frozen here");
        fail(FailureKind::Progress, message);
    }
    let mode = with(|x| {
        if reason != Reason::Cpu {
            x.record(Step::new(Action::Note("waits"), site));
        }
        x.thread().stall = Some(stall);
        x.mode
    });
    match mode {
        Mode::Sequential | Mode::Following => sequential::let_others_run(),
        Mode::Loom | Mode::Draining => weak::stall(),
        Mode::Alone if with(Execution::unstick) == Some(MAIN) => {}
        Mode::Alone => fail(FailureKind::Deadlock, String::new()),
    }
    with(|x| x.thread().stall = None);
}

/// One turn of a loop that waits. A turn that repeats the last one and changes nothing is a stall.
pub(crate) fn relax(site: Site) {
    if !is_on() {
        // A destructor is waiting for a thread that will never run again.
        let why = with(|x| {
            x.thread()
                .panic
                .clone()
                .or(x.fault.clone().map(|(_, message)| message))
        });
        eprintln!(
            "a destructor waits at {site} while the model unwinds from: {}",
            why.unwrap_or_default()
        );
        std::process::abort();
    }
    memory::count_step(site);
    let repeated = with(|x| {
        let thread = x.thread();
        let (before, turn) = thread
            .recent
            .split_at(thread.spun_at.replace(thread.recent.len())?);
        (!thread.restless && !turn.is_empty() && before.ends_with(turn)).then(|| turn.to_vec())
    });
    if let Some(turn) = repeated {
        stall(&turn, Reason::Spin, site);
    }
}

/// A wait queue is a word of 4-bit entries, the oldest lowest: a thread's number plus one, and this.
const EXCLUSIVE: u64 = 8;

fn entries(queue: u64) -> impl Iterator<Item = u64> {
    (0..8)
        .map(move |index| queue >> (4 * index) & 0xf)
        .take_while(|&entry| entry != 0)
}

fn pack(entries: impl Iterator<Item = u64>) -> u64 {
    entries
        .enumerate()
        .map(|(index, entry)| entry << (4 * index))
        .sum()
}

fn without(queue: u64, entry: u64) -> impl Iterator<Item = u64> {
    entries(queue).filter(move |other| other & !EXCLUSIVE != entry & !EXCLUSIVE)
}

/// Each entry, with whether a wake-up of `count` exclusive sleepers takes it.
fn woken(queue: u64, mut count: u64) -> impl Iterator<Item = (u64, bool)> {
    entries(queue).map(move |entry| {
        let taken = entry & EXCLUSIVE == 0 || count > 0;
        count -= u64::from(taken && entry & EXCLUSIVE != 0);
        (entry, taken)
    })
}

/// Changes a queue as if under its lock, and returns what it was.
///
/// # Safety
///
/// As for `memory::access`.
unsafe fn update(
    queue: Place,
    name: &'static str,
    apply: fn(u64, u64) -> u64,
    operand: u64,
    site: Site,
) -> u64 {
    // SAFETY: the caller's promise.
    let effect = unsafe {
        unseen(
            queue,
            Op::Rmw {
                name,
                apply,
                operand,
            },
            Order::AcqRel,
            site,
        )
    };
    note(name, site);
    effect.read
}

/// `prepare_to_wait()`: from here on, a wake-up makes the next sleep return.
///
/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn enqueue(queue: Place, exclusive: bool, killable: bool, site: Site) {
    context::point(true, false);
    memory::count_step(site);
    let me = with(|x| {
        x.thread().sleeps_killably = killable;
        x.current
    });
    Word::Asleep(me).access(Op::swap(1), Order::Acquire);
    let entry = (me as u64 + 1) | if exclusive { EXCLUSIVE } else { 0 };
    let join = |queue, entry| match entries(queue).any(|other| other == entry) {
        true => queue,
        false => pack(entries(queue).chain([entry])),
    };
    // SAFETY: the caller's promise.
    unsafe { update(queue, "joins the queue", join, entry, site) };
}

/// `finish_wait()`. Returns whether the thread was still on the queue.
///
/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn dequeue(queue: Place, site: Site) -> bool {
    let entry = with(|x| x.current as u64 + 1);
    let leave = |queue, entry| pack(without(queue, entry));
    // SAFETY: the caller's promise.
    let before = unsafe { update(queue, "leaves the queue", leave, entry, site) };
    leave(before, entry) != before
}

/// Wakes every sleeper that is not exclusive, and `count` that are.
///
/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn wake(queue: Place, count: u64, site: Site) {
    context::point(true, false);
    let rest = |queue, count| {
        pack(
            woken(queue, count)
                .filter(|(_, taken)| !taken)
                .map(|(entry, _)| entry),
        )
    };
    // SAFETY: the caller's promise.
    let before = unsafe { update(queue, "wakes", rest, count, site) };
    for (entry, _) in woken(before, count).filter(|&(_, taken)| taken) {
        Word::Asleep((entry & !EXCLUSIVE) as usize - 1).access(Op::swap(0), Order::Release);
    }
}

/// Sleeps until woken. False if the time ran out first, which a `timed` sleep may do at any moment.
pub(crate) fn sleep(timed: bool, site: Site) -> bool {
    let Some((me, may_die)) =
        when_on(|x| (x.current, x.thread().killable && x.thread().sleeps_killably))
    else {
        return false;
    };
    let asleep = Word::Asleep(me);
    while asleep.access(Op::add(0), Order::Acquire).read != 0 {
        if may_die {
            note("is killed", site);
            with(|x| x.thread().killed = true);
            return true;
        }
        if timed {
            note("times out", site);
            return false;
        }
        stall(
            &[Seen {
                place: asleep.place(),
                value: 1,
                operand: 0,
            }],
            Reason::Sleep,
            site,
        );
    }
    note("is woken", site);
    true
}

pub(crate) fn is_killed() -> bool {
    with(|x| x.thread().killed)
}

fn futex(address: usize) -> Place {
    let index = with(|x| {
        let futexes = &mut x.hidden.futexes;
        futexes
            .iter()
            .position(|&known| known == address)
            .unwrap_or_else(|| {
                futexes.push(address);
                futexes.len() - 1
            })
    });
    if index >= MAX_FUTEXES {
        fail(
            FailureKind::Limit,
            format!("a model waits on at most {MAX_FUTEXES} words"),
        );
    }
    Word::Futex(index).place()
}

/// False if it timed out.
///
/// # Safety
///
/// As for `memory::access`.
pub(crate) unsafe fn futex_wait(word: Place, expected: u32, timed: bool, site: Site) -> bool {
    let queue = futex(word.address);
    // SAFETY: the caller's promise, and the queue is in the arena.
    unsafe {
        enqueue(queue, true, false, site);
        let unchanged = unseen(word, Op::Load, Order::Relaxed, site).read == u64::from(expected);
        if unchanged && sleep(timed, site) {
            return true;
        }
        // A wake-up that has taken the thread off the queue wins over its time-out.
        !dequeue(queue, site) || !unchanged
    }
}

pub(crate) fn futex_wake(address: usize, count: u32, site: Site) {
    // SAFETY: the queue is in the arena.
    unsafe { wake(futex(address), count.into(), site) }
}

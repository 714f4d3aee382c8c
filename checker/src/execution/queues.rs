//! Wait queues and futexes: sleeping and waking.

use super::memory::{self, Op, Place};
use super::sync::{MAX_FUTEXES, Word, unseen};
use super::waiting::{Reason, Seen, stall};
use super::{context, fail, note, when_on, with};
use crate::FailureKind;
use crate::step::{Order, Site};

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

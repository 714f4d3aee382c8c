//! Wait queues and futexes: sleeping and waking.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::waiting::{self, stall};
use super::{access, context, limits};
use crate::data::{Access, FailureKind, Op, Order, Place, Role, Seen, Site};
use crate::state::hidden::{MAX_KEYS, Word};
use crate::state::thread::Reason;
use crate::state::{fail, note, when_on, with};

/// An entry of a wait queue is a thread's number plus one, and perhaps this.
const EXCLUSIVE: u64 = 0x80;

thread_local! {
    /// A queue is one word of 32 bits, which holds a name for its entries, the oldest first. The
    /// name is their hash, so that it is the same in every execution; 0 names the empty queue.
    static QUEUES: RefCell<FxHashMap<u64, Vec<u8>>> = RefCell::default();
}

fn entries(queue: u64) -> impl Iterator<Item = u64> {
    let known = QUEUES.with_borrow(|queues| queues.get(&queue).cloned());
    known.into_iter().flatten().map(u64::from)
}

fn pack(entries: impl Iterator<Item = u64>) -> u64 {
    let entries: Vec<u8> = entries.map(|entry| entry as u8).collect();
    if entries.is_empty() {
        return 0;
    }
    // It fits a positive `int`, and is odd, so never 0.
    let name = |seed| xxhash_rust::xxh3::xxh3_64_with_seed(&entries, seed) >> 33 | 1;
    QUEUES.with_borrow_mut(|queues| {
        let mut names = (0..u64::MAX).map(name);
        let free =
            names.find(|&name| *queues.entry(name).or_insert_with(|| entries.clone()) == entries);
        free.expect("there are more names than queues")
    })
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
fn update(
    queue: Place,
    name: &'static str,
    apply: fn(u64, u64) -> u64,
    operand: u64,
    site: Site,
) -> u64 {
    let effect = access::unseen(Access::new(
        Role::Hidden,
        queue,
        Op::Rmw {
            name,
            apply,
            operand,
        },
        Order::AcqRel,
        site,
    ));
    note(name, site);
    effect.read
}

/// `prepare_to_wait()`: from here on, a wake-up makes the next sleep return.
pub(crate) fn enqueue(queue: Place, exclusive: bool, killable: bool, site: Site) {
    context::point(true, false);
    limits::count_step(site);
    let me = with(|x| {
        x.thread().sleeps_killably = killable;
        x.current
    });
    access::hidden(Word::Asleep(me), Op::swap(1), Order::Acquire);
    let entry = (me as u64 + 1) | if exclusive { EXCLUSIVE } else { 0 };
    let join = |queue, entry| match entries(queue).any(|other| other == entry) {
        true => queue,
        false => pack(entries(queue).chain([entry])),
    };
    update(queue, "joins the queue", join, entry, site);
}

/// `finish_wait()`. Returns whether the thread was still on the queue.
pub(crate) fn dequeue(queue: Place, site: Site) -> bool {
    let entry = with(|x| x.current as u64 + 1);
    let leave = |queue, entry| pack(without(queue, entry));
    let before = update(queue, "leaves the queue", leave, entry, site);
    leave(before, entry) != before
}

/// Wakes every sleeper that is not exclusive, and `count` that are.
pub(crate) fn wake(queue: Place, count: u64, site: Site) {
    context::point(true, false);
    let rest = |queue, count| {
        pack(
            woken(queue, count)
                .filter(|(_, taken)| !taken)
                .map(|(entry, _)| entry),
        )
    };
    let before = update(queue, "wakes", rest, count, site);
    for (entry, _) in woken(before, count).filter(|&(_, taken)| taken) {
        access::hidden(
            Word::Asleep((entry & !EXCLUSIVE) as usize - 1),
            Op::swap(0),
            Order::Release,
        );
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
    if !timed && !may_die && access::blocking().is_some() {
        context::point(true, false);
        let awake = access::to_word(asleep, Op::Cas { old: 0, new: 0 }, Order::Acquire);
        waiting::await_update(Access { site, ..awake }, Reason::Sleep);
        note("is woken", site);
        return true;
    }
    while access::hidden(asleep, Op::add(0), Order::Acquire).read != 0 {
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
                place: access::place_of(asleep),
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
    match with(|x| x.hidden.futexes.index(address)) {
        Some(index) => access::place_of(Word::Futex(index)),
        None => fail(
            FailureKind::Limit,
            format!("a model waits on at most {MAX_KEYS} words"),
        ),
    }
}

/// False if it timed out.
pub(crate) fn futex_wait(word: Place, expected: u32, timed: bool, site: Site) -> bool {
    let queue = futex(word.address());
    enqueue(queue, true, false, site);
    let load = Access::new(Role::Data, word, Op::Load, Order::Relaxed, site);
    let unchanged = access::unseen(load).read == u64::from(expected);
    if unchanged && sleep(timed, site) {
        return true;
    }
    // A wake-up that has taken the thread off the queue wins over its time-out.
    !dequeue(queue, site) || !unchanged
}

pub(crate) fn futex_wake(address: usize, count: u32, site: Site) {
    wake(futex(address), count.into(), site);
}

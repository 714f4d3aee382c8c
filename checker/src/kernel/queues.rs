//! Wait queues and futexes: sleeping and waking.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::waiting::{self, stall};
use super::{access, context, fences, limits};
use crate::data::extra::ExtraKind;
use crate::data::{Access, FailureKind, Op, Order, Place, Role, Seen, Site};
use crate::state::hidden::{MAX_KEYS, Word};
use crate::state::thread::Reason;
use crate::state::{fail, note, when_on, with};

/// An entry of a wait queue is a thread's number plus one, and two flags.
const THREAD: u64 = 0x3f;
const INTERRUPTIBLE: u64 = 0x40;
const EXCLUSIVE: u64 = 0x80;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskState {
    Uninterruptible,
    Killable,
    Interruptible,
}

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
    entries(queue).filter(move |other| other & THREAD != entry & THREAD)
}

/// Each entry, with whether `wake` takes it: that has the number of exclusive sleepers to take, and
/// above it the flags that a sleeper must have.
fn woken(queue: u64, wake: u64) -> impl Iterator<Item = (u64, bool)> {
    let (mut count, wanted) = (wake as u32, wake >> 32);
    entries(queue).map(move |entry| {
        let taken = entry & wanted == wanted && (entry & EXCLUSIVE == 0 || count > 0);
        count -= u32::from(taken && entry & EXCLUSIVE != 0);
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
    with(|x| x.note_seen());
    note(name, site);
    effect.read
}

/// From here on, a wake-up makes the next sleep return.
fn enqueue(queue: Place, flags: u64, site: Site) {
    context::point(true, false);
    limits::count_step(site);
    let me = with(|x| x.current);
    access::hidden(Word::Asleep(me), Op::swap(1), Order::Acquire);
    // An entry keeps its place, and takes the new flags.
    let join = |queue, entry| {
        let renew = |other| {
            if other & THREAD == entry & THREAD {
                entry
            } else {
                other
            }
        };
        let is_new = entries(queue).all(|other| other & THREAD != entry & THREAD);
        pack(entries(queue).map(renew).chain(is_new.then_some(entry)))
    };
    update(
        queue,
        "joins the queue",
        join,
        (me as u64 + 1) | flags,
        site,
    );
}

/// Returns whether the thread was still on the queue.
fn dequeue(queue: Place, site: Site) -> bool {
    let entry = with(|x| x.current as u64 + 1);
    let leave = |queue, entry| pack(without(queue, entry));
    let before = update(queue, "leaves the queue", leave, entry, site);
    leave(before, entry) != before
}

pub(crate) fn prepare_to_wait(queue: Place, exclusive: bool, state: TaskState, site: Site) {
    with(|x| {
        let thread = x.thread();
        thread.sleeps_killably = state != TaskState::Uninterruptible;
        (thread.queued_at, thread.is_drowsy) = (Some(site), true);
    });
    let flag = |flag, is_set| if is_set { flag } else { 0 };
    let flags = flag(EXCLUSIVE, exclusive) | flag(INTERRUPTIBLE, state == TaskState::Interruptible);
    enqueue(queue, flags, site);
    // Setting the task's state is a full barrier.
    fences::implied(site);
}

pub(crate) fn finish_wait(queue: Place, site: Site) {
    with(|x| (x.thread().queued_at, x.thread().is_drowsy) = (None, false));
    dequeue(queue, site);
}

/// Wakes every sleeper that is not exclusive, and `count` that are. Returns how many of those.
pub(crate) fn wake(queue: Place, count: u32, only_interruptible: bool, site: Site) -> usize {
    context::point(true, false);
    let wake = u64::from(count)
        | if only_interruptible {
            INTERRUPTIBLE << 32
        } else {
            0
        };
    let rest = |queue, wake| {
        pack(
            woken(queue, wake)
                .filter(|(_, taken)| !taken)
                .map(|(entry, _)| entry),
        )
    };
    let before = update(queue, "wakes", rest, wake, site);
    let mut exclusive = 0;
    for (entry, _) in woken(before, wake).filter(|&(_, taken)| taken) {
        let asleep = Word::Asleep((entry & THREAD) as usize - 1);
        access::hidden(asleep, Op::swap(0), Order::Release);
        exclusive += usize::from(entry & EXCLUSIVE != 0);
    }
    exclusive
}

/// Each of a thread's sleeps in turn ends at once, with no wake-up.
fn wakes_spuriously(site: Site) -> bool {
    let strikes = when_on(|x| {
        x.engine().wakes_spuriously() && x.offer_extra(ExtraKind::SpuriousWake, 0, true)
    });
    strikes == Some(true) && {
        note("wakes spuriously", site);
        true
    }
}

/// `schedule_timeout()`; false if the time ran out. A spurious wake-up would show nothing if the
/// caller is known to be a loop that `rechecks`.
pub(crate) fn schedule(timed: bool, rechecks: bool, site: Site) -> bool {
    context::might_schedule(site);
    let is_running = !with(|x| std::mem::take(&mut x.thread().is_drowsy));
    is_running || !rechecks && wakes_spuriously(site) || sleep(timed, site)
}

/// Sleeps until woken. False if the time ran out first, which a `timed` sleep may do at any moment.
fn sleep(timed: bool, site: Site) -> bool {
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
    with(|x| x.thread().sleeps_killably = false);
    enqueue(queue, EXCLUSIVE, site);
    let load = Access::new(Role::Data, word, Op::Load, Order::Relaxed, site);
    let unchanged = access::unseen(load).read == u64::from(expected);
    let sleeps = unchanged && !wakes_spuriously(site);
    if sleeps && sleep(timed, site) {
        return true;
    }
    // A wake-up that has taken the thread off the queue wins over its time-out.
    !dequeue(queue, site) || !sleeps
}

pub(crate) fn futex_wake(address: usize, count: u32, site: Site) {
    wake(futex(address), count, false, site);
}

//! RCU callbacks, work items and `irq_work`.
//!
//! A callback or a work item gets a thread of its own, so it may run at any time after it is
//! queued. An `irq_work` is an interrupt of the thread that queued it.

use super::spawning::{self, Life};
use super::{access, context, fences, rcu, waiting};
use crate::data::program::{Context, FIXED};
use crate::data::{Access, FailureKind, Op, Order, Place, Role, Site};
use crate::state::hidden::{MAX_KEYS, Word};
use crate::state::thread::{Job, Reason};
use crate::state::{fail, is_on, note, when_on, with};

/// The flags of a work item and of an `irq_work`.
const PENDING: u64 = 1;
const BUSY: u64 = 2;

fn defer(what: &str, life: Life, job: Job, site: Site) {
    // In real time, a port must take the same steps as its Rust, which has no such threads.
    let gets_thread =
        with(|x| x.is_racing() && (!x.engine().runs_in_real_time() || x.program.globals.is_some()));
    if gets_thread {
        let name = format!("{what} of {}", with(|x| x.name(x.current, None)));
        spawning::spawn(name, life, job, site);
    } else {
        with(|x| x.thread().deferred.push(job));
    }
}

/// Runs the oldest job that the current thread has queued for itself. False if there is none.
fn run_job() -> bool {
    let job = when_on(|x| (!x.thread().deferred.is_empty()).then(|| x.thread().deferred.remove(0)));
    job.flatten().map(|job| job()).is_some()
}

/// Runs all that is left for the current thread, which has nothing else to do.
pub(super) fn run_deferred() {
    while is_on() && (context::strike_overdue() || run_job()) {}
}

/// `head` is the address of the `rcu_head`.
pub(crate) fn call_rcu(head: usize, callback: Job, site: Site) {
    if !is_on() {
        return;
    }
    context::point(true, false);
    if with(|x| x.threads.iter().any(|t| t.rcu_heads.contains(&head))) {
        context::misuse("queues an rcu_head that is queued already", site);
    }
    let caller = with(|x| {
        x.thread().rcu_heads.push(head);
        x.current
    });
    let job = move || {
        with(|x| x.thread().is_callback |= x.current != caller);
        rcu::synchronize_rcu(site);
        with(|x| x.threads[caller].rcu_heads.retain(|&other| other != head));
        context::run_in(Context::Softirq, callback);
    };
    defer("RCU callback", Life::AwaitsReaders, Box::new(job), site);
}

/// Waits for each callback that is seen to have been queued.
pub(crate) fn rcu_barrier(site: Site) {
    while run_job() {}
    if when_on(|x| x.is_racing()) != Some(true) {
        return;
    }
    fences::implied(site);
    for thread in with(|x| x.spawned()) {
        let life = access::hidden(Word::Life(thread), Op::Load, Order::Acquire).read;
        if life == Life::AwaitsReaders as u64 {
            spawning::join(thread, site);
        }
    }
    fences::implied(site);
}

/// Changes an item's flags, and returns what they were.
fn update(flags: Place, op: Op, site: Site) -> u64 {
    access::unseen(Access::new(Role::Hidden, flags, op, Order::Full, site)).read
}

fn await_idle(flags: Place, site: Site) {
    context::point(true, false);
    let idle = Op::Cas { old: 0, new: 0 };
    let idle = Access::new(Role::Hidden, flags, idle, Order::Acquire, site);
    waiting::await_update(idle, Reason::Join);
}

/// Runs `run` while no other thread runs this work item, which it may free.
fn exclusively(flags: Place, site: Site, run: impl FnOnce()) {
    let Some(work) = with(|x| x.hidden.works.index(flags.address())) else {
        let message = format!("the work at {site} passes the limit of {MAX_KEYS} items. {FIXED}");
        fail(FailureKind::Limit, message)
    };
    let take = access::to_word(Word::Work(work), access::claim(), Order::Acquire);
    waiting::await_update(Access { site, ..take }, Reason::Join);
    run();
    access::release(Role::Hidden, take.place, site);
}

/// False if it was pending already.
pub(crate) fn queue_work(flags: Place, function: Job, site: Site) -> bool {
    context::point(true, false);
    if !is_on() || update(flags, Op::or(PENDING), site) & PENDING != 0 {
        return false;
    }
    note("queues work", site);
    let run = move || {
        exclusively(flags, site, || {
            update(flags, Op::and(!PENDING), site);
            let outer = with(|x| x.thread().work_item.replace(flags.address()));
            context::run_in(Context::Task, function);
            with(|x| x.thread().work_item = outer);
        });
    };
    if with(|x| x.thread().work_item) == Some(flags.address()) {
        // It cannot begin before this run ends, and an item that polls is like a loop that spins.
        let again = move || {
            waiting::relax(site);
            run();
        };
        with(|x| x.thread().deferred.push(Box::new(again)));
    } else {
        defer("work", Life::Started, Box::new(run), site);
    }
    true
}

/// Waits until the item is neither pending nor running.
pub(crate) fn flush_work(flags: Place, site: Site) {
    while run_job() {}
    if is_on() {
        await_idle(flags, site);
        exclusively(flags, site, || note("work is flushed", site));
    }
}

/// False if it was pending already.
pub(crate) fn irq_work_queue(flags: Place, function: Job, site: Site) -> bool {
    context::point(true, false);
    if !is_on() || update(flags, Op::or(PENDING | BUSY), site) & PENDING != 0 {
        return false;
    }
    if with(|x| x.event_count()) >= u32::BITS as usize {
        let message = format!("the irq_work at {site} passes the limit of 32 events. {FIXED}");
        fail(FailureKind::Limit, message);
    }
    note("queues irq_work", site);
    let run = move || {
        update(flags, Op::and(!PENDING), site);
        function();
        // Linux too uses the item once more, so its function may not free it.
        update(flags, Op::Cas { old: BUSY, new: 0 }, site);
    };
    with(|x| x.thread().irq_work.push(Box::new(run)));
    context::point(true, false);
    true
}

pub(crate) fn irq_work_sync(flags: Place, site: Site) {
    if is_on() {
        await_idle(flags, site);
    }
}

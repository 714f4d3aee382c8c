//! Threads that other threads start.

use super::{access, context, waiting};
use crate::data::extra::{Extra, ExtraKind};
use crate::data::program::{FIXED, MAX_THREADS};
use crate::data::{Access, FailureKind, Op, Order, Site};
use crate::state::hidden::Word;
use crate::state::thread::{Job, Reason};
use crate::state::{Execution, engine, fail, note, with};

/// What a thread's hidden word holds. It is 0 until the thread is started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Life {
    Started = 1,
    /// Started, to run an RCU callback.
    AwaitsReaders,
    Ended,
}

/// Starts a thread on the current one's CPU, and returns its number. It sees all that came before.
pub(crate) fn spawn(name: String, life: Life, job: Job, site: Site) -> usize {
    let extra = with(|x| {
        x.note_seen();
        x.thread().children += 1;
        x.thread().turns.effect();
        Extra {
            kind: ExtraKind::Thread,
            thread: x.current,
            nth: x.thread().children - 1,
        }
    });
    let has_room = |x: &Execution| x.main() < MAX_THREADS || x.extras.threads.contains(&extra);
    let Some(child) = with(|x| has_room(x).then(|| x.find_thread(extra))?) else {
        // Below the limit, the driver makes room and starts again.
        let message = format!(
            "{name}, started at {site}, passes the limit of {MAX_THREADS} threads. {FIXED}"
        );
        fail(FailureKind::Limit, message)
    };
    access::hidden(Word::Life(child), Op::swap(life as u64), Order::Release);
    note("starts a thread", site);
    with(|x| {
        let cpu = x.thread().cpu;
        let thread = &mut x.threads[child];
        (thread.name, thread.job) = (Some(name), Some(job));
        (thread.cpu, thread.finished) = (cpu, false);
    });
    engine().start(child);
    child
}

/// Runs the current thread, which another has started. `finish` ends its code.
pub(super) fn run(finish: fn()) {
    let (me, job) = with(|x| (x.current, x.thread().job.take()));
    access::hidden(Word::Life(me), Op::add(0), Order::Acquire);
    job.expect("a thread runs only once it is started")();
    finish();
    access::hidden(Word::Life(me), Op::swap(Life::Ended as u64), Order::Release);
}

/// Waits for a thread that has been started, and sees all that it did.
pub(crate) fn join(thread: usize, site: Site) {
    context::point(true, false);
    let (old, new) = (Life::Ended as u64, Life::Ended as u64);
    let ended = access::to_word(Word::Life(thread), Op::Cas { old, new }, Order::Acquire);
    waiting::await_update(Access { site, ..ended }, Reason::Join);
    note("joins a thread", site);
}

//! The real machine, with a count of what each thread does on it.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Instant;

use kslots::platform::{
    Atomic, Atomics, Locks, Machine, Native, Observer, Platform, RseqArea, Sequences, Sleep,
};

/// `Native`, but that a word may be reserved once in `PERIOD` takes.
pub enum Counting<const PERIOD: u64 = { Native::RESERVE_PERIOD }> {}

/// Reserves a word again as soon as it may, so that nearly every steal has to revoke.
pub type Eager = Counting<1>;

// SAFETY: its machine passes each operation on to `Native`, and counting does not unwind.
unsafe impl<const PERIOD: u64> Platform for Counting<PERIOD> {
    const RESERVE_PERIOD: u64 = PERIOD;
    const CPU_IS_RSEQS: bool = Native::CPU_IS_RSEQS;

    fn machine() -> impl Machine {
        Counter
    }
}

#[derive(Clone, Copy)]
pub enum Event {
    Load,
    Store,
    /// An atomic read-modify-write.
    Locked,
    /// A fence, or either half of a barrier pair that may be one.
    Fence,
    /// A restartable sequence that stored.
    Commit,
    Reservation,
    Revocation,
    RestartBarrier,
    /// A CPU serialized, to run an XOL slot.
    Serialization,
    Wait,
    Wake,
}

const EVENTS: usize = Event::Wake as usize + 1;

thread_local!(static COUNTS: [Cell<u64>; EVENTS] = const { [const { Cell::new(0) }; EVENTS] });

impl Event {
    /// How many this thread has made. Those of a signal handler may be lost.
    pub fn count(self) -> u64 {
        COUNTS.with(|counts| counts[self as usize].get())
    }

    fn note(self) {
        COUNTS.with(|counts| counts[self as usize].update(|count| count + 1));
    }
}

/// How many of each of these events this thread makes in `work`.
pub fn count<const N: usize>(events: [Event; N], work: impl FnOnce()) -> [u64; N] {
    let before = events.map(Event::count);
    work();
    std::array::from_fn(|which| events[which].count() - before[which])
}

struct Counter;

impl Atomics for Counter {
    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        Event::Load.note();
        Native::load(atomic, order)
    }

    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        Event::Store.note();
        Native::store(atomic, value, order);
    }

    fn compare_exchange<A: Atomic>(
        atomic: &A,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        Event::Locked.note();
        Native::compare_exchange(atomic, current, new, order)
    }

    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        Event::Locked.note();
        Native::swap(atomic, value, order)
    }

    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        Event::Locked.note();
        Native::fetch_add(atomic, value, order)
    }

    fn fence(order: Ordering) {
        Event::Fence.note();
        Native::fence(order);
    }

    fn light_barrier() {
        Event::Fence.note();
        Native::light_barrier();
    }

    fn heavy_barrier() {
        Event::Fence.note();
        Native::heavy_barrier();
    }

    fn try_heavy_barrier() -> bool {
        Event::Fence.note();
        Native::try_heavy_barrier()
    }
}

impl Locks for Counter {}

impl Sleep for Counter {
    fn wait(word: &AtomicU32, expected: u32, deadline: Option<Instant>) -> bool {
        Event::Wait.note();
        Native::wait(word, expected, deadline)
    }

    fn wake(word: &AtomicU32, sleepers: u32) {
        Event::Wake.note();
        Native::wake(word, sleepers);
    }
}

impl Sequences for Counter {
    fn has_sequences() -> bool {
        Native::has_sequences()
    }

    fn rseq_area() -> RseqArea {
        Native::rseq_area()
    }

    fn prepare_sequences() -> bool {
        Native::prepare_sequences()
    }

    fn may_reserve_for(cpu: usize) -> bool {
        Native::may_reserve_for(cpu)
    }

    fn replace_on(
        area: RseqArea,
        cpu: usize,
        word: &AtomicU64,
        current: u64,
        new: u64,
        order: Ordering,
    ) -> bool {
        let stored = Native::replace_on(area, cpu, word, current, new, order);
        if stored {
            Event::Commit.note();
        }
        stored
    }

    fn restart_barrier(cpu: usize) -> bool {
        Event::RestartBarrier.note();
        Native::restart_barrier(cpu)
    }
}

impl Observer for Counter {
    fn reached(path: &'static str) {
        match path {
            "shards: reserve" => Event::Reservation.note(),
            "shards: revoke" => Event::Revocation.note(),
            "xol: serialize" => Event::Serialization.note(),
            _ => {}
        }
    }
}

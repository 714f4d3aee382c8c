//! A platform on which a test chooses the CPU number, sees each access, and interrupts any step.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use kslots::platform::{self, Atomic, Atomics, Platform};

/// Real atomics, under the control of the calling thread's script.
pub enum Scripted<const HOME_CELLS: usize = 8> {}

/// One access to shared memory.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub address: usize,
    pub len: usize,
    /// A failed compare-and-swap counts, since it takes the line.
    pub writes: bool,
    /// What a compare-and-swap replaced, if it succeeded.
    pub replaced: Option<u64>,
}

/// The bytes that CPUs must keep apart.
pub const LINE: usize = align_of::<CachePadded<u8>>();

impl Access {
    /// The numbers of the lines that it touches.
    pub fn lines(&self) -> Range<usize> {
        self.address / LINE..(self.address + self.len).div_ceil(LINE)
    }
}

/// Whether `writer` writes a line that `user` touches. It must write something.
pub fn disturbs(writer: &[Access], user: &[Access]) -> bool {
    let writes = writer.iter().filter(|access| access.writes);
    let written = BTreeSet::from_iter(writes.flat_map(Access::lines));
    assert!(!written.is_empty());
    let mut used = user.iter().flat_map(Access::lines);
    used.any(|line| written.contains(&line))
}

/// More steps than this in one interrupted call, its interrupt included, is a spin.
const MOST_STEPS: usize = 100_000;

#[derive(Clone, Copy)]
struct Interrupt {
    at: usize,
    steps: usize,
    handler: *const dyn Fn(),
}

thread_local! {
    static CPU: Cell<usize> = const { Cell::new(0) };
    static TRACE: RefCell<Option<Vec<Access>>> = const { RefCell::new(None) };
    static INTERRUPT: Cell<Option<Interrupt>> = const { Cell::new(None) };
}

/// Sets this thread's CPU number.
pub fn move_to(cpu: usize) {
    CPU.set(cpu);
}

/// The accesses that `body` makes.
pub fn trace(body: impl FnOnce()) -> Vec<Access> {
    TRACE.set(Some(Vec::new()));
    body();
    TRACE.take().unwrap()
}

/// A place to interrupt: before or after one of a call's atomic operations.
pub struct Step {
    at: usize,
    reached: Cell<bool>,
}

impl Step {
    /// Runs `call`, frozen at this step while `handler` runs, as a signal or a preemption would
    /// leave it. If the call is too short, the handler runs after it. Panics if either spins.
    pub fn interrupt<R>(&self, call: impl FnOnce() -> R, handler: impl Fn()) -> R {
        struct Disarm;
        impl Drop for Disarm {
            fn drop(&mut self) {
                INTERRUPT.set(None);
            }
        }

        let _disarm = Disarm;
        // SAFETY: only the lifetime changes, and `Disarm` drops the pointer before that ends.
        let erased = unsafe { std::mem::transmute::<&dyn Fn(), *const dyn Fn()>(&handler) };
        INTERRUPT.set(Some(Interrupt {
            at: self.at,
            steps: 0,
            handler: erased,
        }));
        let result = call();
        self.reached.set(INTERRUPT.take().unwrap().steps > self.at);
        if !self.reached.get() {
            handler();
        }
        result
    }
}

/// Runs `scenario` once for each step of the call that it interrupts.
pub fn at_every_step(scenario: impl Fn(&Step)) {
    for at in 0.. {
        let step = Step {
            at,
            reached: Cell::new(false),
        };
        scenario(&step);
        if !step.reached.get() {
            assert!(at > 0, "nothing was interrupted");
            return;
        }
    }
}

fn step() {
    let Some(interrupt) = INTERRUPT.get() else {
        return;
    };
    if interrupt.steps == MOST_STEPS {
        INTERRUPT.set(None);
        panic!(
            "a call spins while another is frozen at step {}",
            interrupt.at
        );
    }
    INTERRUPT.set(Some(Interrupt {
        steps: interrupt.steps + 1,
        ..interrupt
    }));
    if interrupt.steps == interrupt.at {
        // SAFETY: `Step::interrupt` is running, so its handler is alive.
        unsafe { (*interrupt.handler)() }
    }
}

fn note(address: *const u8, len: usize, writes: bool, replaced: Option<u64>) {
    TRACE.with_borrow_mut(|trace| {
        if let Some(trace) = trace {
            trace.push(Access {
                address: address.addr(),
                len,
                writes,
                replaced,
            });
        }
    });
}

/// Runs one atomic operation, which returns its result and what it replaced.
fn atomically<A, R>(
    atomic: *const A,
    writes: bool,
    operation: impl FnOnce() -> (R, Option<u64>),
) -> R {
    step();
    let (result, replaced) = operation();
    note(atomic.cast(), size_of::<A>(), writes, replaced);
    step();
    result
}

// SAFETY: each operation is the machine's own. One unwinds only to fail a test.
unsafe impl<const HOME_CELLS: usize> Platform for Scripted<HOME_CELLS> {
    const HOME_CELLS: usize = HOME_CELLS;

    fn cpu() -> usize {
        CPU.get()
    }

    fn machine() -> impl platform::Machine {
        ScriptedMachine
    }
}

struct ScriptedMachine;

impl Atomics for ScriptedMachine {
    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        atomically(atomic, false, || (atomic.load(order), None))
    }

    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        atomically(atomic, true, || (atomic.store(value, order), None));
    }

    fn compare_exchange<A: Atomic>(
        atomic: &A,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        atomically(atomic, true, || {
            let result = atomic.compare_exchange(current, new, order);
            (result, result.ok().map(|()| A::to_bits(current)))
        })
    }

    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        atomically(atomic, true, || (atomic.swap(value, order), None))
    }

    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        atomically(atomic, true, || (atomic.fetch_add(value, order), None))
    }
}

impl platform::Locks for ScriptedMachine {}
impl platform::Sleep for ScriptedMachine {}

impl platform::Sequences for ScriptedMachine {}
impl platform::Observer for ScriptedMachine {
    fn reading(address: *const u8, len: usize) {
        note(address, len, false, None);
    }

    fn writing(address: *const u8, len: usize) {
        note(address, len, true, None);
    }
}

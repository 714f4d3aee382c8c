//! A machine whose CPU number, interrupts and failed allocations all come from the input.
//!
//! An interrupt strikes before or after any atomic access, of the Rust or of the C, and runs
//! further calls to their end. On another CPU number, it plays a thread that overtakes a stalled one.

use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use kslots::platform::{self, Atomic, Atomics, Native, Platform};
use kslots_c::script;

use crate::dice::Dice;

/// How many handlers may pile up.
const NESTING: usize = 3;
/// A call that takes more steps is waiting for a context that cannot run.
const MOST_STEPS: usize = 1_000_000;

#[derive(Clone, Copy)]
struct Call {
    steps: usize,
    /// The step at which the next interrupt strikes.
    due: Option<usize>,
    /// Runs the handler, and gives the steps until the next.
    strike: *const dyn Fn() -> Option<usize>,
}

thread_local! {
    static CALL: Cell<Option<Call>> = const { Cell::new(None) };
    static CPU: Cell<usize> = const { Cell::new(0) };
    static CPUS: Cell<usize> = const { Cell::new(1) };
    /// How many more of the Rust's allocations are granted, if there is a limit.
    static GRANTS: Cell<Option<usize>> = const { Cell::new(None) };
    static LIVE: Cell<isize> = const { Cell::new(0) };
}

/// A point at which an interrupt may strike.
#[unsafe(export_name = "ks_fuzz_step")]
pub extern "C-unwind" fn step() {
    let Some(mut call) = CALL.take().filter(|_| !std::thread::panicking()) else {
        return;
    };
    call.steps += 1;
    assert!(call.steps < MOST_STEPS, "a call waits for another context");
    if call.due == Some(call.steps) {
        // SAFETY: `Machine::call` is running, so its closure is alive.
        call.due = unsafe { (*call.strike)() }.map(|gap| call.steps + gap);
    }
    CALL.set(Some(call));
}

/// What a structure allows of its CPU number.
#[derive(Clone, Copy, PartialEq)]
pub enum Cpu {
    /// Any number, and a change at any step.
    Roaming,
    /// The C runs with preemption off, on a possible CPU. The Rust still gets any number.
    Held,
}

pub struct Machine<'a> {
    pub dice: Dice<'a>,
    pub cpus: usize,
    rule: Cpu,
    /// A call is interrupted once in so many times, or with 0 never.
    odds: usize,
    depth: Cell<usize>,
    is_calm: Cell<bool>,
    transcript: RefCell<Vec<String>>,
}

/// Plays the input on the Rust and then on the C. Neither may leak, and they must note the same
/// until an interrupt or a failed allocation, which fall in different places in each.
pub fn compare(bytes: &[u8], rule: Cpu, rust: fn(&Machine), c: fn(&Machine)) {
    let (rust, c) = (run(bytes, rule, rust), run(bytes, rule, c));
    for (answer, (rust, c)) in rust.iter().zip(&c).enumerate() {
        assert_eq!(rust, c, "the C differs from the Rust in answer {answer}");
    }
}

/// Plays the input once, and returns what was noted.
pub fn run(bytes: &[u8], rule: Cpu, play: fn(&Machine)) -> Vec<String> {
    let dice = Dice::new(bytes);
    let machine = Machine {
        odds: dice.pick(&[0, 2, 3, 8]),
        cpus: dice.pick(&[1, 2, 2, 3, 4, 5, 9, 67]),
        dice,
        rule,
        depth: Cell::new(0),
        is_calm: Cell::new(true),
        transcript: RefCell::default(),
    };
    CPUS.set(machine.cpus);
    script::set_cpus(Some(machine.cpus as u32));
    machine.move_to(0);
    let live = || (LIVE.get(), script::live_allocations());
    let before = live();
    play(&machine);
    assert_eq!(live(), before, "memory was leaked");
    machine.transcript.take()
}

impl Machine<'_> {
    fn move_to(&self, cpu: usize) {
        CPU.set(cpu);
        let in_c = if self.rule == Cpu::Held {
            self.cpu()
        } else {
            cpu
        };
        script::set_cpu(Some(in_c as u16));
    }

    /// The possible CPU that the current number stands for.
    pub fn cpu(&self) -> usize {
        CPU.get() % self.cpus
    }

    /// Stays, or moves to another number, which may be past the count.
    pub fn wander(&self) {
        match self.dice.below(256) {
            0..128 => {}
            255 => self.move_to(u16::MAX.into()),
            roll => self.move_to(roll % (self.cpus + 2)),
        }
    }

    pub fn in_interrupt(&self) -> bool {
        self.depth.get() > 0
    }

    /// Whether no interrupt has struck yet, and no allocation was to fail.
    pub fn is_calm(&self) -> bool {
        self.is_calm.get()
    }

    /// Notes an answer that the other language must give too.
    pub fn note(&self, answer: impl Debug) {
        if self.is_calm() {
            self.transcript.borrow_mut().push(format!("{answer:?}"));
        }
    }

    fn gap(&self) -> Option<usize> {
        let may_strike = self.odds > 0 && self.depth.get() < NESTING;
        (may_strike && self.dice.rarely(self.odds)).then(|| {
            let reach = self.dice.pick(&[4, 12, 12, 40, 256]);
            1 + self.dice.below(reach)
        })
    }

    /// Runs `call`. Each interrupt that the input puts inside it runs `handler`, once or more.
    pub fn call<R>(&self, handler: impl Fn(), call: impl FnOnce() -> R) -> R {
        struct Restore(Option<Call>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CALL.set(self.0);
            }
        }

        let strike = || {
            let cpu = CPU.get();
            self.is_calm.set(false);
            self.depth.update(|depth| depth + 1);
            for _ in 0..self.dice.pick(&[1, 1, 2, 3, 5]) {
                self.wander();
                handler();
            }
            self.depth.update(|depth| depth - 1);
            self.move_to(cpu);
            if self.rule == Cpu::Roaming {
                self.wander();
            }
            self.gap()
        };
        type Strike<'a> = &'a dyn Fn() -> Option<usize>;
        // SAFETY: only the lifetime changes, and `Restore` drops the pointer before that ends.
        let strike = unsafe { std::mem::transmute::<Strike<'_>, Strike<'static>>(&strike) };
        let due = self.gap();
        let _restore = Restore(CALL.replace(Some(Call {
            steps: 0,
            due,
            strike,
        })));
        call()
    }

    /// Runs `call`, and sometimes refuses one of its allocations. Says whether it meant to.
    pub fn short_of_memory<R>(&self, call: impl FnOnce() -> R) -> (R, bool) {
        let grants = (self.odds > 0 && self.dice.rarely(8)).then(|| self.dice.below(12));
        self.is_calm.update(|calm| calm && grants.is_none());
        GRANTS.set(grants);
        script::fail_allocation_after(grants.map(|grants| grants as u32));
        let result = call();
        GRANTS.set(None);
        script::fail_allocation_after(None);
        (result, grants.is_some())
    }
}

/// The machine as the Rust sees it. `shim/` is the same for the C.
pub enum Stepped {}

fn stepped<R>(access: impl FnOnce() -> R) -> R {
    step();
    let result = access();
    step();
    result
}

// SAFETY: each access is the machine's own, and one thread makes them all, so a heavy barrier has
// nothing to do. A step unwinds only to fail the input.
unsafe impl Platform for Stepped {
    fn cpus() -> usize {
        CPUS.get()
    }

    fn cpu() -> usize {
        CPU.get()
    }

    unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        if let Some(left) = GRANTS.take() {
            GRANTS.set(Some(left.checked_sub(1)?));
        }
        LIVE.set(LIVE.get() + 1);
        // SAFETY: the caller gives a size that is not zero.
        unsafe { Native::allocate(layout) }
    }

    unsafe fn deallocate(memory: NonNull<u8>, layout: Layout) {
        LIVE.set(LIVE.get() - 1);
        // SAFETY: `allocate` got `memory` from `Native`, with this layout.
        unsafe { Native::deallocate(memory, layout) }
    }

    fn machine() -> impl platform::Machine {
        SteppedMachine
    }
}

struct SteppedMachine;

impl Atomics for SteppedMachine {
    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        stepped(|| Native::load(atomic, order))
    }

    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        stepped(|| Native::store(atomic, value, order));
    }

    fn compare_exchange<A: Atomic>(
        atomic: &A,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        stepped(|| Native::compare_exchange(atomic, current, new, order))
    }

    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        stepped(|| Native::swap(atomic, value, order))
    }

    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        stepped(|| Native::fetch_add(atomic, value, order))
    }

    fn heavy_barrier() {}
}

impl platform::Locks for SteppedMachine {}
impl platform::Sleep for SteppedMachine {}
impl platform::Sequences for SteppedMachine {}
impl platform::Observer for SteppedMachine {}

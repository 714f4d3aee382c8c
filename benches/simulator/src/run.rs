//! The virtual CPUs: fibers, of which the one with the earliest clock always runs.

use std::cell::Cell;
use std::cmp::Reverse;
use std::mem::{self, ManuallyDrop};
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::line::{Time, time};
use crate::state::{STATE, State, with};
use crate::{Length, MAX_CPUS, MAX_LINE, MAX_TRANSFERS, Machine, Outcome};

const STACK_SIZE: usize = 256 << 10;
/// A run that takes this many events to complete nothing is taken to be stuck.
const MAX_STALLED_EVENTS: u64 = 20_000_000;

/// Why a fiber stops.
pub(crate) enum Pause {
    /// Another CPU's clock is earlier.
    Ahead,
    /// It is among the sleepers, and a wake-up will make it ready.
    Asleep,
}

thread_local! {
    /// The running fiber's way back to `run_all`.
    static YIELDER: Cell<*const Yielder<(), Pause>> = const { Cell::new(ptr::null()) };
}

fn running<R>(act: impl FnOnce(&mut State) -> R) -> R {
    with(act).expect("a simulation is running")
}

pub(crate) fn pause(why: Pause) {
    let yielder = YIELDER.get();
    // SAFETY: each fiber sets the pointer to its own yielder as it starts and as it resumes, and
    // `run_all` clears it whenever none is running.
    let fiber = unsafe { yielder.as_ref() }.expect("only a simulated CPU can wait");
    fiber.suspend(why);
    YIELDER.set(yielder);
}

/// Lets every CPU whose clock is earlier catch up.
pub(crate) fn catch_up() {
    let ahead = with(|state| {
        state.stalled += 1;
        assert!(
            state.stalled < MAX_STALLED_EVENTS,
            "livelock: no operation completed in {MAX_STALLED_EVENTS} events"
        );
        let next = state.ready.peek();
        next.is_some_and(|&Reverse(next)| next < (state.now, state.cpu))
    });
    if ahead == Some(true) {
        pause(Pause::Ahead);
    }
}

/// Spends this long on something that touches no shared memory. When it returns, no CPU's clock is
/// earlier, so steps may pass values through the host's memory, at no cost, in the order of time.
pub fn work(ns: f64) {
    with(|state| {
        state.spend(ns);
        state.worked += time(ns);
    });
    catch_up();
}

/// Runs `body` on every CPU, from one instant. Returns the sum of the times that they took.
fn run_all(cpus: usize, body: &dyn Fn(usize)) -> Time {
    // SAFETY: only the lifetime changes. The fibers end in this call, or are never resumed.
    let body: &'static dyn Fn(usize) = unsafe { mem::transmute(body) };
    let fiber = |cpu| {
        let stack = DefaultStack::new(STACK_SIZE).expect("memory for a stack");
        Coroutine::with_stack(stack, move |yielder, ()| {
            YIELDER.set(yielder);
            body(cpu);
            catch_up();
        })
    };
    // After a panic they leak. To unwind them would run destructors that wait for each other.
    let mut fibers = ManuallyDrop::new(Vec::from_iter((0..cpus).map(fiber)));
    let start = running(|state| {
        let all = (0..cpus).map(|cpu| Reverse((state.now, cpu)));
        state.ready.extend(all);
        state.now
    });
    let (mut took, mut left) = (0, cpus);
    while let Some(Reverse((now, cpu))) = running(|state| state.ready.pop()) {
        running(|state| (state.now, state.cpu) = (now, cpu));
        let stop = fibers[cpu].resume(());
        YIELDER.set(ptr::null());
        running(|state| match stop {
            CoroutineResult::Yield(Pause::Ahead) => state.ready.push(Reverse((state.now, cpu))),
            CoroutineResult::Yield(Pause::Asleep) => {}
            CoroutineResult::Return(()) => (took, left) = (took + state.now - start, left - 1),
        });
    }
    assert!(left == 0, "deadlock: {left} CPUs sleep for ever");
    drop(ManuallyDrop::into_inner(fibers));
    took
}

/// Ends the simulation, even after a panic.
struct Simulation;

impl Simulation {
    fn new(machine: Machine) -> Self {
        let Machine { cpus, line, .. } = machine;
        assert!(
            (1..=MAX_CPUS).contains(&cpus),
            "{cpus} CPUs: a machine has 1 to {MAX_CPUS}"
        );
        assert!(
            line.is_power_of_two() && (8..=MAX_LINE).contains(&line),
            "a line of {line} bytes: it must be a power of two from 8 to {MAX_LINE}"
        );
        assert!(with(|_| ()).is_none(), "simulations do not nest");
        STATE.set(Some(State::new(machine)));
        Self
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        STATE.set(None);
        YIELDER.set(ptr::null());
    }
}

/// Has every CPU call `step` with its number, over and over. A step returns how many operations it
/// completed. One that completes none is charged all the same.
///
/// # Panics
///
/// If the machine is out of range, a step panics, or the CPUs deadlock or livelock.
pub fn simulate(machine: Machine, length: Length, step: impl Fn(usize) -> u64) -> Outcome {
    assert!(length.operations > 0, "a run needs at least one operation");
    let _simulation = Simulation::new(machine);
    run_all(machine.cpus, &|cpu| {
        let is_early = |_: &u64| running(|state| state.counts.transfers < MAX_TRANSFERS);
        for _ in (0..length.warm_up).take_while(is_early) {
            step(cpu);
            running(|state| state.stalled = 0);
        }
    });
    let start = running(|state| {
        (state.counts, state.worked) = (Outcome::default(), 0);
        state.now
    });
    let rate = Cell::new(None);
    let took = run_all(machine.cpus, &|cpu| {
        while rate.get().is_none() {
            let completed = step(cpu);
            catch_up();
            running(|state| {
                if completed > 0 {
                    state.stalled = 0;
                }
                state.counts.operations += completed;
                let total = state.counts.operations;
                let enough = total >= length.operations
                    || total > 0 && state.counts.transfers >= MAX_TRANSFERS;
                if enough && rate.get().is_none() {
                    rate.set(Some(total as f64 * 1e12 / (state.now - start) as f64));
                }
            });
        }
    });
    running(|state| Outcome {
        lines: state.lines.len() as u64,
        busy_ns: (took - state.worked) as f64 / 1e3,
        per_second: rate.get().expect("the CPUs ran until it was set"),
        ..state.counts
    })
}

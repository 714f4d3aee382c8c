//! The `Platform` that reports each access to the simulation, and then makes it.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{self, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Instant;

use kslots::platform::{self, Atomic, Atomics, Native, Platform};

use crate::line::Need;
use crate::run::catch_up;
use crate::state::{State, with};
use crate::{MAX_CPUS, MAX_LINE, locks};

/// The simulated machine. Outside [`simulate`](crate::simulate), as while a structure is built, it
/// is CPU 0 of [`MAX_CPUS`], counts nothing, and cannot sleep.
#[derive(Clone, Copy, Debug)]
pub enum Sim {}

fn charge_access(state: &mut State) {
    state.counts.accesses += 1;
    state.spend(state.machine.costs.access);
}

fn charge_locked(state: &mut State) {
    state.counts.locked += 1;
    state.spend(state.machine.costs.locked);
}

/// Returns when the access is to take effect: no other CPU runs before the caller makes it.
///
/// Not generic and not inlined, so that it is optimized even for a caller that is not.
#[inline(never)]
fn touch(address: usize, len: usize, need: Need, charge: fn(&mut State)) {
    let lines = with(|state| (len > 0).then(|| state.lines_of(address, len)));
    for number in lines.flatten().into_iter().flatten() {
        catch_up();
        if with(|state| state.request(number, need)) == Some(false) {
            catch_up();
            with(|state| state.receive(number, need));
        }
        with(charge);
    }
}

fn touch_atomic<A>(atomic: &A, need: Need, charge: fn(&mut State)) {
    touch(ptr::from_ref(atomic).addr(), size_of::<A>(), need, charge);
}

/// Whole lines, so that where the host puts an allocation changes nothing.
fn in_whole_lines(layout: Layout) -> Option<Layout> {
    Some(layout.align_to(MAX_LINE).ok()?.pad_to_align())
}

// SAFETY: each atomic operation and barrier is `Native`'s, with the ordering asked for, and memory
// is `Native`'s in a layout at least as large and as aligned. A simulation that panics never
// resumes its other CPUs.
unsafe impl Platform for Sim {
    fn cpus() -> usize {
        with(|state| state.machine.cpus).unwrap_or(MAX_CPUS)
    }

    fn cpu() -> usize {
        with(|state| state.cpu).unwrap_or(0)
    }

    unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the caller's size is not zero, and this one is no smaller.
        unsafe { Native::allocate(in_whole_lines(layout)?) }
    }

    unsafe fn deallocate(memory: NonNull<u8>, layout: Layout) {
        let layout = in_whole_lines(layout).expect("`allocate` accepted it");
        with(|state| state.forget(memory.addr().get(), layout.size()));
        // SAFETY: `allocate` got it from `Native` with this layout.
        unsafe { Native::deallocate(memory, layout) }
    }

    fn machine() -> impl platform::Machine {
        SimMachine
    }
}

struct SimMachine;

impl Atomics for SimMachine {
    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        touch_atomic(atomic, Need::Read, charge_access);
        Native::load(atomic, order)
    }

    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        match order {
            SeqCst => touch_atomic(atomic, Need::Write, charge_locked),
            _ => touch_atomic(atomic, Need::Write, charge_access),
        }
        Native::store(atomic, value, order);
    }

    fn compare_exchange<A: Atomic>(
        atomic: &A,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        touch_atomic(atomic, Need::Write, charge_locked);
        Native::compare_exchange(atomic, current, new, order)
    }

    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        touch_atomic(atomic, Need::Write, charge_locked);
        Native::swap(atomic, value, order)
    }

    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        touch_atomic(atomic, Need::Write, charge_locked);
        Native::fetch_add(atomic, value, order)
    }

    fn fence(order: Ordering) {
        if order == SeqCst {
            with(charge_locked);
        }
        Native::fence(order);
    }

    fn heavy_barrier() {
        with(|state| state.spend(state.machine.costs.wake_up));
        // The pair is two real fences, so no system call is needed.
        Native::fence(SeqCst);
    }

    fn light_barrier() {
        Native::fence(SeqCst);
    }

    fn relax() {
        with(|state| state.spend(state.machine.costs.relax));
        catch_up();
    }
}

impl platform::Locks for SimMachine {
    fn lock(word: &AtomicU32) {
        locks::lock(word);
    }

    fn try_lock(word: &AtomicU32) -> bool {
        locks::try_lock(word)
    }

    fn unlock(word: &AtomicU32) {
        locks::unlock(word);
    }

    fn spin_lock(word: &AtomicU32) {
        locks::spin_lock(word);
    }
}

impl platform::Sleep for SimMachine {
    /// A deadline is in the host's time, so it never comes.
    fn wait(word: &AtomicU32, expected: u32, _deadline: Option<Instant>) -> bool {
        locks::wait(word, expected);
        true
    }

    fn wake(word: &AtomicU32, sleepers: u32) {
        locks::wake(word, sleepers);
    }
}

impl platform::Sequences for SimMachine {}
impl platform::Observer for SimMachine {
    fn reading(address: *const u8, len: usize) {
        touch(address.addr(), len, Need::Read, charge_access);
    }

    fn writing(address: *const u8, len: usize) {
        touch(address.addr(), len, Need::Write, charge_access);
    }
}

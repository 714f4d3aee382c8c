// SPDX-License-Identifier: GPL-2.0 OR MIT
//! What the natively built C sees as its machine, on the calling thread.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

#[repr(C)]
struct Script {
    cpu: Cell<c_int>,
    cpus: Cell<c_uint>,
    fail_after: Cell<c_long>,
    live: Cell<c_long>,
    bytes: Cell<usize>,
    hooks: Cell<*const Hooks>,
}

#[repr(C)]
struct Hooks {
    context: *const c_void,
    numa_node: unsafe extern "C" fn(*const c_void, c_uint) -> c_int,
    delay: unsafe extern "C" fn(*const c_void, c_ulong),
    warn: unsafe extern "C" fn(*const c_void, *const c_char),
}

/// A test's stand-ins for parts of the machine.
pub trait Machine: Send + Sync + 'static {
    /// `cpu_to_node`.
    fn numa_node(&self, _cpu: u32) -> i32 {
        0
    }

    /// `msleep`, and the wait before delayed work.
    fn delay(&self, time: Duration) {
        thread::sleep(time);
    }

    /// `pr_warn`.
    fn warn(&self, _line: &str) {}
}

/// Runs `act` on `machine`. Work that it defers stays there, so `machine` is never dropped.
pub fn on_machine<M: Machine, R>(machine: &Arc<M>, act: impl FnOnce() -> R) -> R {
    unsafe extern "C" fn numa_node<M: Machine>(machine: *const c_void, cpu: c_uint) -> c_int {
        // SAFETY: the context is an `M` that is never dropped.
        unsafe { &*machine.cast::<M>() }.numa_node(cpu)
    }
    unsafe extern "C" fn delay<M: Machine>(machine: *const c_void, ms: c_ulong) {
        // SAFETY: the context is an `M` that is never dropped.
        unsafe { &*machine.cast::<M>() }.delay(Duration::from_millis(ms));
    }
    unsafe extern "C" fn warn<M: Machine>(machine: *const c_void, line: *const c_char) {
        // SAFETY: the context is an `M` that is never dropped, and `vsnprintf` ended the line.
        unsafe { (*machine.cast::<M>()).warn(&CStr::from_ptr(line).to_string_lossy()) }
    }
    /// Keeps the hooks reachable, for a leak checker.
    static KEPT: Mutex<Vec<AtomicPtr<Hooks>>> = Mutex::new(Vec::new());

    let hooks = Box::into_raw(Box::new(Hooks {
        context: Arc::into_raw(Arc::clone(machine)).cast(),
        numa_node: numa_node::<M>,
        delay: delay::<M>,
        warn: warn::<M>,
    }));
    KEPT.lock().unwrap().push(AtomicPtr::new(hooks));
    let before = with(|script| script.hooks.replace(hooks));
    let result = act();
    with(|script| script.hooks.set(before));
    result
}

unsafe extern "C" {
    safe fn shim_own_script() -> *const Script;
}

fn with<R>(act: impl FnOnce(&Script) -> R) -> R {
    // SAFETY: the script is this thread's own, and lives as long as the thread.
    act(unsafe { &*shim_own_script() })
}

/// Fixes the CPU number, or with `None` goes back to the real one.
pub fn set_cpu(cpu: Option<u16>) {
    with(|script| script.cpu.set(cpu.map_or(-1, c_int::from)));
}

/// Fixes `nr_cpu_ids`, or with `None` goes back to the real one.
pub fn set_cpus(cpus: Option<u32>) {
    with(|script| script.cpus.set(cpus.unwrap_or(0)));
}

/// Refuses one allocation, after granting this many; or with `None`, none.
pub fn fail_allocation_after(granted: Option<u32>) {
    with(|script| script.fail_after.set(granted.map_or(-1, c_long::from)));
}

/// The allocations made on this thread, less those freed on it.
#[must_use]
pub fn live_allocations() -> c_long {
    with(|script| script.live.get())
}

/// The bytes allocated on this thread so far, with each allocation rounded up to a power of two.
#[must_use]
pub fn allocated_bytes() -> usize {
    with(|script| script.bytes.get())
}

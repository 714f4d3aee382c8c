// SPDX-License-Identifier: GPL-2.0 OR MIT
//! What the natively built C sees as its machine, on the calling thread.

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_uint};

#[repr(C)]
struct Script {
    cpu: Cell<c_int>,
    cpus: Cell<c_uint>,
    fail_after: Cell<c_long>,
    live: Cell<c_long>,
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

//! What the callers of the loops in `benches/c` share.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Acquire};

use kslots::platform::{Native, Platform};
use kslots_c::script;

use crate::harness::{Suite, spin_until};

/// Something that the C allocated.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub(crate) struct CPtr(NonNull<c_void>);

// SAFETY: it is only an address. Whoever passes it to the C answers for the thread.
unsafe impl Send for CPtr {}
// SAFETY: sharing an address reads nothing behind it.
unsafe impl Sync for CPtr {}

/// While this lives, the headers find this thread's CPU number and the count of CPUs with one load
/// each, as in a kernel. The shim would otherwise call the C library for them.
pub(crate) struct KernelCpuIds(());

impl KernelCpuIds {
    /// For a machine of this many CPUs. A thread that is to be timed must be pinned already.
    pub(crate) fn with(cpus: usize) -> Self {
        script::set_cpus(Some(cpus as u32));
        script::set_cpu(Some((Native::cpu() % cpus) as u16));
        Self(())
    }

    pub(crate) fn native() -> Self {
        Self::with(Native::cpus())
    }
}

impl Drop for KernelCpuIds {
    fn drop(&mut self) {
        script::set_cpus(None);
        script::set_cpu(None);
    }
}

/// Notes that a peer was not built, for want of a Debian `package`.
pub(crate) fn skip(suite: &mut Suite, peer: &'static str, package: &str) {
    let why = format!("it was not built; `sudo apt-get install pkg-config {package}` brings it");
    suite.skip(peer, &why);
}

/// So that the C's threads wait for each other as the Rust's do.
#[unsafe(no_mangle)]
extern "C" fn ks_bench_await_change(place: &AtomicUsize, stale: usize) -> usize {
    let mut seen = stale;
    spin_until(|| {
        seen = place.load(Acquire);
        seen != stale
    });
    seen
}

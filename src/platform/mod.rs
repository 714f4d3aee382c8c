//! What the structures need from the machine.
//!
//! Every structure is generic over a [`Platform`] and defaults to [`Native`], so most users never
//! name either.
//!
//! | to | use |
//! |---|---|
//! | supply the CPU number | [`CpuSource`], which is safe to implement |
//! | supply the allocator too | [`Platform`] |
//! | write code of your own that `kslots-check` can run | [`Atomics`], [`Locks`] and [`Sleep`], which every platform has |
//!
//! A platform acts on ordinary atomics, by reference. So a structure has the same layout and the
//! same addresses on every platform, and can be built in a `const`.

mod atomic;
mod barrier;
#[cfg(feature = "alloc")]
mod block;
mod cpu;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(crate) mod executable;
#[cfg(feature = "alloc")]
pub(crate) mod fork;
mod lock;
#[cfg(feature = "alloc")]
mod locked;
mod machine;
mod observer;
// Miri has no CPU numbers, and by default no files.
#[cfg(all(feature = "std", target_os = "linux", not(miri)))]
#[path = "linux.rs"]
mod os;
#[cfg(not(all(feature = "std", target_os = "linux", not(miri))))]
#[path = "portable.rs"]
mod os;
#[cfg(feature = "alloc")]
pub(crate) mod owned;
#[cfg(feature = "alloc")]
pub(crate) mod per_cpu;
#[cfg(feature = "alloc")]
mod prefetch;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    any(
        target_arch = "x86_64",
        all(target_arch = "aarch64", target_endian = "little")
    ),
    not(miri)
))]
mod rseq;
#[cfg(not(all(
    feature = "std",
    target_os = "linux",
    target_env = "gnu",
    target_pointer_width = "64",
    any(
        target_arch = "x86_64",
        all(target_arch = "aarch64", target_endian = "little")
    ),
    not(miri)
)))]
#[path = "no_rseq.rs"]
mod rseq;
mod sequences;
#[cfg(feature = "alloc")]
mod serialize;
mod sleep;
#[cfg(all(feature = "std", target_os = "linux"))]
mod syscall;
#[cfg(feature = "alloc")]
pub(crate) mod thread;

#[cfg(feature = "alloc")]
use core::{alloc::Layout, ptr::NonNull};

pub(crate) use atomic::Word;
pub use atomic::{Atomic, Atomics};
pub use cpu::CpuSource;
pub use lock::Locks;
pub use sleep::Sleep;
#[cfg(feature = "alloc")]
pub(crate) use {
    block::Block, locked::Locked, per_cpu::PerCpu, prefetch::prefetch, serialize::Serialized,
};
#[doc(hidden)]
pub use {
    machine::Machine,
    observer::Observer,
    sequences::{RseqArea, Sequences},
};

/// Where a structure gets its CPU number and its memory.
///
/// Every item has a default, which is what [`Native`] does, and so will any that is added later.
/// The supertraits come with it, and need no `impl`. For the CPU number alone, [`CpuSource`] needs
/// no `unsafe`.
///
/// ```
/// use std::alloc::{GlobalAlloc, Layout, System};
/// use std::ptr::NonNull;
///
/// use kslots::{freelist::Builder, platform::Platform};
///
/// struct SystemHeap;
///
/// // SAFETY: `System` gives memory that fits the layout, and that nothing else uses.
/// unsafe impl Platform for SystemHeap {
///     unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
///         NonNull::new(unsafe { System.alloc(layout) })
///     }
///     unsafe fn deallocate(memory: NonNull<u8>, layout: Layout) {
///         unsafe { System.dealloc(memory.as_ptr(), layout) }
///     }
/// }
///
/// let pool = Builder::new().platform::<SystemHeap>().build_from_fn(4, |index| index)?;
/// assert_eq!(pool.free_estimate(), 4);
/// # Ok::<(), kslots::Error>(())
/// ```
///
/// # Safety
///
/// `allocate` must return memory that fits the layout and is used by nothing else until
/// `deallocate`, which must not unwind.
pub unsafe trait Platform: Atomics + Locks + Sleep + Sequences + Observer + 'static {
    /// One more than the highest CPU number that this machine can ever have.
    ///
    /// Constructors call this, never a hot path, so it may do what set-up makes
    /// [`cpu`](Self::cpu) fast. That must work without it too: a
    /// [`StaticFreelist`](crate::StaticFreelist) is built in a `const`.
    #[must_use]
    fn cpus() -> usize {
        os::cpus()
    }

    /// The CPU that the caller is running on. Any value is correct; the true one is fastest.
    #[inline(always)]
    #[must_use]
    fn cpu() -> usize {
        os::cpu()
    }

    /// Allocates uninitialized memory.
    ///
    /// # Safety
    ///
    /// The layout's size must not be zero.
    #[cfg(feature = "alloc")]
    #[must_use]
    unsafe fn allocate(layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the caller gives a size that is not zero.
        NonNull::new(unsafe { alloc::alloc::alloc(layout) })
    }

    /// Frees memory.
    ///
    /// # Safety
    ///
    /// `memory` came from [`allocate`](Self::allocate) with this layout, and is not used again.
    #[cfg(feature = "alloc")]
    unsafe fn deallocate(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: `allocate` got `memory` from the global allocator, with this layout.
        unsafe { alloc::alloc::dealloc(memory.as_ptr(), layout) }
    }

    /// What carries out the supertraits' operations. A checker or a simulator puts its own here,
    /// and its `unsafe impl` then vouches for the conditions on [`Machine`].
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    fn machine() -> impl Machine {
        machine::Hardware
    }

    /// How many of a CPU's freelist objects have a home cell: 1 to 8. A checker lowers this and
    /// the next two, so that a few objects reach every slow path.
    #[doc(hidden)]
    const HOME_CELLS: usize = 8;

    /// The most entries in a CPU's cache of XOL slots: at least 1.
    #[doc(hidden)]
    const XOL_WAYS: usize = usize::MAX;

    /// The slots in a group of the function table: 1 to 8.
    #[doc(hidden)]
    const GROUP_WIDTH: usize = 8;

    /// A freelist's word may be reserved once in this many takes: a power of two, or 0 for never.
    /// A revocation costs as much as about 1,000 locked takes, so at worst it adds an eighth.
    #[doc(hidden)]
    const RESERVE_PERIOD: u64 = 8192;

    /// Whether [`cpu`](Self::cpu) is the number in the rseq area, wherever there is one.
    #[doc(hidden)]
    const CPU_IS_RSEQS: bool = false;

    /// Whether any word can be reserved. It folds to a constant.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    fn reserves() -> bool {
        Self::RESERVE_PERIOD != 0 && Self::has_sequences()
    }
}

/// The machine that the program runs on.
///
/// | system | CPU number | CPU count |
/// |---|---|---|
/// | Linux | one load from glibc's rseq area, or else `sched_getcpu` | the possible CPUs |
/// | others with `std`, and Miri | a hash of the stack address | the available parallelism |
/// | without `std` | a hash of the stack address | 1 |
///
/// On Linux, XOL's waiters and the function table's writers use `membarrier`. Once it is refused,
/// as by a seccomp filter, the hot paths that relied on it make full fences.
#[derive(Clone, Copy, Debug)]
pub enum Native {}

// SAFETY: the defaults are the machine's own atomics and the global allocator.
unsafe impl Platform for Native {
    const CPU_IS_RSEQS: bool = true;
}

/// Moves the caller's branch out of the straight line of code.
#[cold]
#[inline(always)]
pub(crate) fn cold_path() {}

/// Shows ThreadSanitizer a release on `word` that it cannot see: a fence's, or one in assembly.
#[cfg(feature = "alloc")]
#[inline(always)]
pub(crate) fn show_release(word: &core::sync::atomic::AtomicU64) {
    if cfg!(kslots_sanitize_thread) {
        // Adding 0 atomically loses no other CPU's store.
        word.fetch_add(0, core::sync::atomic::Ordering::Release);
    }
}

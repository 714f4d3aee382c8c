//! What the structures need from the machine, behind one trait.
//!
//! Every structure is generic over a [`Platform`] and defaults to [`Native`], so most users never
//! name either. Implement the trait to supply your own CPU number or allocator; `kslots-check`
//! implements it to run the shipped source under a model checker.
//!
//! A platform acts on ordinary atomics, by reference. So a structure has the same layout and the
//! same addresses on every platform, and can be built in a `const`.

mod atomic;
mod barrier;
#[cfg(feature = "alloc")]
mod block;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub(crate) mod executable;
mod lock;
#[cfg(feature = "alloc")]
mod locked;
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
mod prefetch;
mod sleep;

use core::sync::atomic::{self as core_atomic, AtomicU32, AtomicU64, Ordering};
#[cfg(feature = "alloc")]
use core::{alloc::Layout, ptr::NonNull};

pub use atomic::Atomic;
pub(crate) use atomic::Word;
#[cfg(feature = "alloc")]
pub(crate) use {block::Block, locked::Locked, prefetch::prefetch};

/// Atomics, memory and the CPU number, as the structures see them.
///
/// Every item has a default, which is what [`Native`] does, and so will any that is added later.
///
/// ```
/// use kslots::{freelist::Builder, platform::Platform};
///
/// struct FourCores;
///
/// // SAFETY: only the CPU number and count differ from the defaults, and those are hints.
/// unsafe impl Platform for FourCores {
///     fn cpus() -> usize { 4 }
///     fn cpu() -> usize { 2 } // Read your hardware's register here.
/// }
///
/// let pool = Builder::new().platform::<FourCores>().build_from_fn(4, |index| index)?;
/// assert_eq!(pool.try_get().as_deref(), Some(&2));
/// # Ok::<(), kslots::Error>(())
/// ```
///
/// # Safety
///
/// Each atomic operation and barrier must act on the real memory, and order at least as strongly
/// as it is asked to. Each kind of lock must have one holder at a time, who sees all that the last
/// one did, so replace its three calls together or not at all. `allocate` must return memory that
/// fits the layout and is used by nothing else until `deallocate`. Only `allocate`, `cpus` and
/// `cpu` may unwind, unless the state that the call was working on is never used again.
pub unsafe trait Platform: 'static {
    /// How many of a CPU's objects have a home cell, which makes putting them back one store:
    /// 1 to 8. It is also the ways in an XOL set, and the slots in a function table's group. A
    /// model checker lowers it so that a few objects reach every slow path.
    const HOME_CELLS: usize = 8;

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

    /// Loads `atomic`.
    #[inline(always)]
    fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
        atomic.load(order)
    }

    /// Stores to `atomic`, which another thread may free as soon as the store is visible.
    #[inline(always)]
    fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
        atomic.store(value, order);
    }

    /// Replaces `current` by `new`.
    ///
    /// # Errors
    ///
    /// The value found, if it was not `current`. A failure is never spurious and, as in the
    /// kernel, orders nothing.
    #[inline(always)]
    fn compare_exchange<A: Atomic>(
        atomic: &A,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        atomic.compare_exchange(current, new, order)
    }

    /// Replaces the value, and returns the old one.
    #[inline(always)]
    fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
        atomic.swap(value, order)
    }

    /// Adds with wrapping, and returns the old value.
    #[inline(always)]
    fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
        atomic.fetch_add(value, order)
    }

    /// A memory fence.
    #[inline(always)]
    fn fence(order: Ordering) {
        core_atomic::fence(order);
    }

    /// The cheap half of a barrier pair: towards a [`heavy_barrier`](Self::heavy_barrier) it acts
    /// as a full fence. Two light barriers order nothing between threads.
    #[inline(always)]
    fn light_barrier() {
        barrier::light();
    }

    /// The dear half: as if every thread made a full fence. It may sleep.
    fn heavy_barrier() {
        barrier::heavy();
    }

    /// Marks one turn of a loop that waits for another thread.
    #[inline(always)]
    fn relax() {
        core::hint::spin_loop();
    }

    /// Takes the lock that `word` stands for, and may sleep. The word is 0 while it is free.
    #[inline]
    fn lock(word: &AtomicU32) {
        lock::lock(word);
    }

    /// Takes that lock if it is free, and never waits.
    #[inline]
    fn try_lock(word: &AtomicU32) -> bool {
        lock::try_lock(word)
    }

    /// Releases that lock.
    #[inline]
    fn unlock(word: &AtomicU32) {
        lock::unlock(word);
    }

    /// Takes the spinlock that `word` stands for, which guards a few instructions and is cheaper
    /// to release than a [`lock`](Self::lock). The word is 0 while it is free.
    #[inline]
    fn spin_lock(word: &AtomicU32) {
        if !Self::try_spin_lock(word) {
            lock::spin_contended::<Self>(word);
        }
    }

    /// Takes that spinlock if it is free, and never waits.
    #[inline]
    fn try_spin_lock(word: &AtomicU32) -> bool {
        Self::compare_exchange(word, 0, 1, Ordering::Acquire).is_ok()
    }

    /// Releases that spinlock.
    #[inline]
    fn spin_unlock(word: &AtomicU32) {
        Self::store(word, 0, Ordering::Release);
    }

    /// Sleeps until woken, unless `word` no longer holds `expected`. Returns false only if the
    /// deadline has passed; it may return true for no reason.
    #[cfg(feature = "std")]
    fn wait(word: &AtomicU32, expected: u32, deadline: Option<std::time::Instant>) -> bool {
        let left = deadline.map(|end| end.saturating_duration_since(std::time::Instant::now()));
        left.is_none_or(|left| !left.is_zero()) && {
            sleep::wait(word, expected, left);
            true
        }
    }

    /// Wakes at most this many of the threads that wait on `word`. It never waits itself.
    #[cfg(feature = "std")]
    fn wake(word: &AtomicU32, sleepers: u32) {
        sleep::wake(word, sleepers);
    }

    /// Announces a plain read of `len` bytes, for a race detector.
    #[inline(always)]
    fn reading(_address: *const u8, _len: usize) {}

    /// Announces a plain write of `len` bytes, for a race detector.
    #[inline(always)]
    fn writing(_address: *const u8, _len: usize) {}

    /// Announces that a slow path was taken, so that a model can require it.
    #[inline(always)]
    fn reached(_path: &'static str) {}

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
        // SAFETY: the caller's promise is `dealloc`'s condition.
        unsafe { alloc::alloc::dealloc(memory.as_ptr(), layout) }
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
/// On Linux, XOL's waiters and the function table's writers use `membarrier`, or full fences if
/// the process has never been allowed it. They panic if it is refused after it has worked, as by
/// a later seccomp filter, because nothing else can then make up for the fences that were skipped.
#[derive(Clone, Copy, Debug)]
pub enum Native {}

// SAFETY: the defaults are the machine's own atomics and the global allocator.
unsafe impl Platform for Native {}

/// Moves the caller's branch out of the straight line of code.
#[cold]
#[inline(always)]
pub(crate) fn off_line() {}

/// A number that differs between threads and is steady within one, for want of a CPU number.
#[inline]
fn stack_hash() -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let local = 0u8;
    let region = (&raw const local).addr() as u64 >> 16;
    (region.wrapping_mul(GOLDEN_RATIO) >> 48) as usize
}

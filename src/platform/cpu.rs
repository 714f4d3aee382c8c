//! CPU numbers that do not come from the operating system.

use super::Platform;

/// A CPU number of your own. A type that implements this is a [`Platform`], with the defaults for
/// all else, so it goes in any builder's `platform` and in a [`StaticFreelist`](crate::StaticFreelist).
///
/// The number is a hint: a stale one, or one past the count, costs time and nothing else.
///
/// ```
/// use kslots::{StaticFreelist, freelist::Builder, platform::CpuSource};
///
/// struct FourCores;
///
/// impl CpuSource for FourCores {
///     const CPUS: usize = 4;
///
///     fn current() -> usize {
///         2 // Read your hardware's register here.
///     }
/// }
///
/// let pool = Builder::new().platform::<FourCores>().build_from_fn(4, |index| index)?;
/// assert_eq!(pool.try_get().as_deref(), Some(&2));
///
/// static POOL: StaticFreelist<u8, 4, 1, FourCores> = StaticFreelist::new([[0], [1], [2], [3]]);
/// assert_eq!(POOL.try_get_on(FourCores::current()).as_deref(), Some(&2));
/// # Ok::<(), kslots::Error>(())
/// ```
pub trait CpuSource: 'static {
    /// One more than the highest CPU number. For a count that is known only at run time, call the
    /// builder's `cpus`, which overrides this.
    const CPUS: usize;

    /// The CPU that the caller is running on. Hot paths call it, so it has to work in every
    /// context in which you use them.
    fn current() -> usize;
}

// SAFETY: memory comes from the default allocator. Any CPU number is correct, the builders check
// the count, and a call for either may unwind.
unsafe impl<C: CpuSource> Platform for C {
    // A word is reserved for one of the kernel's CPUs, and these numbers need not be those.
    const RESERVE_PERIOD: u64 = 0;

    fn cpus() -> usize {
        C::CPUS
    }

    #[inline(always)]
    fn cpu() -> usize {
        C::current()
    }
}

/// A number that differs between threads and is steady within one, for want of a CPU number.
#[inline]
pub(super) fn stack_hash() -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let local = 0u8;
    let region = (&raw const local).addr() as u64 >> 16;
    (region.wrapping_mul(GOLDEN_RATIO) >> 48) as usize
}

//! Slots for executing instructions out of line (XOL), which remember what they hold.
//!
//! The manual's page, `docs/xol.md`, has the contract. In short, a slot has one holder at a time and
//! starts with the bytes asked for, and an acquire fails or sleeps only if every slot was held at
//! once. All but `acquire` and `acquire_timeout` work in a signal handler, if the [`Memory`]'s
//! write does.

mod allocator;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
mod area;
mod builder;
mod cache;
mod error;
mod key;
mod record;
mod records;
mod slot;
mod waiters;

use core::ops::Range;

pub use allocator::{Counts, Xol};
#[cfg(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
))]
pub use area::Area;
pub use builder::Builder;
pub use error::{AcquireError, ReleaseError};
pub use slot::Slot;

/// The most bytes in a slot.
pub const MAX_SLOT_SIZE: usize = 1 << 16;

/// The memory that the slots are in. It may be another process's: only `write` ever touches it.
///
/// ```
/// use std::{convert::Infallible, ops::Range, sync::Mutex};
/// use kslots::xol::{Memory, Xol};
///
/// struct Page(Mutex<[u8; 4096]>);
///
/// impl Memory for Page {
///     type Error = Infallible;
///
///     fn addresses(&self) -> Range<usize> { 0x7000..0x8000 }
///
///     fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Infallible> {
///         self.0.lock().unwrap()[address - 0x7000..][..bytes.len()].copy_from_slice(bytes);
///         Ok(())
///     }
/// }
///
/// let xol = Xol::new(Page(Mutex::new([0; 4096])), 128)?;
/// let slot = xol.try_acquire(&[0x90])?;
/// assert_eq!(xol.memory().0.lock().unwrap()[slot.address() - 0x7000], 0x90);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Memory {
    /// Why a write failed.
    type Error;

    /// The addresses to divide into slots. Asked once, when the allocator is built.
    fn addresses(&self) -> Range<usize>;

    /// Whether the memory is still there. Every acquire asks first, so it must be quick.
    ///
    /// # Errors
    ///
    /// What a write would now fail with. The acquire then fails with it, even if it needs no write.
    #[inline(always)]
    fn check(&self) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Writes `bytes` at `address` and flushes, so that any CPU that runs there afterwards runs
    /// them. Calls for different slots may overlap.
    ///
    /// # Errors
    ///
    /// Whatever stopped it. After an error or a panic, the slot's content counts as unknown.
    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Self::Error>;

    /// The write that an acquire makes. True if it left each CPU to serialize for itself, which a
    /// [`Slot`] then sees to. Only `Area` does that.
    #[doc(hidden)]
    #[inline(always)]
    fn write_slot(&self, address: usize, bytes: &[u8]) -> Result<bool, Self::Error> {
        self.write(address, bytes).map(|()| false)
    }
}

//! Real executable memory, for Linux user space.

use core::ops::Range;
use std::io;

use super::Memory;
use crate::platform::executable::Executable;

/// Executable pages in this process. They are written through a second mapping, so no address is
/// ever both writable and executable.
///
/// A write takes no lock, does not allocate and keeps `errno`, so a signal handler may make one.
/// An acquire's write interrupts no other thread: the CPU that asks for a slot's
/// [`address`](super::Slot::address) serializes then, if it has to. A direct
/// [`write`](Memory::write) makes every running thread serialize.
///
/// The child of a `fork` does not inherit the pages, and must build an area of its own. There every
/// write and acquire fails.
///
/// Running a slot is `unsafe`, and its caller answers for what no acquire checks:
///
/// - The bytes run as they are, so an instruction that is relative to the program counter must be
///   fixed up.
/// - A thread must take the address from the `Slot` itself, and make no system call between that
///   and running it, unless the area is [`broadcasting`](Self::broadcasting).
/// - A slot that was acquired before a `fork` must not be run in the child.
/// - A direct [`write`](Memory::write) to a slot that is not reserved changes it even while it is
///   held, and goes unnoticed until [`invalidate`](super::Xol::invalidate).
///
/// ```
/// use kslots::xol::{Area, Xol};
///
/// #[cfg(target_arch = "x86_64")]
/// let code = [0x48, 0x8d, 0x47, 0x01, 0xc3]; // lea rax, [rdi + 1]; ret
/// #[cfg(target_arch = "aarch64")]
/// let code = [0x00, 0x04, 0x00, 0x91, 0xc0, 0x03, 0x5f, 0xd6]; // add x0, x0, #1; ret
///
/// let xol = Xol::new(Area::new(4096)?, 128)?;
/// let slot = xol.acquire(&code)?;
/// // SAFETY: the slot holds a whole function of this type, and outlives the call.
/// let add_one: extern "C" fn(u64) -> u64 = unsafe { std::mem::transmute(slot.as_ptr()) };
/// assert_eq!(add_one(41), 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Area {
    pages: Executable,
    broadcasts: bool,
}

impl Area {
    /// At least `bytes` zeroes, rounded up to this machine's page size.
    ///
    /// # Errors
    ///
    /// If `bytes` is 0 or past `isize::MAX` or `RLIMIT_FSIZE`, or the system refuses a step, which
    /// the error names. It needs Linux 4.16.
    pub fn new(bytes: usize) -> io::Result<Self> {
        let pages = Executable::new(bytes)?;
        let broadcasts = !Executable::migration_serializes();
        Ok(Self { pages, broadcasts })
    }

    /// Makes an acquire's write, too, serialize every running thread of the process. Any thread may
    /// then run a slot's bare address, at any time while the slot is held, but a miss takes
    /// microseconds.
    #[must_use]
    pub fn broadcasting(self) -> Self {
        let broadcasts = true;
        Self { broadcasts, ..self }
    }
}

impl Memory for Area {
    /// `InvalidInput` for bytes outside the area, and `AddrNotAvailable` in the child of a `fork`.
    type Error = io::Error;

    fn addresses(&self) -> Range<usize> {
        self.pages.addresses()
    }

    #[inline(always)]
    fn check(&self) -> io::Result<()> {
        self.pages.check()
    }

    fn write(&self, address: usize, bytes: &[u8]) -> io::Result<()> {
        self.pages.write(address, bytes)?;
        Executable::serialize_all()
    }

    #[inline]
    fn write_slot(&self, address: usize, bytes: &[u8]) -> io::Result<bool> {
        match self.broadcasts {
            true => self.write(address, bytes).map(|()| false),
            false => self.pages.write(address, bytes).map(|()| true),
        }
    }
}

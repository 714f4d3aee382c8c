//! The ways to build an allocator.

use core::fmt;
use core::marker::PhantomData;

use super::{Memory, Xol};
use crate::Error;
use crate::platform::{Native, Platform};

/// Builds an [`Xol`] with reserved slots, for a chosen number of CPUs, or on a chosen [`Platform`].
///
/// ```
/// # #[cfg(all(feature = "std", target_os = "linux", target_arch = "x86_64"))] {
/// use kslots::xol::{Area, Builder, Memory};
///
/// let area = Area::new(4096)?;
/// area.write(area.addresses().start, &[0xcc])?; // A return trampoline, in slot 0.
/// let xol = Builder::new().reserved(1).cpus(256).build(area, 128)?;
/// assert_eq!(xol.capacity(), 31);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder<P: Platform = Native> {
    reserved: usize,
    cpus: Option<usize>,
    platform: PhantomData<fn() -> P>,
}

impl Builder {
    /// A builder for this machine, with no slot reserved.
    pub const fn new() -> Self {
        Self {
            reserved: 0,
            cpus: None,
            platform: PhantomData,
        }
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Platform> Builder<P> {
    /// Leaves the first `reserved` slots to the owner: they are never lent or written.
    pub const fn reserved(self, reserved: usize) -> Self {
        Self { reserved, ..self }
    }

    /// Shares the slots among CPUs `0..cpus`, in place of all that the machine can have.
    pub const fn cpus(mut self, cpus: usize) -> Self {
        self.cpus = Some(cpus);
        self
    }

    /// Runs the allocator on the platform `Q`.
    pub const fn platform<Q: Platform>(self) -> Builder<Q> {
        Builder {
            reserved: self.reserved,
            cpus: self.cpus,
            platform: PhantomData,
        }
    }

    /// See [`Xol::new`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS), or all slots are reserved.
    pub fn build<M: Memory>(self, memory: M, slot_size: usize) -> Result<Xol<M, P>, Error> {
        // Asked even when the answer is not wanted, because it readies `P::cpu`.
        let possible = P::cpus();
        Xol::build(
            memory,
            slot_size,
            self.reserved,
            self.cpus.unwrap_or(possible),
        )
    }
}

impl<P: Platform> Clone for Builder<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Platform> Copy for Builder<P> {}

impl<P: Platform> fmt::Debug for Builder<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("reserved", &self.reserved)
            .field("cpus", &self.cpus)
            .finish()
    }
}

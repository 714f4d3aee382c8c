//! The ways to build an allocator.

use super::{Memory, Xol};
use crate::Error;
use crate::builder::builder;
use crate::platform::Platform;

builder! {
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
    pub struct Builder {
        reserved: usize = 0,
    }
}

impl<P: Platform> Builder<P> {
    /// Leaves the first `reserved` slots to the owner: they are never lent or written. The default is 0.
    pub const fn reserved(self, reserved: usize) -> Self {
        Self { reserved, ..self }
    }

    /// See [`Xol::new`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS), or all slots are reserved.
    pub fn build<M: Memory>(self, memory: M, slot_size: usize) -> Result<Xol<M, P>, Error> {
        Xol::build(memory, slot_size, self.reserved, self.cpu_count()?)
    }
}

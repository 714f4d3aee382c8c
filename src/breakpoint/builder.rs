//! The ways to build a ledger or a histogram.

use core::fmt;
use core::marker::PhantomData;

use super::{Ledger, Registers, SlotHistogram};
use crate::Error;
use crate::platform::{Native, Platform};

/// Builds a [`Ledger`] for a chosen number of CPUs, or on a chosen [`Platform`].
///
/// ```
/// use kslots::breakpoint::{Builder, Registers};
///
/// let ledger = Builder::new().cpus(256).build(Registers::Separate { instruction: 6, data: 4 })?;
/// assert_eq!(ledger.cpus(), 256);
/// # Ok::<(), kslots::Error>(())
/// ```
#[must_use]
pub struct Builder<P: Platform = Native>(Option<usize>, PhantomData<fn() -> P>);

impl Builder {
    /// A builder for this machine.
    pub const fn new() -> Self {
        Self(None, PhantomData)
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl<P: Platform> Builder<P> {
    /// Keeps the books for CPUs `0..cpus`, in place of all that the machine can have.
    pub const fn cpus(self, cpus: usize) -> Self {
        Self(Some(cpus), PhantomData)
    }

    /// Runs what it builds on the platform `Q`.
    pub const fn platform<Q: Platform>(self) -> Builder<Q> {
        Builder(self.0, PhantomData)
    }

    /// See [`Ledger::new`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS).
    pub fn build(self, registers: Registers) -> Result<Ledger<P>, Error> {
        // Always asked, because it readies `P::cpu`.
        let possible = P::cpus();
        Ledger::build(registers, self.0.unwrap_or(possible))
    }

    /// See [`SlotHistogram::new`]. The CPU count plays no part.
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn build_histogram(self, slots: usize) -> Result<SlotHistogram<P>, Error> {
        SlotHistogram::build(slots)
    }
}

impl<P: Platform> Copy for Builder<P> {}

impl<P: Platform> Clone for Builder<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Platform> fmt::Debug for Builder<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("cpus", &self.0).finish()
    }
}

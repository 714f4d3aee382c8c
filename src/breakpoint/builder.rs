//! The ways to build a ledger or a histogram.

use super::{Ledger, Registers, SlotHistogram};
use crate::Error;
use crate::builder::builder;
use crate::platform::Platform;

builder! {
    /// Builds a [`Ledger`] for a chosen number of CPUs, or on a chosen [`Platform`].
    ///
    /// ```
    /// use kslots::breakpoint::{Builder, Registers};
    ///
    /// let ledger = Builder::new().cpus(256).build(Registers::Separate { instruction: 6, data: 4 })?;
    /// assert_eq!(ledger.cpus(), 256);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    pub struct Builder {}
}

impl<P: Platform> Builder<P> {
    /// See [`Ledger::new`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS).
    pub fn build(self, registers: Registers) -> Result<Ledger<P>, Error> {
        Ledger::build(registers, self.cpu_count()?)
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

//! The ways to build a table or a dispatcher.

use core::fmt;
use core::marker::PhantomData;

use super::{Dispatcher, FunctionTable, Value};
use crate::platform::{Native, Platform};
use crate::{Error, MAX_CPUS};

/// Builds a [`FunctionTable`] or a [`Dispatcher`] with chosen CPUs, seed or [`Platform`].
///
/// ```
/// let table = kslots::function_table::Builder::new().cpus(256).build()?;
/// table.insert(0x1000, Box::new("main"))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Builder<P: Platform = Native> {
    cpus: Option<usize>,
    seed: Option<u64>,
    platform: PhantomData<fn() -> P>,
}

impl Builder {
    /// A builder for this machine.
    pub const fn new() -> Self {
        Self {
            cpus: None,
            seed: None,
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
    /// Gives CPUs `0..cpus` a counter each, in place of all that the machine can have.
    pub const fn cpus(self, cpus: usize) -> Self {
        Self {
            cpus: Some(cpus),
            ..self
        }
    }

    /// Fixes the hash's first seed, which otherwise comes from a heap address.
    ///
    /// Whoever knows the seed and chooses the addresses can make inserts slow, but not lookups.
    pub const fn seed(self, seed: u64) -> Self {
        Self {
            seed: Some(seed),
            ..self
        }
    }

    /// Runs on the platform `Q`.
    pub const fn platform<Q: Platform>(self) -> Builder<Q> {
        Builder {
            cpus: self.cpus,
            seed: self.seed,
            platform: PhantomData,
        }
    }

    /// An empty table.
    ///
    /// # Errors
    ///
    /// If the CPU count is 0 or past [`MAX_CPUS`], or memory is refused.
    pub fn build<V: Value>(self) -> Result<FunctionTable<V, P>, Error> {
        // Asked even when the answer is not wanted, because it readies `P::cpu`.
        let possible = P::cpus();
        let cpus = Error::check_range("CPU count", self.cpus.unwrap_or(possible), 1, MAX_CPUS)?;
        FunctionTable::with(cpus, self.seed)
    }

    /// A dispatcher with no links.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_dispatcher<A>(self) -> Result<Dispatcher<A, P>, Error> {
        self.build().map(Dispatcher::with)
    }
}

impl<P: Platform> fmt::Debug for Builder<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("cpus", &self.cpus)
            .finish_non_exhaustive()
    }
}

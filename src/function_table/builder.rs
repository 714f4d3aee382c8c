//! The ways to build a table or a dispatcher.

use super::{Dispatcher, FunctionTable, Value};
use crate::Error;
use crate::builder::builder;
use crate::platform::Platform;

builder! {
    /// Builds a [`FunctionTable`] or a [`Dispatcher`] with chosen CPUs, seed or [`Platform`].
    ///
    /// ```
    /// let table = kslots::function_table::Builder::new().cpus(256).build()?;
    /// table.insert(0x1000, Box::new("main"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub struct Builder {
        seed: Option<u64> = None,
    }
}

impl<P: Platform> Builder<P> {
    /// Fixes the hash's first seed, which otherwise comes from a heap address.
    ///
    /// Whoever knows the seed and chooses the addresses can make inserts slow, but not lookups.
    pub const fn seed(self, seed: u64) -> Self {
        Self {
            seed: Some(seed),
            ..self
        }
    }

    /// An empty table.
    ///
    /// # Errors
    ///
    /// If the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS), or memory is refused.
    pub fn build<V: Value>(self) -> Result<FunctionTable<V, P>, Error> {
        let cpus = self.cpu_count()?;
        FunctionTable::with(cpus, false, self.seed)
    }

    /// A dispatcher with no links.
    ///
    /// # Errors
    ///
    /// As for [`build`](Self::build).
    pub fn build_dispatcher<A>(self) -> Result<Dispatcher<A, P>, Error> {
        FunctionTable::with(self.cpu_count()?, true, self.seed).map(Dispatcher::with)
    }
}

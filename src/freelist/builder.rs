//! The ways to build a list.

use alloc::vec::Vec;
use core::convert::Infallible;
use core::fmt;

use super::Freelist;
use crate::builder::builder;
use crate::platform::Platform;
use crate::{Error, MAX_OBJECTS};

builder! {
    /// Builds a [`Freelist`] for a chosen number of CPUs, or on a chosen [`Platform`].
    ///
    /// ```
    /// let pool = kslots::freelist::Builder::new().cpus(8).build_from_fn(32, |_| 0u64)?;
    /// assert_eq!(pool.free_estimate(), 32);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    pub struct Builder {
        reserve_words: bool = true,
    }
}

impl<P: Platform> Builder<P> {
    /// Whether a CPU that has its share to itself may get and put with no locked instruction. The
    /// default is `true`, which has an effect on Linux with glibc 2.35 or later, on x86-64 and arm64.
    ///
    /// Another CPU must then call `membarrier` before it takes one of those objects. Pass `false`
    /// if a sandbox may come to forbid that call, or if no get may make a system call.
    ///
    /// ```
    /// let builder = kslots::freelist::Builder::new().reserve_words(false);
    /// assert_eq!(builder.build_from_fn(1, |_| 7)?.try_get().as_deref(), Some(&7));
    /// # Ok::<(), kslots::Error>(())
    /// ```
    pub const fn reserve_words(self, reserve_words: bool) -> Self {
        Self {
            reserve_words,
            ..self
        }
    }

    /// See [`Freelist::with_capacity`].
    ///
    /// # Errors
    ///
    /// Also if the CPU count is 0 or past [`MAX_CPUS`](crate::MAX_CPUS), here and below.
    pub fn build_empty<T>(self, capacity: usize) -> Result<Freelist<T, P>, Error> {
        Freelist::new(capacity, self.cpu_count()?, self.reserve_words)
    }

    /// See [`Freelist::from_fn`].
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn build_from_fn<T>(
        self,
        capacity: usize,
        mut make: impl FnMut(usize) -> T,
    ) -> Result<Freelist<T, P>, Error> {
        self.try_build_from_fn(capacity, |index| Ok::<T, Infallible>(make(index)))
            .map_err(|BuildError::List(error)| error)
    }

    /// See [`Freelist::try_from_fn`].
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn try_build_from_fn<T, E>(
        self,
        capacity: usize,
        mut make: impl FnMut(usize) -> Result<T, E>,
    ) -> Result<Freelist<T, P>, BuildError<E>> {
        let list = self.build_empty(capacity).map_err(BuildError::List)?;
        for index in 0..capacity {
            let object = make(index).map_err(|source| BuildError::Object { index, source })?;
            let added = list.try_add(object).is_ok();
            debug_assert!(added, "a new list has room for its capacity");
        }
        Ok(list)
    }

    /// See [`Freelist::try_from_iter`].
    ///
    /// # Errors
    ///
    /// As for that.
    pub fn build_from_iter<T>(
        self,
        objects: impl IntoIterator<Item = T>,
    ) -> Result<Freelist<T, P>, Error> {
        // The layout depends on the count, which only running the iterator can tell.
        let objects = objects.into_iter();
        let at_least = Error::check_range("capacity", objects.size_hint().0, 0, MAX_OBJECTS)?;
        let mut all = Vec::new();
        for object in objects {
            let count =
                Error::check_range("capacity", all.len() + 1, 0, MAX_OBJECTS)?.max(at_least);
            all.try_reserve(count - all.len())
                .or(Err(Error::OutOfMemory {
                    bytes: count.saturating_mul(size_of::<T>()),
                }))?;
            all.push(object);
        }
        let list = self.build_empty(all.len())?;
        let added = all.into_iter().all(|object| list.try_add(object).is_ok());
        debug_assert!(added, "a new list has room for its capacity");
        Ok(list)
    }
}

/// Why [`Freelist::try_from_fn`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildError<E> {
    /// The list itself could not be built.
    List(Error),
    /// An object could not be made.
    Object {
        /// Which object.
        index: usize,
        /// The closure's error.
        source: E,
    },
}

impl<E> fmt::Display for BuildError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::List(error) => error.fmt(f),
            Self::Object { index, .. } => write!(f, "object {index} could not be made"),
        }
    }
}

impl<E: core::error::Error + 'static> core::error::Error for BuildError<E> {
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        match self {
            Self::List(_) => None,
            Self::Object { source, .. } => Some(source),
        }
    }
}

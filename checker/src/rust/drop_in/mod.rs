//! Types and functions with the names and the signatures of loom's.

/// Gives a type with `new(value)` its `Default` and its `From`.
macro_rules! wrapper {
    ($name:ident) => {
        impl<T: Default> Default for $name<T> {
            #[track_caller]
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $name<T> {
            #[track_caller]
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }
    };
}

mod arc;
mod atomic;
pub mod boxed;
pub mod cell;
pub mod model;
mod mutex;
mod slot;
pub mod thread;

/// Stands in for `std::hint`.
pub mod hint {
    /// One turn of a loop that waits. A loop that only reads, and calls this, is followed until it
    /// repeats itself.
    #[track_caller]
    pub fn spin_loop() {
        super::thread::yield_now();
    }
}

/// Stands in for `std::sync`.
pub mod sync {
    pub use std::sync::{LockResult, PoisonError, TryLockError, TryLockResult};

    pub use super::arc::Arc;
    pub use super::mutex::{Condvar, Mutex, MutexGuard, WaitTimeoutResult};

    /// Stands in for `std::sync::atomic`. An atomic may lie anywhere, and belongs to the execution
    /// that made it. A weak compare-and-swap never fails spuriously.
    pub mod atomic {
        pub use std::sync::atomic::Ordering;

        pub use crate::rust::drop_in::atomic::*;
        pub use crate::rust::drop_in::hint::spin_loop as spin_loop_hint;
    }
}

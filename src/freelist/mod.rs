//! A bounded set of objects, lent out one at a time.
//!
//! The manual's page, `docs/freelist.md`, has the contract. In short, an object has one holder at a
//! time, a get fails only if every object was out at once, and a put cannot fail. Everything but
//! building a list, sleeping on one and freeing one works in a signal handler.
//!
//! ```
//! let pool = kslots::Freelist::from_fn(2, |_| String::new())?;
//! let mut first = pool.try_get().expect("both are free");
//! first.push('a');
//! let _second = pool.try_get().expect("one is free");
//! assert!(pool.try_get().is_none());
//! drop(first);
//! assert_eq!(pool.try_get().as_deref().map(String::as_str), Some("a"));
//! # Ok::<(), kslots::Error>(())
//! ```

#[cfg(feature = "alloc")]
mod arc_lease;
#[cfg(feature = "alloc")]
mod builder;
mod fixed;
#[cfg(feature = "alloc")]
mod heap;
#[cfg(feature = "alloc")]
mod layout;
mod lease;
mod pool;
mod sleepers;

#[cfg(feature = "alloc")]
pub use arc_lease::ArcLease;
#[cfg(feature = "alloc")]
pub use builder::{BuildError, Builder};
pub use fixed::StaticFreelist;
#[cfg(feature = "alloc")]
pub use heap::{Freelist, IntoIter};
pub use lease::Lease;

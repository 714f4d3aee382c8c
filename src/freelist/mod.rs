//! A bounded set of objects, lent out one at a time.
//!
//! - **Contexts:** any, signal handlers included, for everything but building and dropping a list
//!   and dropping an `ArcLease`.
//! - **Progress:** getting, putting back and adding are lock-free. Putting back cannot fail.
//! - **One holder:** an object has one holder at a time, who sees all that the last one wrote.
//! - **Empty is true:** a get fails only if every object was out at once, so N objects always
//!   serve N holders. An object counts as out until its put happens before the get, and while its
//!   add is unfinished.
//! - **Order and fairness** are not promised.
//! - **Memory:** 8 bytes an object, and two padded lines a CPU.
//! - **ABA:** a get can be fooled only if it stalls while others make 2<sup>40</sup> operations.
//!
//! Invariant (owner): each added object is free in its stride, or in exactly one `Loan`.

#[cfg(feature = "alloc")]
mod builder;
pub(crate) mod cell;
mod counted;
mod fixed;
pub(crate) mod geometry;
#[cfg(feature = "alloc")]
mod heap;
#[cfg(feature = "alloc")]
pub(crate) mod layout;
mod lease;
mod objects;
mod route;
pub(crate) mod stride;
pub(crate) mod strides;

#[cfg(feature = "alloc")]
pub use builder::{BuildError, Builder};
pub use fixed::StaticFreelist;
#[cfg(feature = "alloc")]
pub use heap::{ArcLease, Freelist, IntoIter};
pub use lease::Lease;

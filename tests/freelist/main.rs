//! The freelist on the real machine. Weak memory and all interleavings are the models' job.

#![cfg(feature = "std")]

mod batches;
mod building;
#[cfg(all(target_os = "linux", target_pointer_width = "64", not(miri)))]
mod c;
mod dropping;
#[cfg(not(miri))] // Too long for it.
mod interrupted;
mod layout;
mod leases;
#[cfg(all(target_os = "linux", not(miri)))]
mod machine;
#[cfg(all(target_os = "linux", not(miri)))]
mod reserved;
mod sequential;
#[cfg(not(miri))]
mod settling;
#[cfg(all(target_os = "linux", not(miri)))]
mod signals;
#[cfg(all(target_os = "linux", not(miri)))]
mod sleeping;
#[cfg(not(miri))]
mod threads;

use std::iter;

use kslots::Freelist;
use kslots::freelist::{Builder, Lease};
use kslots::platform::Platform;
use kslots_support::allocator::Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

/// A full list of the numbers below `capacity`.
fn numbered<P: Platform>(cpus: usize, capacity: usize) -> Freelist<usize, P> {
    Builder::new()
        .platform()
        .cpus(cpus)
        .build_from_fn(capacity, |index| index)
        .unwrap()
}

/// Borrows all that is free.
fn drain<T, P: Platform>(list: &Freelist<T, P>) -> Vec<Lease<'_, T, P>> {
    // One more than can be right, so that a list with a cycle fails and does not hang.
    iter::from_fn(|| list.try_get())
        .take(list.capacity() + 1)
        .collect()
}

/// Checks that `held` and the free objects are the numbers below the capacity, once each.
#[track_caller]
fn assert_whole<P: Platform>(list: &Freelist<usize, P>, held: &[Lease<'_, usize, P>]) {
    assert_eq!(list.free_estimate() + held.len(), list.capacity());
    let mut all: Vec<usize> = drain(list)
        .iter()
        .chain(held)
        .map(|lease| **lease)
        .collect();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..list.capacity()));
}

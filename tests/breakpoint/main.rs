//! The ledger and the histogram on the real machine. All interleavings are the models' job.

#![cfg(all(feature = "std", target_os = "linux", target_pointer_width = "64"))]

#[cfg(not(miri))]
mod c;
#[cfg(not(miri))]
mod forks;
#[cfg(not(miri))]
mod histogram;
mod layout;
mod ledger;
#[cfg(not(miri))]
mod specification;
#[cfg(not(miri))]
mod threads;

use kslots::breakpoint::{Builder, Ledger, Registers};
use kslots::platform::Platform;
use kslots_support::allocator::Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

/// A ledger with one class of 4.
fn ledger<P: Platform>(cpus: usize) -> Ledger<P> {
    let builder = Builder::new().platform().cpus(cpus);
    builder.build(Registers::Shared(4)).unwrap()
}

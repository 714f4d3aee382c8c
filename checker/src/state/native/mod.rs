//! Sees what Rust does by itself, with no call to the checker.
//!
//! Memory that is *watched* lies on pages of its own, which are closed while a model's threads run.
//! An access faults, is noted, and goes ahead with its pages open. They close again after that one
//! instruction on x86-64, and elsewhere when the thread next synchronizes.
//!
//! | memory | is watched | what is noted |
//! |---|---|---|
//! | the checker's `Box`, once there is a raw pointer to it | in every execution | that the thread has used the box |
//! | the state, the checker's `Arc`, and what the model takes from std's heap | in a *sampled* execution | each access |

#![cfg_attr(
    not(feature = "allocator"),
    expect(dead_code, reason = "no block of std's is watched")
)]

#[cfg(feature = "allocator")]
mod allocator;
mod pages;
mod signals;
mod watch;

pub(crate) use self::pages::page_size;
pub(crate) use self::signals::install;
pub(crate) use self::watch::{Act, Kind, Region, Use, on, watching};
use super::current::try_with;

/// What `act` allocates is not watched, and what it does is not noted.
pub(crate) fn unwatched<R>(act: impl FnOnce() -> R) -> R {
    struct Restore(Option<bool>);

    impl Drop for Restore {
        fn drop(&mut self) {
            try_with(|x| x.thread().is_unwatched = self.0 == Some(true));
        }
    }

    let _restore = Restore(try_with(|x| {
        std::mem::replace(&mut x.thread().is_unwatched, true)
    }));
    act()
}

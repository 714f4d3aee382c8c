//! The guard of a platform's sleeping lock.

use core::marker::PhantomData;
use core::sync::atomic::AtomicU32;

use super::Platform;

/// A held [`Locks::lock`](super::Locks::lock).
pub(crate) struct Locked<'a, P: Platform>(&'a AtomicU32, PhantomData<fn() -> P>);

impl<'a, P: Platform> Locked<'a, P> {
    #[track_caller]
    pub(crate) fn new(word: &'a AtomicU32) -> Self {
        P::lock(word);
        Self(word, PhantomData)
    }
}

impl<P: Platform> Drop for Locked<'_, P> {
    fn drop(&mut self) {
        P::unlock(self.0);
    }
}

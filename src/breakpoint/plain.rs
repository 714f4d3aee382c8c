//! Data that a lock guards, and the spinlocks that guard it.

use core::marker::PhantomData;
use core::ptr;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use super::RequestError;
use crate::platform::{Atomic, Platform};

/// To a platform this is plain data, whose races a checker reports. To the compiler it is a relaxed
/// atomic, which costs the same and needs no `unsafe`.
#[repr(transparent)]
pub(super) struct Plain<P, A = AtomicU32>(A, PhantomData<fn() -> P>);

impl<P: Platform, A: Atomic> Plain<P, A> {
    pub(super) fn new(value: impl Into<A>) -> Self {
        Self(value.into(), PhantomData)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn get(&self) -> A::Value {
        P::reading(ptr::from_ref(self).cast(), size_of::<A>());
        self.0.load(Relaxed)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn set(&self, value: A::Value) {
        P::writing(ptr::from_ref(self).cast(), size_of::<A>());
        self.0.store(value, Relaxed);
    }
}

/// Whether a call waits for a lock that is taken.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Blocking {
    Yes,
    No,
}

/// Why a call did not get its locks.
pub(super) enum Unavailable {
    /// One was taken, and the call would not wait.
    Busy,
    /// A `fork` left the holder of one behind.
    Torn,
}

impl From<Unavailable> for RequestError {
    fn from(cause: Unavailable) -> Self {
        match cause {
            Unavailable::Busy => Self::Busy,
            Unavailable::Torn => Self::ForkedDuringRequest,
        }
    }
}

/// A spinlock, held until this is dropped.
pub(super) struct SpinGuard<'a, P: Platform>(&'a AtomicU32, PhantomData<fn() -> P>);

impl<'a, P: Platform> SpinGuard<'a, P> {
    #[inline(always)]
    pub(super) fn lock(word: &'a AtomicU32) -> Self {
        P::spin_lock(word);
        Self(word, PhantomData)
    }

    #[inline(always)]
    pub(super) fn take(word: &'a AtomicU32, blocking: Blocking) -> Result<Self, Unavailable> {
        match blocking {
            Blocking::Yes => Ok(Self::lock(word)),
            Blocking::No if P::try_spin_lock(word) => Ok(Self(word, PhantomData)),
            Blocking::No => Err(Unavailable::Busy),
        }
    }
}

impl<P: Platform> Drop for SpinGuard<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        P::spin_unlock(self.0);
    }
}

//! The atomic types that a platform acts on, and the wrapper through which structures use them.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

use super::Platform;

/// `AtomicU32`, `AtomicU64` or `AtomicPtr`, so that a [`Platform`] writes each operation once.
pub trait Atomic: sealed::Sealed {
    /// What the atomic holds.
    type Value: Copy;

    /// The value as an integer. A pointer's provenance is exposed.
    fn to_bits(value: Self::Value) -> u64;

    /// The inverse of [`to_bits`](Self::to_bits).
    fn from_bits(bits: u64) -> Self::Value;

    /// The machine's own load.
    fn load(&self, order: Ordering) -> Self::Value;

    /// The machine's own store.
    fn store(&self, value: Self::Value, order: Ordering);

    /// The machine's own swap.
    fn swap(&self, value: Self::Value, order: Ordering) -> Self::Value;

    /// The machine's own compare-and-swap.
    ///
    /// # Errors
    ///
    /// The value found, if it was not `current`; that load is relaxed.
    fn compare_exchange(
        &self,
        current: Self::Value,
        new: Self::Value,
        order: Ordering,
    ) -> Result<(), Self::Value>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! impl_atomic {
    ([$($generics:tt)*] $atomic:ty, $value:ty) => {
        impl<$($generics)*> sealed::Sealed for $atomic {}

        impl<$($generics)*> Atomic for $atomic {
            type Value = $value;

            fn to_bits(value: $value) -> u64 {
                value as u64
            }

            fn from_bits(bits: u64) -> $value {
                bits as $value
            }

            #[inline(always)]
            fn load(&self, order: Ordering) -> $value {
                <$atomic>::load(self, order)
            }

            #[inline(always)]
            fn store(&self, value: $value, order: Ordering) {
                <$atomic>::store(self, value, order);
            }

            #[inline(always)]
            fn swap(&self, value: $value, order: Ordering) -> $value {
                <$atomic>::swap(self, value, order)
            }

            #[inline(always)]
            fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                order: Ordering,
            ) -> Result<(), $value> {
                <$atomic>::compare_exchange(self, current, new, order, Ordering::Relaxed).map(drop)
            }
        }
    };
}

impl_atomic!([] AtomicU32, u32);
impl_atomic!([] AtomicU64, u64);
impl_atomic!([T] AtomicPtr<T>, *mut T);

/// A shared word that can be reached only through `P`, so that no access escapes the checker.
#[repr(transparent)]
pub(crate) struct Word<P, A = AtomicU64>(A, PhantomData<fn() -> P>);

#[allow(dead_code, reason = "not every set of features has a user of each")]
impl<P: Platform, A: Atomic> Word<P, A> {
    pub(crate) const fn from_atomic(atomic: A) -> Self {
        Self(atomic, PhantomData)
    }

    /// For `Platform`'s locks and waits, and for nothing else.
    #[inline(always)]
    pub(crate) fn raw(&self) -> &A {
        &self.0
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn swap(&self, value: A::Value, order: Ordering) -> A::Value {
        P::swap(&self.0, value, order)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn load(&self, order: Ordering) -> A::Value {
        P::load(&self.0, order)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn store(&self, value: A::Value, order: Ordering) {
        P::store(&self.0, value, order);
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn compare_exchange(
        &self,
        current: A::Value,
        new: A::Value,
        order: Ordering,
    ) -> Result<(), A::Value> {
        P::compare_exchange(&self.0, current, new, order)
    }
}

impl<P: Platform> Word<P> {
    pub(crate) const fn new(value: u64) -> Self {
        Self(AtomicU64::new(value), PhantomData)
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn fetch_add(&self, value: u64, order: Ordering) -> u64 {
        P::fetch_add(&self.0, value, order)
    }

    pub(crate) fn get_mut(&mut self) -> &mut u64 {
        self.0.get_mut()
    }
}

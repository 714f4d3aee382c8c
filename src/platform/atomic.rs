//! A platform's atomic operations, their types, and the wrapper through which structures use them.

use core::marker::PhantomData;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

use super::machine::job;
use super::{Platform, barrier};

job! {
    /// The atomic operations and barriers of every [`Platform`].
    pub trait Atomics {
        /// Loads `atomic`.
        fn load<A: Atomic>(atomic: &A, order: Ordering) -> A::Value {
            atomic.load(order)
        }

        /// Stores to `atomic`, which another thread may free as soon as the store is visible.
        fn store<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) {
            atomic.store(value, order);
        }

        /// Replaces `current` by `new`.
        ///
        /// # Errors
        ///
        /// The value found, if it was not `current`. A failure is never spurious and, as in the
        /// kernel, orders nothing.
        fn compare_exchange<A: Atomic>(
            atomic: &A,
            current: A::Value,
            new: A::Value,
            order: Ordering,
        ) -> Result<(), A::Value> {
            atomic.compare_exchange(current, new, order)
        }

        /// Replaces the value, and returns the old one.
        fn swap<A: Atomic>(atomic: &A, value: A::Value, order: Ordering) -> A::Value {
            atomic.swap(value, order)
        }

        /// Adds with wrapping, and returns the old value.
        fn fetch_add(atomic: &AtomicU64, value: u64, order: Ordering) -> u64 {
            atomic.fetch_add(value, order)
        }

        /// A memory fence.
        fn fence(order: Ordering) {
            core::sync::atomic::fence(order);
        }

        /// The cheap half of a barrier pair: towards a [`Atomics::heavy_barrier`] it acts
        /// as a full fence. Two light barriers order nothing between threads.
        fn light_barrier() {
            barrier::light();
        }

        /// The costly half: as if every thread made a full fence. It may sleep.
        fn heavy_barrier() {
            barrier::heavy();
        }

        /// Like [`light_barrier`](Atomics::light_barrier), but it is never a fence. So it orders
        /// only towards a [`try_heavy_barrier`](Atomics::try_heavy_barrier) that succeeds.
        fn compiler_barrier() {
            core::sync::atomic::compiler_fence(Ordering::SeqCst);
        }

        /// As if every thread made a full fence, unless the system refuses. It may sleep.
        fn try_heavy_barrier() -> bool {
            barrier::try_heavy()
        }

        /// Marks one turn of a loop that waits for another thread.
        fn relax() {
            core::hint::spin_loop();
        }
    }
}

/// `AtomicU32`, `AtomicU64` or `AtomicPtr`, so that [`Atomics`] has each operation once.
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

    /// For `Platform`'s locks, waits and sequences, and for nothing else.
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

//! Atomics.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};
use std::{fmt, ptr};

use super::slot::{self, Slot};
use crate::data::{Access, Fence, Op, Role, Site};
use crate::kernel::{atomics, fences, plain};
use crate::rust::tracking;

/// As `std::sync::atomic::fence`.
///
/// # Panics
///
/// If `order` is `Relaxed`.
#[track_caller]
pub fn fence(order: Ordering) {
    let fence = Fence::of(order.into()).expect("a fence cannot be relaxed");
    fences::fence(fence, Site::caller());
}

/// As `std::sync::atomic::compiler_fence`. A handler sees its thread's accesses in order anyway.
pub fn compiler_fence(_order: Ordering) {}

/// What an atomic can hold.
trait Bits: Copy {
    fn to_bits(self) -> u64;

    #[track_caller]
    fn from_bits(bits: u64) -> Self;
}

impl Bits for bool {
    fn to_bits(self) -> u64 {
        self.into()
    }

    fn from_bits(bits: u64) -> Self {
        bits != 0
    }
}

impl<T> Bits for *mut T {
    fn to_bits(self) -> u64 {
        self.expose_provenance() as u64
    }

    fn from_bits(bits: u64) -> Self {
        if bits != 0 {
            // The low bits may be a tag.
            let start = bits as usize & !(align_of::<T>() - 1);
            slot::watch(start..start.saturating_add(size_of::<T>()));
            tracking::note_pointer(bits, Site::caller());
        }
        ptr::with_exposed_provenance_mut(bits as usize)
    }
}

#[track_caller]
fn access<V: Bits>(slot: &Slot, op: Op, order: Ordering, on_failure: Ordering) -> V {
    let place = slot.place(size_of::<V>());
    let access = Access {
        on_failure: on_failure.into(),
        ..Access::new(Role::Data, place, op, order.into(), Site::caller())
    };
    let read = atomics::marked(access, false);
    V::from_bits(if let Op::Store(new) = op { new } else { read })
}

/// Reads or writes the value as if it were not atomic.
#[track_caller]
fn plainly<V: Bits>(slot: &Slot, new: Option<V>) -> V {
    let (size, site) = (size_of::<V>(), Site::caller());
    let (address, mut bytes) = (
        slot.place(size).address(),
        new.map_or(0, V::to_bits).to_le_bytes(),
    );
    // SAFETY: a place's bytes are in the arena, and the buffer is not.
    unsafe {
        match new {
            Some(_) => plain::write(address, &bytes[..size], site),
            None => plain::read(address, &mut bytes[..size], site),
        }
    }
    V::from_bits(u64::from_le_bytes(bytes))
}

macro_rules! atomic {
    ($name:ident $(<$target:ident>)?: $value:ty) => {
        #[doc = concat!("As [`std::sync::atomic::", stringify!($name), "`], in a model.")]
        pub struct $name $(<$target>)? (Slot, $(PhantomData<std::sync::atomic::AtomicPtr<$target>>)?);

        #[expect(missing_docs, clippy::missing_errors_doc, reason = "they are std's")]
        impl $(<$target>)? $name $(<$target>)? {
            #[must_use]
            #[track_caller]
            pub fn new(value: $value) -> Self {
                let slot = Slot::new(size_of::<$value>(), value.to_bits());
                Self(slot, $(PhantomData::<std::sync::atomic::AtomicPtr<$target>>)?)
            }

            #[must_use]
            #[track_caller]
            pub fn into_inner(self) -> $value {
                plainly(&self.0, None)
            }

            /// Stands in for `get_mut`.
            #[track_caller]
            pub fn with_mut<R>(&mut self, act: impl FnOnce(&mut $value) -> R) -> R {
                let mut value = plainly(&self.0, None);
                let result = act(&mut value);
                plainly(&self.0, Some(value));
                result
            }

            /// A load that is not atomic.
            ///
            /// # Safety
            ///
            /// No store races with it. The checker fails a model in which one does.
            #[must_use]
            #[track_caller]
            pub unsafe fn unsync_load(&self) -> $value {
                plainly(&self.0, None)
            }

            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                assert!(!matches!(order, Release | AcqRel), "a load cannot release");
                access(&self.0, Op::Load, order, Relaxed)
            }

            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                assert!(!matches!(order, Acquire | AcqRel), "a store cannot acquire");
                access::<$value>(&self.0, Op::Store(value.to_bits()), order, Relaxed);
            }

            #[track_caller]
            pub fn swap(&self, value: $value, order: Ordering) -> $value {
                access(&self.0, Op::swap(value.to_bits()), order, Relaxed)
            }

            #[track_caller]
            pub fn compare_exchange(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                assert!(!matches!(failure, Release | AcqRel), "a failure cannot release");
                let op = Op::Cas { old: current.to_bits(), new: new.to_bits() };
                let found = access(&self.0, op, success, failure);
                if found == current { Ok(found) } else { Err(found) }
            }

            #[track_caller]
            pub fn compare_exchange_weak(
                &self,
                current: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(current, new, success, failure)
            }

            #[track_caller]
            pub fn compare_and_swap(&self, current: $value, new: $value, order: Ordering) -> $value {
                let failure = match order {
                    Release => Relaxed,
                    AcqRel => Acquire,
                    _ => order,
                };
                let (Ok(found) | Err(found)) = self.compare_exchange(current, new, order, failure);
                found
            }

            #[track_caller]
            pub fn update(
                &self,
                set: Ordering,
                fetch: Ordering,
                mut change: impl FnMut($value) -> $value,
            ) -> $value {
                let (Ok(old) | Err(old)) = self.try_update(set, fetch, |old| Some(change(old)));
                old
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                set: Ordering,
                fetch: Ordering,
                change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                self.try_update(set, fetch, change)
            }

            #[track_caller]
            pub fn try_update(
                &self,
                set: Ordering,
                fetch: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut value = self.load(fetch);
                loop {
                    match self.compare_exchange(value, change(value).ok_or(value)?, set, fetch) {
                        Ok(value) => return Ok(value),
                        Err(found) => value = found,
                    }
                }
            }
        }

        impl $(<$target>)? Default for $name $(<$target>)? {
            #[track_caller]
            fn default() -> Self {
                Self::new(Bits::from_bits(0))
            }
        }

        impl $(<$target>)? From<$value> for $name $(<$target>)? {
            #[track_caller]
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        /// It shows no value, since a load would be a step.
        impl $(<$target>)? fmt::Debug for $name $(<$target>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

macro_rules! updates {
    ($name:ident: $value:ty; $($method:ident $label:literal $apply:expr,)*) => {
        #[expect(missing_docs, reason = "they are std's")]
        impl $name {$(
            #[track_caller]
            pub fn $method(&self, value: $value, order: Ordering) -> $value {
                const APPLY: fn($value, $value) -> $value = $apply;
                let op = Op::Rmw {
                    name: $label,
                    apply: |old, operand| APPLY(Bits::from_bits(old), Bits::from_bits(operand)).to_bits(),
                    operand: value.to_bits(),
                };
                access(&self.0, op, order, Relaxed)
            }
        )*}
    };
}

macro_rules! bitwise {
    ($name:ident: $value:ty) => {
        atomic!($name: $value);
        updates! {
            $name: $value;
            fetch_and "and" |a, b| a & b,
            fetch_nand "nand" |a, b| !(a & b),
            fetch_or "or" |a, b| a | b,
            fetch_xor "xor" |a, b| a ^ b,
        }
    };
}

macro_rules! integers {
    ($($name:ident: $value:ty,)*) => {$(
        impl Bits for $value {
            fn to_bits(self) -> u64 {
                self as u64
            }

            fn from_bits(bits: u64) -> Self {
                bits as Self
            }
        }

        bitwise!($name: $value);
        updates! {
            $name: $value;
            fetch_add "add" <$value>::wrapping_add,
            fetch_sub "sub" <$value>::wrapping_sub,
            fetch_max "max" Ord::max,
            fetch_min "min" Ord::min,
        }
    )*};
}

atomic!(AtomicPtr<T>: *mut T);
bitwise!(AtomicBool: bool);
integers! {
    AtomicU8: u8,
    AtomicU16: u16,
    AtomicU32: u32,
    AtomicU64: u64,
    AtomicUsize: usize,
    AtomicI8: i8,
    AtomicI16: i16,
    AtomicI32: i32,
    AtomicI64: i64,
    AtomicIsize: isize,
}

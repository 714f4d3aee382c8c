//! Shared ownership.

use std::fmt;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::Deref;
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::atomic::AtomicUsize;
use super::boxed::allocate;
use crate::data::Site;
use crate::kernel::{heap, plain};
use crate::state::arena::Purpose;

#[repr(C)]
struct Shared<T> {
    owners: AtomicUsize,
    value: T,
}

/// As `std::sync::Arc`, with the same orderings and no `Weak`. A leak fails the model.
///
/// Invariant (counted): the pointer is to a live `Shared`, whose count includes this owner. Its
/// memory lasts as that of a [`Box`](crate::boxed::Box) does.
pub struct Arc<T>(NonNull<Shared<T>>, PhantomData<Shared<T>>);

// SAFETY: as for std's. On another system thread the count cannot change, since that panics.
unsafe impl<T: Send + Sync> Send for Arc<T> {}
// SAFETY: a shared `Arc` can only be cloned, or lend its value.
unsafe impl<T: Send + Sync> Sync for Arc<T> {}

impl<T> Unpin for Arc<T> {}

impl<T> Arc<T> {
    /// Moves `value` to the checker's heap.
    #[track_caller]
    pub fn new(value: T) -> Self {
        let owners = AtomicUsize::new(1);
        Self(
            allocate(Purpose::Shared, Shared { owners, value }),
            PhantomData,
        )
    }

    /// The same, pinned.
    #[track_caller]
    pub fn pin(value: T) -> Pin<Self> {
        // SAFETY: a pinned `Arc` gives no way to move its value.
        unsafe { Pin::new_unchecked(Self::new(value)) }
    }

    fn owners(&self) -> &AtomicUsize {
        // SAFETY: the block is live (counted), and this refers to the count alone.
        unsafe { &(*self.0.as_ptr()).owners }
    }

    /// Its first byte stands for the value.
    #[track_caller]
    fn announce(&self, write: bool) -> *mut T {
        plain::announce_quietly(self.0.addr().get(), write, Site::caller());
        Self::as_ptr(self).cast_mut()
    }

    /// The number of owners, which orders nothing.
    #[must_use]
    #[track_caller]
    pub fn strong_count(this: &Self) -> usize {
        this.owners().load(Relaxed)
    }

    /// The value, if there is no other owner.
    #[track_caller]
    pub fn get_mut(this: &mut Self) -> Option<&mut T> {
        if this.owners().load(Acquire) != 1 {
            return None;
        }
        // SAFETY: this is the only owner (counted), and it is borrowed exclusively.
        Some(unsafe { &mut *this.announce(true) })
    }

    /// Unwraps the value.
    ///
    /// # Errors
    ///
    /// If there is another owner.
    #[track_caller]
    pub fn try_unwrap(this: Self) -> Result<T, Self> {
        if this
            .owners()
            .compare_exchange(1, 0, Acquire, Relaxed)
            .is_err()
        {
            return Err(this);
        }
        let block = ManuallyDrop::new(this).0;
        // SAFETY: this was the only owner (counted), and it is not used again.
        let Shared { value, .. } = unsafe { block.read() };
        heap::free(block.addr().get(), Site::caller());
        Ok(value)
    }

    /// Whether both own the same value.
    #[must_use]
    pub fn ptr_eq(this: &Self, other: &Self) -> bool {
        this.0 == other.0
    }

    /// The value's address.
    #[must_use]
    pub fn as_ptr(this: &Self) -> *const T {
        let value = this
            .0
            .as_ptr()
            .wrapping_byte_add(offset_of!(Shared<T>, value));
        value.cast_const().cast()
    }

    /// Gives up the `Arc`, for [`from_raw`](Self::from_raw) to take back.
    #[must_use]
    pub fn into_raw(this: Self) -> *const T {
        Self::as_ptr(&ManuallyDrop::new(this))
    }

    /// Takes an `Arc` back.
    ///
    /// # Safety
    ///
    /// `pointer` is from [`into_raw`](Self::into_raw), and stands for an owner that is still counted.
    pub unsafe fn from_raw(pointer: *const T) -> Self {
        let block = pointer.wrapping_byte_sub(offset_of!(Shared<T>, value));
        // SAFETY: this undoes `as_ptr`, whose block was not null.
        Self(
            unsafe { NonNull::new_unchecked(block.cast_mut().cast()) },
            PhantomData,
        )
    }

    /// Adds an owner.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    #[track_caller]
    pub unsafe fn increment_strong_count(pointer: *const T) {
        // SAFETY: the pointer stands for an owner, which is not dropped here.
        let this = ManuallyDrop::new(unsafe { Self::from_raw(pointer) });
        this.owners().fetch_add(1, Relaxed);
    }

    /// Drops an owner.
    ///
    /// # Safety
    ///
    /// As for [`from_raw`](Self::from_raw).
    pub unsafe fn decrement_strong_count(pointer: *const T) {
        // SAFETY: the pointer stands for an owner, which the caller gives up.
        drop(unsafe { Self::from_raw(pointer) });
    }
}

impl<T> Clone for Arc<T> {
    #[track_caller]
    fn clone(&self) -> Self {
        self.owners().fetch_add(1, Relaxed);
        Self(self.0, PhantomData)
    }
}

impl<T> Deref for Arc<T> {
    type Target = T;

    #[track_caller]
    fn deref(&self) -> &T {
        // SAFETY: the value is live (counted), and is lent exclusively only to a sole owner.
        unsafe { &*self.announce(false) }
    }
}

impl<T> AsRef<T> for Arc<T> {
    #[track_caller]
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T> Drop for Arc<T> {
    fn drop(&mut self) {
        if self.owners().fetch_sub(1, Release) == 1 {
            self.owners().load(Acquire);
            // SAFETY: this was the last owner (counted).
            unsafe { self.0.drop_in_place() };
            heap::free(self.0.addr().get(), Site::Unknown);
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Arc<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

wrapper!(Arc);

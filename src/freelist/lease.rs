//! A borrowed object.

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::stride::Loan;
use crate::platform::{Native, Platform};

/// An object that is out of its list. Dropping the lease puts it back, from any thread.
///
/// A lease that is forgotten keeps its object out; the list still drops it at the end.
///
/// Like `&mut T`, a lease is `Send` if `T` is, and `Sync` if `T` is:
///
/// ```
/// # use kslots::freelist::Lease;
/// fn send(lease: Lease<'_, std::cell::Cell<u8>>) -> impl Send { lease }
/// fn share(lease: Lease<'_, u8>) -> impl Sync { lease }
/// ```
/// ```compile_fail,E0277
/// # use kslots::freelist::Lease;
/// fn send(lease: Lease<'_, std::rc::Rc<u8>>) -> impl Send { lease }
/// ```
/// ```compile_fail,E0277
/// # use kslots::freelist::Lease;
/// fn share(lease: Lease<'_, std::cell::Cell<u8>>) -> impl Sync { lease }
/// ```
///
/// It cannot smuggle a shorter-lived value into the list:
///
/// ```
/// # use kslots::freelist::Lease;
/// fn same<'a>(lease: Lease<'a, &'static str>) -> Lease<'a, &'static str> { lease }
/// ```
/// ```compile_fail
/// # use kslots::freelist::Lease;
/// fn shorten<'a>(lease: Lease<'a, &'static str>) -> Lease<'a, &'a str> { lease }
/// ```
#[must_use = "dropping a lease puts its object back at once"]
pub struct Lease<'a, T, P: Platform = Native> {
    loan: Loan<'a, P>,
    /// Invariant: the initialized object of `loan`'s slot.
    object: NonNull<T>,
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: a lease is exclusive access to one `T` (owner), and a put is sound from any thread.
unsafe impl<T: Send, P: Platform> Send for Lease<'_, T, P> {}
// SAFETY: a shared lease gives only `&T`.
unsafe impl<T: Sync, P: Platform> Sync for Lease<'_, T, P> {}

impl<'a, T, P: Platform> Lease<'a, T, P> {
    /// # Safety
    ///
    /// `object` is the initialized object of `loan`'s slot.
    #[inline(always)]
    pub(super) unsafe fn new(loan: Loan<'a, P>, object: NonNull<T>) -> Self {
        Self {
            loan,
            object,
            invariant: PhantomData,
        }
    }

    /// Turns the lease into a pointer, and keeps the object out.
    ///
    /// The pointer is valid until the list is moved or dropped. The list's `lease_from_raw` turns
    /// it back.
    #[must_use = "without the pointer, the object can never be put back"]
    #[inline]
    pub fn into_raw(lease: Self) -> NonNull<T> {
        ManuallyDrop::new(lease).object
    }
}

impl<T, P: Platform> Deref for Lease<'_, T, P> {
    type Target = T;

    #[inline(always)]
    #[track_caller]
    fn deref(&self) -> &T {
        P::reading(self.object.as_ptr().cast(), size_of::<T>());
        // SAFETY: this lease is the object's only holder (owner), and `handoff` or `push` orders
        // the last one's writes before us.
        unsafe { self.object.as_ref() }
    }
}

impl<T, P: Platform> DerefMut for Lease<'_, T, P> {
    #[inline(always)]
    #[track_caller]
    fn deref_mut(&mut self) -> &mut T {
        P::writing(self.object.as_ptr().cast(), size_of::<T>());
        // SAFETY: as for `deref`, and the lease is borrowed exclusively.
        unsafe { self.object.as_mut() }
    }
}

impl<T, P: Platform> Drop for Lease<'_, T, P> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the object is initialized, and the lease ends here.
        unsafe { self.loan.put() }
    }
}

impl<T: fmt::Debug, P: Platform> fmt::Debug for Lease<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

//! A borrowed object.

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::pool::Returns;
use crate::platform::{Native, Platform};
use crate::shards::{Batch, Loan};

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
    /// Invariant: the initialized object of `loan`'s index, and the list that lent it.
    object: NonNull<T>,
    returns: Returns<'a, P>,
    invariant: PhantomData<fn(T) -> T>,
}

// SAFETY: a lease is exclusive access to one `T` (owner), and a put is sound from any thread.
unsafe impl<T: Send, P: Platform> Send for Lease<'_, T, P> {}
// SAFETY: a shared lease gives only `&T`.
unsafe impl<T: Sync, P: Platform> Sync for Lease<'_, T, P> {}

impl<'a, T, P: Platform> Lease<'a, T, P> {
    /// # Safety
    ///
    /// They meet the fields' invariant.
    #[inline(always)]
    pub(super) unsafe fn new(
        loan: Loan<'a, P>,
        object: NonNull<T>,
        returns: Returns<'a, P>,
    ) -> Self {
        Self {
            loan,
            object,
            returns,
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
        let lease = ManuallyDrop::new(lease);
        // SAFETY: the loan's index has a link, among those of the list that lent it.
        let link = unsafe { lease.returns.links().of(lease.loan.index()) };
        link.keep(lease.loan.park());
        lease.object
    }

    /// Where the object is. It stays there for as long as the list does.
    #[must_use]
    #[inline(always)]
    pub fn as_ptr(lease: &Self) -> NonNull<T> {
        lease.object
    }

    /// Puts these back, and wakes the sleepers of `list`, the list that lent most or all of them.
    #[inline]
    pub(super) fn put_all(list: Returns<'a, P>, leases: impl IntoIterator<Item = Self>) {
        /// Flushes even if the iterator panics.
        struct Pending<'a, P: Platform>(Batch<'a, P>, Returns<'a, P>);

        impl<P: Platform> Drop for Pending<'_, P> {
            #[inline]
            fn drop(&mut self) {
                self.1.sleepers().notify(self.0.flush());
            }
        }

        let mut pending = Pending(Batch::new(), list);
        for lease in leases {
            // A lease of another list is just dropped, which wakes that list's sleepers.
            if core::ptr::eq(lease.returns.sleepers(), list.sleepers()) {
                let lease = ManuallyDrop::new(lease);
                // SAFETY: the links are those of the list that lent it, and the lease ends here.
                match unsafe { pending.0.put(&lease.loan, list.links()) } {
                    0 => {}
                    freed => list.sleepers().notify(freed),
                }
            }
        }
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
        // SAFETY: the links are those of the list that lent it, and the lease ends here.
        unsafe { self.loan.put(self.returns.links()) };
        self.returns.sleepers().notify(1);
    }
}

/// Whatever the object can be seen as: a lease of a `Vec<u8>` or a `[u8; N]` is `AsRef<[u8]>`.
impl<T: AsRef<U>, U: ?Sized, P: Platform> AsRef<U> for Lease<'_, T, P> {
    #[inline]
    fn as_ref(&self) -> &U {
        T::as_ref(self)
    }
}

impl<T: AsMut<U>, U: ?Sized, P: Platform> AsMut<U> for Lease<'_, T, P> {
    #[inline]
    fn as_mut(&mut self) -> &mut U {
        T::as_mut(self)
    }
}

impl<T: fmt::Debug, P: Platform> fmt::Debug for Lease<'_, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

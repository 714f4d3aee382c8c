//! A borrowed object that keeps its list alive.

use alloc::sync::Arc;
use core::ops::{Deref, DerefMut};
use core::{fmt, mem};

use super::{Freelist, Lease};
use crate::platform::{Native, Platform};

/// A [`Lease`] that owns an `Arc` of its list.
///
/// Dropping it may free the list, so do not drop it in a signal handler.
///
/// ```
/// # use kslots::freelist::ArcLease;
/// fn send(lease: ArcLease<std::cell::Cell<u8>>) -> impl Send { lease }
/// ```
/// ```compile_fail,E0277
/// # use kslots::freelist::ArcLease;
/// fn send(lease: ArcLease<std::rc::Rc<u8>>) -> impl Send { lease }
/// ```
/// ```compile_fail,E0277
/// # use kslots::freelist::ArcLease;
/// fn share(lease: ArcLease<std::cell::Cell<u8>>) -> impl Sync { lease }
/// ```
#[must_use = "dropping a lease puts its object back at once"]
pub struct ArcLease<T, P: Platform = Native> {
    /// Comes first, so that the object is put back before the list can be freed.
    lease: Lease<'static, T, P>,
    _list: Arc<Freelist<T, P>>,
}

impl<T, P: Platform> ArcLease<T, P> {
    /// # Safety
    ///
    /// `list` lent the lease.
    #[inline]
    pub(super) unsafe fn new(list: &Arc<Freelist<T, P>>, lease: Lease<'_, T, P>) -> Self {
        Self {
            // SAFETY: the lease points only into the list's allocations, which `_list` keeps alive.
            lease: unsafe { mem::transmute::<Lease<'_, T, P>, Lease<'static, T, P>>(lease) },
            _list: Arc::clone(list),
        }
    }
}

impl<T, P: Platform> Deref for ArcLease<T, P> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.lease
    }
}

impl<T, P: Platform> DerefMut for ArcLease<T, P> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.lease
    }
}

/// As for a [`Lease`], so that `bytes::Bytes::from_owner` takes one.
impl<T: AsRef<U>, U: ?Sized, P: Platform> AsRef<U> for ArcLease<T, P> {
    #[inline]
    fn as_ref(&self) -> &U {
        T::as_ref(self)
    }
}

impl<T: AsMut<U>, U: ?Sized, P: Platform> AsMut<U> for ArcLease<T, P> {
    #[inline]
    fn as_mut(&mut self) -> &mut U {
        T::as_mut(self)
    }
}

impl<T: fmt::Debug, P: Platform> fmt::Debug for ArcLease<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lease.fmt(f)
    }
}

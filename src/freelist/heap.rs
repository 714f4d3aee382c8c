//! The list that is sized at run time.

use alloc::sync::Arc;
use core::alloc::Layout;
use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::mem;
use core::ops::{Deref, DerefMut, Range};
use core::ptr::NonNull;

use super::builder::{BuildError, Builder};
use super::geometry::Geometry;
use super::layout::lay_out;
use super::lease::Lease;
use super::objects::{Objects, Slot};
use super::strides::Strides;
use crate::Error;
use crate::platform::{Block, Native, Platform, Word};

/// A bounded pool of objects in per-CPU strides. The [module](super) gives the contract.
///
/// ```
/// let pool = kslots::Freelist::from_fn(2, |_| Vec::<u8>::with_capacity(4096))?;
/// std::thread::scope(|scope| {
///     for _ in 0..2 {
///         scope.spawn(|| pool.try_get().expect("two objects serve two holders").push(1));
///     }
/// });
/// assert_eq!(pool.into_iter().flatten().count(), 2);
/// # Ok::<(), kslots::Error>(())
/// ```
///
/// Like a `Mutex`, it is `Send` and `Sync` if `T` is `Send`, and neither otherwise:
///
/// ```
/// fn share(pool: kslots::Freelist<std::cell::Cell<u8>>) -> impl Send + Sync { pool }
/// ```
/// ```compile_fail,E0277
/// fn a_pool_of_rc_is_not_sync(pool: kslots::Freelist<std::rc::Rc<u8>>) -> impl Sync { pool }
/// ```
/// ```compile_fail,E0277
/// fn a_pool_of_rc_is_not_send(pool: kslots::Freelist<std::rc::Rc<u8>>) -> impl Send { pool }
/// ```
pub struct Freelist<T, P: Platform = Native> {
    block: Block<P>,
    geometry: Geometry,
    added: Word<P>,
    /// Owns `T`s, and is invariant because a shared list takes them in.
    objects: PhantomData<(T, *mut T)>,
}

// SAFETY: the list owns its objects, and moves them with it.
unsafe impl<T: Send, P: Platform> Send for Freelist<T, P> {}
// SAFETY: a shared list passes each object to one thread at a time (owner), and shares none.
unsafe impl<T: Send, P: Platform> Sync for Freelist<T, P> {}

impl<T> Freelist<T> {
    /// An empty list with room for `capacity` objects, to fill with [`try_add`](Self::try_add).
    ///
    /// # Errors
    ///
    /// If `capacity` is past [`MAX_OBJECTS`](crate::MAX_OBJECTS), the size overflows, or there is no memory.
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        Builder::new().build_empty(capacity)
    }

    /// A full list of `make(0)` to `make(capacity - 1)`.
    ///
    /// # Errors
    ///
    /// As for [`with_capacity`](Self::with_capacity), before `make` is first called.
    pub fn from_fn(capacity: usize, make: impl FnMut(usize) -> T) -> Result<Self, Error> {
        Builder::new().build_from_fn(capacity, make)
    }

    /// Like [`from_fn`](Self::from_fn), for objects that can fail to be made.
    ///
    /// ```
    /// use kslots::{Freelist, freelist::BuildError};
    ///
    /// let error = Freelist::try_from_fn(300, u8::try_from).unwrap_err();
    /// assert!(matches!(error, BuildError::Object { index: 256, .. }));
    /// ```
    ///
    /// # Errors
    ///
    /// Also the first error of `make`. The objects made before it are dropped.
    pub fn try_from_fn<E>(
        capacity: usize,
        make: impl FnMut(usize) -> Result<T, E>,
    ) -> Result<Self, BuildError<E>> {
        Builder::new().try_build_from_fn(capacity, make)
    }

    /// A full list of the iterator's items.
    ///
    /// ```
    /// let pool = kslots::Freelist::try_from_iter("a b c".split(' '))?;
    /// assert_eq!(pool.capacity(), 3);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`with_capacity`](Self::with_capacity). An endless iterator is refused.
    pub fn try_from_iter(objects: impl IntoIterator<Item = T>) -> Result<Self, Error> {
        Builder::new().build_from_iter(objects)
    }
}

impl<T, P: Platform> Freelist<T, P> {
    pub(super) fn new(capacity: usize, cpus: usize) -> Result<Self, Error> {
        let (block, geometry) = lay_out(capacity, cpus, 0, Layout::new::<Slot<T>>())?;
        Ok(Self {
            block,
            geometry,
            added: Word::new(0),
            objects: PhantomData,
        })
    }

    #[inline(always)]
    fn objects(&self) -> Objects<'_, T, P> {
        // SAFETY: `new` laid the block out for `T` by this geometry, with nothing added.
        unsafe {
            Objects::new(
                Strides::new(self.block.start(), &self.geometry),
                &self.added,
            )
        }
    }

    /// Borrows a free object, or returns `None` if all were out at once.
    ///
    /// Lock-free. It costs one compare-and-swap while this CPU has an object, and O(CPUs) at worst.
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn try_get(&self) -> Option<Lease<'_, T, P>> {
        self.objects().try_get(P::cpu())
    }

    /// Like [`try_get`](Self::try_get), for a caller that knows its CPU. Any number is correct.
    ///
    /// ```
    /// let pool = kslots::freelist::Builder::new().cpus(4).build_from_fn(4, |index| index)?;
    /// assert_eq!(pool.try_get_on(3).as_deref(), Some(&3));
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn try_get_on(&self, cpu: usize) -> Option<Lease<'_, T, P>> {
        self.objects().try_get(cpu)
    }

    /// Like [`try_get`](Self::try_get), with a lease that keeps the list alive.
    ///
    /// The `Arc`'s count is one line that all CPUs write, so this does not scale as `try_get` does.
    ///
    /// ```
    /// let pool = std::sync::Arc::new(kslots::Freelist::from_fn(1, |_| 41)?);
    /// let lease = pool.try_get_arc().unwrap();
    /// drop(pool);
    /// assert_eq!(std::thread::spawn(move || *lease + 1).join().unwrap(), 42);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline]
    pub fn try_get_arc(self: &Arc<Self>) -> Option<ArcLease<T, P>> {
        let lease = self.try_get()?;
        // SAFETY: the lease points only into the block, which `list` keeps alive for longer.
        let lease = unsafe { mem::transmute::<Lease<'_, T, P>, Lease<'static, T, P>>(lease) };
        Some(ArcLease {
            lease,
            _list: Arc::clone(self),
        })
    }

    /// Fills the `None`s in `batch`, from the front, until a get fails. Returns how many it filled.
    ///
    /// This is repeated gets: it may stop short, and keeps what it got.
    ///
    /// ```
    /// let pool = kslots::Freelist::from_fn(3, |index| index)?;
    /// let mut batch = [const { None }; 4];
    /// assert_eq!(pool.try_get_batch(&mut batch), 3);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[inline]
    pub fn try_get_batch<'a>(&'a self, batch: &mut [Option<Lease<'a, T, P>>]) -> usize {
        self.objects().try_get_batch(P::cpu(), batch)
    }

    /// Adds an object for good. Lock-free, and may race with anything.
    ///
    /// For nodes that stay where the caller keeps them, let `T` be a reference or a `Box`.
    ///
    /// ```
    /// let [mut first, mut second] = [[0u8; 64]; 2];
    /// let pool = kslots::Freelist::with_capacity(1)?;
    /// assert!(pool.try_add(&mut first).is_ok());
    /// assert!(pool.try_add(&mut second).is_err());
    /// # Ok::<(), kslots::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Hands `object` back if the list has its capacity already, counting those that are out.
    pub fn try_add(&self, object: T) -> Result<(), T> {
        self.objects().try_add(object)
    }

    /// Turns a pointer from [`Lease::into_raw`] back into a lease.
    ///
    /// ```
    /// use kslots::freelist::Lease;
    ///
    /// let pool = kslots::Freelist::from_fn(1, |_| 0)?;
    /// let raw = Lease::into_raw(pool.try_get().unwrap());
    /// assert!(pool.try_get().is_none());
    /// // SAFETY: `raw` is from a lease of this pool, and is turned back once.
    /// drop(unsafe { pool.lease_from_raw(raw) });
    /// assert!(pool.try_get().is_some());
    /// # Ok::<(), kslots::Error>(())
    /// ```
    ///
    /// # Safety
    ///
    /// `object` came from `Lease::into_raw` on a lease of this list, that call and every use of
    /// the pointer happen before this one, and it has not been turned back already.
    #[inline]
    pub unsafe fn lease_from_raw(&self, object: NonNull<T>) -> Lease<'_, T, P> {
        // SAFETY: the caller's promise.
        unsafe { self.objects().lease_from_raw(object) }
    }

    /// The most objects that the list can have.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.geometry.capacity
    }

    /// How many objects are free: exact if no other call is under way. Wait-free, O(CPUs).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.objects().strides.free_estimate()
    }

    /// How many gets have failed, modulo 2<sup>64</sup>. Wait-free, O(CPUs).
    #[must_use]
    pub fn misses(&self) -> u64 {
        self.objects().strides.misses()
    }

    /// Passes the duty to drop the objects to the caller.
    fn disown(&mut self) -> Range<usize> {
        0..mem::take(self.added.get_mut()) as usize
    }
}

impl<T, P: Platform> Drop for Freelist<T, P> {
    fn drop(&mut self) {
        let indices = self.disown();
        // SAFETY: nothing borrows the list, so each add has finished and no lease is in use.
        unsafe { self.objects().drop_range(indices) }
    }
}

impl<T, P: Platform> fmt::Debug for Freelist<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.objects().debug("Freelist", f)
    }
}

impl<T, P: Platform> IntoIterator for Freelist<T, P> {
    type Item = T;
    type IntoIter = IntoIter<T, P>;

    /// Takes every object out, in the order of adding, those of forgotten leases included.
    fn into_iter(mut self) -> IntoIter<T, P> {
        IntoIter {
            indices: self.disown(),
            list: self,
        }
    }
}

/// The objects of a [`Freelist`] that has ended.
pub struct IntoIter<T, P: Platform = Native> {
    list: Freelist<T, P>,
    /// Invariant: these objects are initialized, and only this iterator will read or drop them.
    indices: Range<usize>,
}

impl<T, P: Platform> Iterator for IntoIter<T, P> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // SAFETY: the invariant; the range has moved past this index.
        self.indices
            .next()
            .map(|index| unsafe { self.list.objects().read(index) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<T, P: Platform> ExactSizeIterator for IntoIter<T, P> {}

impl<T, P: Platform> FusedIterator for IntoIter<T, P> {}

impl<T, P: Platform> Drop for IntoIter<T, P> {
    fn drop(&mut self) {
        // SAFETY: the invariant.
        unsafe { self.list.objects().drop_range(self.indices.clone()) }
    }
}

impl<T, P: Platform> fmt::Debug for IntoIter<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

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

impl<T: fmt::Debug, P: Platform> fmt::Debug for ArcLease<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lease.fmt(f)
    }
}

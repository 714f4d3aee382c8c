//! The list that is sized at run time.

use alloc::sync::Arc;
use core::alloc::Layout;
use core::fmt;
use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::mem;
use core::ops::Range;
use core::ptr::NonNull;
#[cfg(feature = "std")]
use core::time::Duration;

use crossbeam_utils::CachePadded;

use super::layout::Placement;
use super::pool::{Pool, Returns, Room};
use super::sleepers::Sleepers;
use super::{ArcLease, BuildError, Builder, Lease};
use crate::platform::{Block, Native, PerCpu, Platform, RseqArea, Word};
use crate::shards::{Link, Miss, Shard};
use crate::{Error, MAX_OBJECTS};

/// A bounded pool of objects in per-CPU shards. The [module](super) gives the contract.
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
    shards: PerCpu<Shard<P>, (), P>,
    /// In one part.
    returns: PerCpu<CachePadded<Sleepers<P>>, Link<P>, P>,
    /// The objects, as `placement` lays them out.
    block: Block<P>,
    placement: Placement,
    /// A copy, which is one load nearer than the platform's.
    rseq_area: RseqArea,
    added: Word<P>,
    /// Owns `T`s, and is invariant because a shared list takes them in.
    objects: PhantomData<(T, *mut T)>,
}

// SAFETY: the list owns its objects, and moves them with it.
unsafe impl<T: Send, P: Platform> Send for Freelist<T, P> {}
// SAFETY: a shared list passes each object to one thread at a time (owner), and shares none.
unsafe impl<T: Send, P: Platform> Sync for Freelist<T, P> {}

// SAFETY: `new` numbers the shards by position, and sizes the links and the block by the placement,
// which gives each number its own index, at a multiple of the object's alignment.
unsafe impl<T, P: Platform> Pool<T, P> for Freelist<T, P> {
    #[inline(always)]
    fn all_shards(&self) -> &[Shard<P>] {
        self.shards.as_slice()
    }

    #[inline(always)]
    fn returns(&self) -> Returns<'_, P> {
        // SAFETY: a part is its header and then its items.
        unsafe { Returns::new(self.returns.for_cpu(0)) }
    }

    #[inline(always)]
    fn rseq_area(&self) -> RseqArea {
        self.rseq_area
    }

    fn added(&self) -> &Word<P> {
        &self.added
    }

    fn most_objects(&self) -> usize {
        self.placement.capacity
    }

    #[inline]
    fn index_of(&self, number: usize) -> usize {
        self.placement.index(number)
    }

    #[inline]
    fn index_at(&self, object: NonNull<T>) -> usize {
        (object.addr().get() - self.block.start().addr().get()) / self.placement.scale
    }

    #[inline(always)]
    unsafe fn address(&self, index: usize) -> NonNull<T> {
        // SAFETY: the block has room for an object at each object's index.
        unsafe { self.block.start().add(index * self.placement.scale).cast() }
    }
}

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
    pub(super) fn new(capacity: usize, cpus: usize, reserve_words: bool) -> Result<Self, Error> {
        Error::check_range("capacity", capacity, 0, MAX_OBJECTS)?;
        let placement = Placement::new(capacity, cpus, Layout::new::<Room<T>>());
        let bytes = placement.bytes().ok_or(Error::SizeOverflow)?;
        let sleepers = |_| CachePadded::new(Sleepers::new());
        let list = Self {
            block: Block::new(bytes, align_of::<CachePadded<T>>())?,
            shards: PerCpu::headers(cpus, Shard::new)?,
            returns: PerCpu::new(1, placement.indices(), sleepers, |_, _| Link::new())?,
            placement,
            rseq_area: P::rseq_area(),
            added: Word::new(0),
            objects: PhantomData,
        };
        if reserve_words {
            list.start_reserving();
        }
        Ok(list)
    }

    /// Borrows a free object, or returns `None` if all were out at once.
    ///
    /// Lock-free. While this CPU has an object it costs one compare-and-swap, or none once its word
    /// is [reserved](Builder::reserve_words). At worst it is O(CPUs).
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn try_get(&self) -> Option<Lease<'_, T, P>> {
        self.take_here(Miss::Counts)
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
        self.take(cpu)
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
        // SAFETY: this list lent it.
        Some(unsafe { ArcLease::new(self, self.try_get()?) })
    }

    /// Borrows an object, and sleeps while all are out. Not for a signal handler.
    ///
    /// Sleepers are not served in order, and a `try_get` may overtake them. A list that has no
    /// objects keeps the caller until one is added.
    ///
    /// ```
    /// let pool = kslots::Freelist::from_fn(1, |_| 0)?;
    /// std::thread::scope(|scope| {
    ///     for _ in 0..4 {
    ///         scope.spawn(|| *pool.get() += 1);
    ///     }
    /// });
    /// assert_eq!(*pool.get(), 4);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[cfg(feature = "std")]
    #[inline(always)]
    pub fn get(&self) -> Lease<'_, T, P> {
        self.take_waiting()
    }

    /// Like [`get`](Self::get), but returns `None` once it has slept for `timeout`.
    ///
    /// ```
    /// let pool = kslots::Freelist::from_fn(1, |_| 0)?;
    /// let _held = pool.get();
    /// assert!(pool.get_timeout(std::time::Duration::from_millis(1)).is_none());
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[cfg(feature = "std")]
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn get_timeout(&self, timeout: Duration) -> Option<Lease<'_, T, P>> {
        self.take_within(timeout)
    }

    /// Like [`get`](Self::get), with a lease as from [`try_get_arc`](Self::try_get_arc).
    #[cfg(feature = "std")]
    #[inline]
    pub fn get_arc(self: &Arc<Self>) -> ArcLease<T, P> {
        // SAFETY: this list lent it.
        unsafe { ArcLease::new(self, self.get()) }
    }

    /// Fills the `None`s in `batch`, from the front, until a get fails. Returns how many it filled.
    ///
    /// It acts as repeated gets do: it may stop short, and keeps what it got. But it takes a run of
    /// objects that are not in cells with one compare-and-swap.
    ///
    /// ```
    /// let pool = kslots::Freelist::from_fn(3, |index| index)?;
    /// let mut batch = [const { None }; 4];
    /// assert_eq!(pool.try_get_batch(&mut batch), 3);
    /// pool.put_batch(batch.iter_mut().filter_map(Option::take));
    /// assert_eq!(pool.free_estimate(), 3);
    /// # Ok::<(), kslots::Error>(())
    /// ```
    #[inline]
    pub fn try_get_batch<'a>(&'a self, batch: &mut [Option<Lease<'a, T, P>>]) -> usize {
        self.take_batch(P::cpu(), batch)
    }

    /// Puts the leases back as dropping them would, with one compare-and-swap for up to 32.
    ///
    /// Those 32 stay out while it asks the iterator for the next, so do not pass one that blocks.
    #[inline]
    pub fn put_batch<'a>(&'a self, leases: impl IntoIterator<Item = Lease<'a, T, P>>) {
        Lease::put_all(self.returns(), leases);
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
        self.add(object)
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
        // SAFETY: its conditions are this function's.
        unsafe { self.unpark(object) }
    }

    /// The most objects that the list can have.
    #[must_use]
    pub fn capacity(&self) -> usize {
        self.most_objects()
    }

    /// How many objects are free: exact if no other call is under way. Wait-free, O(CPUs).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.count_free()
    }

    /// How many gets have failed or timed out, modulo 2<sup>64</sup>. Wait-free, O(CPUs).
    #[must_use]
    pub fn misses(&self) -> u64 {
        self.shards().misses()
    }

    /// Passes the duty to drop the objects to the caller.
    fn disown(&mut self) -> Range<usize> {
        0..mem::take(self.added.get_mut()) as usize
    }
}

impl<T, P: Platform> Drop for Freelist<T, P> {
    fn drop(&mut self) {
        let numbers = self.disown();
        // SAFETY: nothing borrows the list, so each add has finished and no lease is in use.
        unsafe { self.drop_range(numbers) }
    }
}

impl<T, P: Platform> fmt::Debug for Freelist<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug("Freelist", f)
    }
}

impl<T, P: Platform> IntoIterator for Freelist<T, P> {
    type Item = T;
    type IntoIter = IntoIter<T, P>;

    /// Takes every object out, in the order of adding, those of forgotten leases included.
    fn into_iter(mut self) -> IntoIter<T, P> {
        IntoIter {
            numbers: self.disown(),
            list: self,
        }
    }
}

/// The objects of a [`Freelist`] that has ended.
pub struct IntoIter<T, P: Platform = Native> {
    list: Freelist<T, P>,
    /// Invariant: these objects are initialized, and only this iterator will read or drop them.
    numbers: Range<usize>,
}

impl<T, P: Platform> Iterator for IntoIter<T, P> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        // SAFETY: the object is initialized by the invariant, and the range has moved past it.
        self.numbers
            .next()
            .map(|number| unsafe { self.list.read(number) })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.numbers.size_hint()
    }
}

impl<T, P: Platform> ExactSizeIterator for IntoIter<T, P> {}

impl<T, P: Platform> FusedIterator for IntoIter<T, P> {}

impl<T, P: Platform> Drop for IntoIter<T, P> {
    fn drop(&mut self) {
        // SAFETY: by the invariant these are initialized, and nothing else will drop them.
        unsafe { self.list.drop_range(self.numbers.clone()) }
    }
}

impl<T, P: Platform> fmt::Debug for IntoIter<T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntoIter")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

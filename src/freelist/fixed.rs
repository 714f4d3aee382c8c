//! The list that is sized at compile time, and needs no allocator.

use core::cell::UnsafeCell;
use core::fmt;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ptr::NonNull;
#[cfg(feature = "std")]
use core::time::Duration;

use crossbeam_utils::CachePadded;

use super::lease::Lease;
use super::pool::{Pool, Returns, Room};
use super::sleepers::Sleepers;
use crate::platform::{Native, Platform, RseqArea, Word};
use crate::shards::{INDICES, Link, Miss, Shard};
use crate::{MAX_CPUS, MAX_OBJECTS};

/// A freelist of `CPUS × PER_CPU` objects that can be a `static`. The [module](super) gives the
/// contract.
///
/// Each CPU's objects are packed together. Where small ones will move between CPUs, align their
/// type to a cache line.
///
/// ```
/// use kslots::StaticFreelist;
///
/// static POOL: StaticFreelist<[u8; 64], 4, 2> = StaticFreelist::new([[[0; 64]; 2]; 4]);
///
/// let mut buffer = POOL.try_get_on(3).unwrap();
/// buffer[0] = 1;
/// assert_eq!(POOL.free_estimate(), 7);
/// ```
///
/// Sizes past the limits do not compile, and nor does sharing objects that are not `Send`:
///
/// ```
/// let pool = kslots::StaticFreelist::<u8, 1, 1>::empty();
/// fn share(pool: kslots::StaticFreelist<std::cell::Cell<u8>, 1, 1>) -> impl Sync { pool }
/// ```
/// ```compile_fail,E0080
/// let pool = kslots::StaticFreelist::<u8, 0, 1>::empty();
/// ```
/// ```compile_fail,E0277
/// fn share(pool: kslots::StaticFreelist<std::rc::Rc<u8>, 1, 1>) -> impl Sync { pool }
/// ```
pub struct StaticFreelist<T, const CPUS: usize, const PER_CPU: usize, P: Platform = Native> {
    shards: [Shard<P>; CPUS],
    returns: FixedReturns<P, CPUS, PER_CPU>,
    /// Object `n` is at `[n % CPUS][n / CPUS]`, and its link is at the same place among the links.
    objects: UnsafeCell<MaybeUninit<[Share<Room<T>, PER_CPU>; CPUS]>>,
    added: Word<P>,
}

type Share<T, const LEN: usize> = CachePadded<[T; LEN]>;

#[repr(C)]
struct FixedReturns<P, const CPUS: usize, const PER_CPU: usize> {
    sleepers: CachePadded<Sleepers<P>>,
    links: MaybeUninit<[Share<Link<P>, PER_CPU>; CPUS]>,
}

// SAFETY: `build` numbers the shards by position. An index is a link's position in the padded
// array, and leads to the room at the same CPU and place. With `PER_CPU` at 0 no index is ever read.
unsafe impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> Pool<T, P>
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
    #[inline(always)]
    fn all_shards(&self) -> &[Shard<P>] {
        &self.shards
    }

    #[inline(always)]
    fn returns(&self) -> Returns<'_, P> {
        // SAFETY: the struct is `repr(C)`, and both its fields are aligned to a line.
        unsafe { Returns::new(&self.returns) }
    }

    #[inline(always)]
    fn rseq_area(&self) -> RseqArea {
        P::rseq_area()
    }

    fn added(&self) -> &Word<P> {
        &self.added
    }

    fn most_objects(&self) -> usize {
        CPUS * PER_CPU
    }

    #[inline]
    fn index_of(&self, number: usize) -> usize {
        number % CPUS * Self::SPAN + number / CPUS
    }

    #[inline]
    fn index_at(&self, object: NonNull<T>) -> usize {
        let offset = object.addr().get() - self.objects.get().addr();
        let share = size_of::<Share<Room<T>, PER_CPU>>().max(1);
        offset / share * Self::SPAN + offset % share / size_of::<Room<T>>()
    }

    #[inline(always)]
    unsafe fn address(&self, index: usize) -> NonNull<T> {
        let shares = NonNull::from(&self.objects).cast::<Share<Room<T>, PER_CPU>>();
        // SAFETY: an object's index gives a CPU and a place that are within the arrays.
        unsafe {
            let share = shares.add(index / Self::SPAN).cast::<Room<T>>();
            share.add(index % Self::SPAN).cast()
        }
    }
}

// SAFETY: a shared list passes each object to one thread at a time (owner), and shares none.
unsafe impl<T: Send, const CPUS: usize, const PER_CPU: usize, P: Platform> Sync
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
}

impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> StaticFreelist<T, CPUS, PER_CPU, P> {
    /// From one CPU's first index to the next one's.
    const SPAN: usize = {
        assert!(
            1 <= CPUS && CPUS <= MAX_CPUS,
            "CPUS is outside the limits of 1 to 8192"
        );
        assert!(
            PER_CPU <= MAX_OBJECTS / CPUS,
            "CPUS * PER_CPU is past the limit of 2^24"
        );
        let span = size_of::<Share<Link<P>, PER_CPU>>() / size_of::<Link<P>>();
        assert!(CPUS * span <= INDICES);
        if span == 0 { 1 } else { span }
    };

    /// A full list, from each CPU's objects.
    #[must_use]
    pub const fn new(objects: [[T; PER_CPU]; CPUS]) -> Self {
        Self::build(Some(&ManuallyDrop::new(objects)))
    }

    /// An empty list, to fill with [`try_add`](Self::try_add).
    #[must_use]
    pub const fn empty() -> Self {
        Self::build(None)
    }

    /// Moves the objects out of `objects`, which the caller then forgets.
    const fn build(objects: Option<&ManuallyDrop<[[T; PER_CPU]; CPUS]>>) -> Self {
        let each = if objects.is_some() { PER_CPU } else { 0 };
        let mut list = Self {
            shards: [const { Shard::new(0) }; CPUS],
            returns: FixedReturns {
                sleepers: CachePadded::new(Sleepers::new()),
                links: MaybeUninit::uninit(),
            },
            objects: UnsafeCell::new(MaybeUninit::uninit()),
            added: Word::new((CPUS * each) as u64),
        };
        let mut cpu = 0;
        while cpu < CPUS {
            let mut links = [const { Link::new() }; PER_CPU];
            list.shards[cpu] = Shard::full(cpu, cpu * Self::SPAN, links.split_at_mut(each).0);
            // SAFETY: `cpu` is within all three arrays, and each object is read once.
            unsafe {
                let shares = list.returns.links.as_mut_ptr().cast::<Share<_, PER_CPU>>();
                shares.add(cpu).write(CachePadded::new(links));
                let shares = list.objects.get().cast::<Share<Room<T>, PER_CPU>>();
                let mut place = 0;
                while let (Some(objects), true) = (objects, place < each) {
                    let first = (&raw const *objects).cast::<ManuallyDrop<T>>();
                    let value = first.add(cpu * each + place).read();
                    let room = shares.add(cpu).cast::<Room<T>>().add(place);
                    room.write(Room { value });
                    place += 1;
                }
            }
            cpu += 1;
        }
        list
    }

    /// Lets a CPU that has its share to itself get and put with no locked instruction, as an
    /// allocated list does by default. Returns false where that cannot be had.
    ///
    /// This asks the system for what a `const` cannot, so call it once at start-up, outside any
    /// signal handler. It also makes the CPU number cheaper to read.
    ///
    /// ```
    /// static POOL: kslots::StaticFreelist<u8, 2, 1> = kslots::StaticFreelist::new([[7], [7]]);
    ///
    /// POOL.reserve_words();
    /// assert_eq!(POOL.try_get().as_deref(), Some(&7));
    /// ```
    pub fn reserve_words(&self) -> bool {
        self.start_reserving()
    }

    /// Borrows a free object, or returns `None` if all were out at once. Lock-free.
    ///
    /// The CPU number is the platform's. Without `std`, give it one with a
    /// [`CpuSource`](crate::platform::CpuSource), or use [`try_get_on`](Self::try_get_on).
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn try_get(&self) -> Option<Lease<'_, T, P>> {
        self.take_here(Miss::Counts)
    }

    /// Like [`try_get`](Self::try_get), for a caller that knows its CPU. Any number is correct.
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn try_get_on(&self, cpu: usize) -> Option<Lease<'_, T, P>> {
        self.take(cpu)
    }

    /// Borrows an object, and sleeps while all are out. Not for a signal handler.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub fn get(&self) -> Lease<'_, T, P> {
        self.take_waiting()
    }

    /// Like [`get`](Self::get), but returns `None` once it has slept for `timeout`.
    #[cfg(feature = "std")]
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn get_timeout(&self, timeout: Duration) -> Option<Lease<'_, T, P>> {
        self.take_within(timeout)
    }

    /// Fills the `None`s in `batch`, from the front, until a get fails. Returns how many it filled.
    #[inline]
    pub fn try_get_batch<'a>(&'a self, batch: &mut [Option<Lease<'a, T, P>>]) -> usize {
        self.take_batch(P::cpu(), batch)
    }

    /// Like [`try_get_batch`](Self::try_get_batch), for a caller that knows its CPU.
    #[inline]
    pub fn try_get_batch_on<'a>(
        &'a self,
        cpu: usize,
        batch: &mut [Option<Lease<'a, T, P>>],
    ) -> usize {
        self.take_batch(cpu, batch)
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
    /// ```
    /// static POOL: kslots::StaticFreelist<String, 1, 1> = kslots::StaticFreelist::empty();
    ///
    /// assert_eq!(POOL.try_add("first".into()), Ok(()));
    /// assert_eq!(POOL.try_add("second".into()), Err("second".into()));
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
    /// # Safety
    ///
    /// `object` came from `Lease::into_raw` on a lease of this list, which has not moved since;
    /// that call and every use of the pointer happen before this one; and it has not been turned
    /// back already.
    #[inline]
    pub unsafe fn lease_from_raw(&self, object: NonNull<T>) -> Lease<'_, T, P> {
        // SAFETY: its conditions are this function's.
        unsafe { self.unpark(object) }
    }

    /// The most objects that the list can have.
    #[must_use]
    pub const fn capacity(&self) -> usize {
        CPUS * PER_CPU
    }

    /// How many objects are free: exact if no other call is under way. Wait-free, O(`CPUS`).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.count_free()
    }

    /// How many gets have failed or timed out, modulo 2<sup>64</sup>. Wait-free, O(`CPUS`).
    #[must_use]
    pub fn misses(&self) -> u64 {
        self.shards().misses()
    }

    /// Takes every object out, those of forgotten leases included.
    ///
    /// ```
    /// let pool = kslots::StaticFreelist::<_, 2, 1>::new([[20], [22]]);
    /// assert_eq!(pool.into_objects().sum::<u8>(), 42);
    /// ```
    pub fn into_objects(mut self) -> impl Iterator<Item = T> {
        core::iter::from_fn(move || {
            let added = self.added.get_mut();
            *added = added.checked_sub(1)?;
            let last = *added as usize;
            // SAFETY: nothing borrows the list, and `drop` no longer counts this object.
            Some(unsafe { self.read(last) })
        })
    }
}

impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> Drop
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
    fn drop(&mut self) {
        let added = *self.added.get_mut() as usize;
        // SAFETY: nothing borrows the list, so each add has finished and no lease is in use.
        unsafe { self.drop_range(0..added) }
    }
}

impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> fmt::Debug
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug("StaticFreelist", f)
    }
}

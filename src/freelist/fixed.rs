//! The list that is sized at compile time, and needs no allocator.

use core::cell::UnsafeCell;
use core::fmt;
use core::mem::{ManuallyDrop, MaybeUninit, offset_of};
use core::ptr::NonNull;

use super::geometry::Geometry;
use super::lease::Lease;
use super::objects::{Objects, Slot};
use super::stride::Header;
use super::strides::Strides;
use crate::platform::{Native, Platform, Word};
use crate::{MAX_CPUS, MAX_OBJECTS};

/// A freelist of `CPUS × PER_CPU` objects that can be a `static`. The [module](super) gives the
/// contract. The caller supplies a get's CPU number, and any number is correct. Past the home
/// cells, a get or a put may also ask [`Platform::cpu`].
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
    strides: UnsafeCell<MaybeUninit<[FixedStride<T, PER_CPU, P>; CPUS]>>,
    added: Word<P>,
}

/// The same order as in an allocated stride.
#[repr(C)]
struct FixedStride<T, const SLOTS: usize, P> {
    header: Header<P>,
    links: [Word<P>; SLOTS],
    objects: [Slot<T>; SLOTS],
}

// SAFETY: a shared list passes each object to one thread at a time (owner), and shares none.
unsafe impl<T: Send, const CPUS: usize, const PER_CPU: usize, P: Platform> Sync
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
}

impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> StaticFreelist<T, CPUS, PER_CPU, P> {
    const GEOMETRY: &'static Geometry = &{
        assert!(
            1 <= CPUS && CPUS <= MAX_CPUS,
            "CPUS is outside the limits of 1 to 8192"
        );
        assert!(
            PER_CPU <= MAX_OBJECTS / CPUS,
            "CPUS * PER_CPU is past the limit of 2^24"
        );
        let size = size_of::<FixedStride<T, PER_CPU, P>>();
        Geometry::even(
            CPUS,
            PER_CPU,
            size,
            offset_of!(FixedStride<T, PER_CPU, P>, objects),
        )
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
        let slots = if objects.is_some() { PER_CPU } else { 0 };
        let mut strides = MaybeUninit::<[FixedStride<T, PER_CPU, P>; CPUS]>::uninit();
        let mut cpu = 0;
        while cpu < Self::GEOMETRY.cpus {
            let mut stride = FixedStride {
                header: Header::new(cpu, slots),
                links: [const { Word::new(0) }; PER_CPU],
                objects: [const { Slot { vacant: 0 } }; PER_CPU],
            };
            let mut slot = 0;
            while let (Some(objects), true) = (objects, slot < slots) {
                let first = (&raw const *objects).cast::<ManuallyDrop<T>>();
                // SAFETY: the index is within the array, and each object is read once.
                let value = unsafe { first.add(cpu * slots + slot).read() };
                stride.objects[slot] = Slot { value };
                stride.links[slot] = Header::first_link(slot);
                slot += 1;
            }
            // SAFETY: `cpu` is within the array.
            unsafe {
                strides
                    .as_mut_ptr()
                    .cast::<FixedStride<T, PER_CPU, P>>()
                    .add(cpu)
                    .write(stride)
            };
            cpu += 1;
        }
        Self {
            strides: UnsafeCell::new(strides),
            added: Word::new((CPUS * slots) as u64),
        }
    }

    #[inline(always)]
    fn objects(&self) -> Objects<'_, T, P> {
        let start = NonNull::from(&self.strides).cast();
        // SAFETY: `build` initialized each stride, and `GEOMETRY` describes their layout.
        unsafe { Objects::new(Strides::new(start, Self::GEOMETRY), &self.added) }
    }

    /// Borrows a free object, or returns `None` if all were out at once. Lock-free.
    #[must_use = "dropping a lease puts its object back at once"]
    #[inline(always)]
    pub fn try_get_on(&self, cpu: usize) -> Option<Lease<'_, T, P>> {
        self.objects().try_get(cpu)
    }

    /// Fills the `None`s in `batch`, from the front, until a get fails. Returns how many it filled.
    #[inline]
    pub fn try_get_batch_on<'a>(
        &'a self,
        cpu: usize,
        batch: &mut [Option<Lease<'a, T, P>>],
    ) -> usize {
        self.objects().try_get_batch(cpu, batch)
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
        self.objects().try_add(object)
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
        // SAFETY: the caller's promise.
        unsafe { self.objects().lease_from_raw(object) }
    }

    /// The most objects that the list can have.
    #[must_use]
    pub const fn capacity(&self) -> usize {
        Self::GEOMETRY.capacity
    }

    /// How many objects are free: exact if no other call is under way. Wait-free, O(`CPUS`).
    #[must_use]
    pub fn free_estimate(&self) -> usize {
        self.objects().strides.free_estimate()
    }

    /// How many gets have failed, modulo 2<sup>64</sup>. Wait-free, O(`CPUS`).
    #[must_use]
    pub fn misses(&self) -> u64 {
        self.objects().strides.misses()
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
            Some(unsafe { self.objects().read(last) })
        })
    }
}

impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> Drop
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
    fn drop(&mut self) {
        let added = *self.added.get_mut() as usize;
        // SAFETY: nothing borrows the list, so each add has finished and no lease is in use.
        unsafe { self.objects().drop_range(0..added) }
    }
}

impl<T, const CPUS: usize, const PER_CPU: usize, P: Platform> fmt::Debug
    for StaticFreelist<T, CPUS, PER_CPU, P>
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.objects().debug("StaticFreelist", f)
    }
}

//! What the allocated and the static list have in common: all but their memory.

use core::fmt;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
#[cfg(feature = "std")]
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::lease::Lease;
use super::sleepers::Sleepers;
use crate::platform::{Platform, RseqArea, Word};
use crate::shards::{Link, Links, Loan, Miss, Shard, Shards};

/// Room for one object, and at least a byte, so that zero-sized objects have distinct addresses.
#[repr(C)]
pub(super) union Room<T> {
    pub(super) value: ManuallyDrop<T>,
    pub(super) vacant: u8,
}

/// All that a put needs of its list, behind one pointer: the sleepers, and after them the links.
pub(super) struct Returns<'a, P>(NonNull<CachePadded<Sleepers<P>>>, PhantomData<&'a Link<P>>);

impl<P> Clone for Returns<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for Returns<'_, P> {}

impl<'a, P> Returns<'a, P> {
    /// # Safety
    ///
    /// `both` starts with padded sleepers, and an array of links follows them directly.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn new(both: &'a (impl Sync + ?Sized)) -> Self {
        Self(NonNull::from(both).cast(), PhantomData)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn sleepers(self) -> &'a Sleepers<P> {
        // SAFETY: `new` was given them, borrowed for `'a`.
        unsafe { self.0.as_ref() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn links(self) -> Links<'a, P> {
        // SAFETY: the links are part of what `new` was given, and start here.
        unsafe { Links::new(self.0.add(1).cast()) }
    }
}

/// A list's memory, and in the provided methods all that a list does with it.
///
/// Objects are *numbered* in the order of adding, and known to the shards by their *index*.
/// Invariant (objects): objects `0..added` are initialized or being added, and no other has been
/// adopted.
///
/// # Safety
///
/// The required methods always give the same answers while the list stays where it is. The shards
/// and the links meet the conditions of `Shards::new`. Each number below the capacity has an index
/// of its own, with a link and with aligned room for a `T`, which `index_at` leads back from.
pub(super) unsafe trait Pool<T, P: Platform>: Sized {
    fn all_shards(&self) -> &[Shard<P>];
    fn returns(&self) -> Returns<'_, P>;
    fn rseq_area(&self) -> RseqArea;
    fn added(&self) -> &Word<P>;
    fn most_objects(&self) -> usize;
    fn index_of(&self, number: usize) -> usize;
    fn index_at(&self, object: NonNull<T>) -> usize;

    /// # Safety
    ///
    /// The index is an object's.
    unsafe fn address(&self, index: usize) -> NonNull<T>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn shards(&self) -> Shards<'_, P> {
        // SAFETY: the trait's conditions include these.
        unsafe { Shards::new(self.all_shards(), self.returns().links()) }
    }

    /// # Safety
    ///
    /// The loan is from this list's shards, and its object is initialized.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn lease<'a>(&'a self, loan: Loan<'a, P>) -> Lease<'a, T, P> {
        // SAFETY: the loan's index is an object's, and that object and the links are this list's.
        unsafe {
            let object = self.address(loan.index());
            Lease::new(loan, object, self.returns())
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_here(&self, miss: Miss) -> Option<Lease<'_, T, P>> {
        let loan = Shards::get_here(|| self.shards(), self.rseq_area(), miss)?;
        // SAFETY: only initialized objects are ever put.
        Some(unsafe { self.lease(loan) })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take(&self, cpu: usize) -> Option<Lease<'_, T, P>> {
        let loan = self.shards().get(cpu, Miss::Counts)?;
        // SAFETY: only initialized objects are ever put.
        Some(unsafe { self.lease(loan) })
    }

    #[inline]
    fn take_batch<'a>(&'a self, cpu: usize, batch: &mut [Option<Lease<'a, T, P>>]) -> usize {
        let wanted = batch.iter().filter(|entry| entry.is_none()).count();
        let mut vacant = batch.iter_mut().filter(|entry| entry.is_none());
        self.shards().get_many(cpu, wanted, |loan| {
            // SAFETY: only initialized objects are ever put.
            let lease = unsafe { self.lease(loan) };
            // There is an entry for each loan, and what it replaces is `None`.
            mem::forget(vacant.next().and_then(|entry| entry.replace(lease)));
        })
    }

    #[cfg(feature = "std")]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_waiting(&self) -> Lease<'_, T, P> {
        loop {
            if let Some(lease) = self.take_here(Miss::Waits).or_else(|| self.wait(None)) {
                return lease;
            }
        }
    }

    #[cfg(feature = "std")]
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn take_within(&self, timeout: Duration) -> Option<Lease<'_, T, P>> {
        self.take_here(Miss::Waits)
            .or_else(|| self.wait(Some(timeout)))
    }

    /// A time-out that is too long for the clock is none.
    #[cfg(feature = "std")]
    #[cold]
    #[inline(never)]
    fn wait(&self, timeout: Option<Duration>) -> Option<Lease<'_, T, P>> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let lease = match timeout {
            Some(Duration::ZERO) => None,
            _ => (self.returns().sleepers()).wait(deadline, || self.take_here(Miss::Waits)),
        };
        if lease.is_none() {
            self.shards().count_miss(P::cpu());
        }
        lease
    }

    /// An add is a put of an object that has been out from the start.
    fn add(&self, value: T) -> Result<(), T> {
        let mut number = self.added().load(Relaxed);
        loop {
            if number == self.most_objects() as u64 {
                P::reached("freelist: full");
                return Err(value);
            }
            match self.added().compare_exchange(number, number + 1, Relaxed) {
                Ok(()) => break,
                Err(found) => number = found,
            }
            P::reached("freelist: add lost");
        }
        let (index, shards) = (self.index_of(number as usize), self.all_shards());
        // SAFETY: the number is below the capacity, and the exchange gave it to this call alone, so
        // its index is in no word and no loan (objects).
        unsafe {
            let object = self.address(index);
            P::writing(object.as_ptr().cast(), size_of::<T>());
            object.write(value);
            drop(self.lease(shards[number as usize % shards.len()].adopt(index)));
        }
        Ok(())
    }

    /// False if the platform or the system has no restartable sequences.
    fn start_reserving(&self) -> bool {
        let ready = P::reserves() && P::prepare_sequences();
        if ready {
            self.all_shards().iter().for_each(Shard::allow_reserving);
        }
        ready
    }

    /// # Safety
    ///
    /// As for `Freelist::lease_from_raw`.
    #[inline]
    unsafe fn unpark(&self, object: NonNull<T>) -> Lease<'_, T, P> {
        let index = self.index_at(object);
        // SAFETY: `Lease::into_raw` ended a loan of this object, and left its token in the link.
        unsafe {
            let token = self.returns().links().of(index).kept();
            self.lease(self.shards().unpark(token, index))
        }
    }

    fn count_free(&self) -> usize {
        self.shards().free_estimate().min(self.most_objects())
    }

    /// # Safety
    ///
    /// Object `number` is initialized, and nothing uses it again.
    unsafe fn read(&self, number: usize) -> T {
        // SAFETY: an object that is initialized has an index, and this is its last use.
        unsafe { self.address(self.index_of(number)).read() }
    }

    /// Drops these objects, each once. Like a `Vec`, it goes on after a destructor that panics.
    ///
    /// # Safety
    ///
    /// They are initialized, and nothing uses them again.
    unsafe fn drop_range(&self, numbers: Range<usize>) {
        struct Rest<F: Fn(usize)>(Range<usize>, F);

        impl<F: Fn(usize)> Drop for Rest<F> {
            fn drop(&mut self) {
                self.0.by_ref().for_each(&self.1);
            }
        }

        if mem::needs_drop::<T>() {
            // SAFETY: each is initialized, and the range moves past it before it is dropped.
            let drop_one = |number| unsafe { self.address(self.index_of(number)).drop_in_place() };
            let mut rest = Rest(numbers, drop_one);
            rest.0.by_ref().for_each(&rest.1);
        }
    }

    fn debug(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("capacity", &self.most_objects())
            .field("cpus", &self.all_shards().len())
            .field("free_estimate", &self.count_free())
            .field("misses", &self.shards().misses())
            .finish()
    }
}

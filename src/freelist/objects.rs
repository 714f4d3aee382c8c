//! The objects in the strides: what the allocated and the static list have in common.

use core::fmt;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use super::lease::Lease;
use super::stride::{Loan, Stride};
use super::strides::Strides;
use crate::platform::{Platform, Word};

/// Room for one object, and at least a byte, so that zero-sized objects have distinct addresses.
#[repr(C)]
pub(super) union Slot<T> {
    pub(super) value: ManuallyDrop<T>,
    pub(super) vacant: u8,
}

/// A list's objects, borrowed for `'a`.
///
/// Invariant (objects): the geometry gives each slot a `Slot<T>`. Objects `0..added` are
/// initialized or being added; the rest count as out, and have no `Loan`.
pub(super) struct Objects<'a, T, P> {
    pub(super) strides: Strides<'a, P>,
    added: &'a Word<P>,
    objects: PhantomData<*mut T>,
}

impl<'a, T, P: Platform> Objects<'a, T, P> {
    /// # Safety
    ///
    /// The invariant (objects) holds for `'a`.
    #[inline(always)]
    pub(super) unsafe fn new(strides: Strides<'a, P>, added: &'a Word<P>) -> Self {
        Self {
            strides,
            added,
            objects: PhantomData,
        }
    }

    /// # Safety
    ///
    /// The stride is of this list, and has that slot.
    #[inline(always)]
    unsafe fn address(&self, stride: Stride<'a, P>, slot: usize) -> NonNull<T> {
        let offset = self.strides.geometry().objects_offset + slot * size_of::<Slot<T>>();
        // SAFETY: such a slot lies inside the list (objects).
        unsafe { stride.start().add(offset).cast() }
    }

    #[inline]
    fn place(&self, index: usize) -> (Stride<'a, P>, usize) {
        let (cpu, slot) = self.strides.geometry().place(index);
        (self.strides.of(cpu), slot)
    }

    /// # Safety
    ///
    /// The loan is of this list, and its object is initialized.
    #[inline(always)]
    unsafe fn lease(&self, loan: Loan<'a, P>) -> Lease<'a, T, P> {
        // SAFETY: the object is the loan's, and the caller says that it is initialized.
        unsafe {
            let object = self.address(loan.stride(), loan.slot());
            Lease::new(loan, object)
        }
    }

    #[inline(always)]
    pub(super) fn try_get(&self, cpu: usize) -> Option<Lease<'a, T, P>> {
        let loan = self.strides.take(cpu)?;
        // SAFETY: only initialized objects are ever put in a stride.
        Some(unsafe { self.lease(loan) })
    }

    #[inline]
    pub(super) fn try_get_batch(&self, cpu: usize, batch: &mut [Option<Lease<'a, T, P>>]) -> usize {
        let vacant = batch.iter_mut().filter(|entry| entry.is_none());
        vacant
            .map_while(|entry| self.try_get(cpu).map(|lease| *entry = Some(lease)))
            .count()
    }

    /// An add is a put of an object that has been out from the start.
    pub(super) fn try_add(&self, value: T) -> Result<(), T> {
        let mut index = self.added.load(Relaxed);
        loop {
            if index == self.strides.geometry().capacity as u64 {
                P::reached("freelist: full");
                return Err(value);
            }
            match self.added.compare_exchange(index, index + 1, Relaxed) {
                Ok(()) => break,
                Err(found) => index = found,
            }
            P::reached("freelist: add lost");
        }
        let (stride, slot) = self.place(index as usize);
        // SAFETY: `index` is below the capacity.
        let object = unsafe { self.address(stride, slot) };
        P::writing(object.as_ptr().cast(), size_of::<T>());
        // SAFETY: the exchange gave `index` to this call alone, and it had no loan (objects).
        unsafe {
            object.write(value);
            stride.loan_of(slot).put();
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `Freelist::lease_from_raw`.
    #[inline]
    pub(super) unsafe fn lease_from_raw(&self, object: NonNull<T>) -> Lease<'a, T, P> {
        let stride = self.strides.containing(object.cast());
        // SAFETY: the caller says that this is an object of ours whose loan `into_raw` ended.
        unsafe {
            let offset = object.addr().get() - self.address(stride, 0).addr().get();
            self.lease(stride.loan_of(offset / size_of::<Slot<T>>()))
        }
    }

    /// # Safety
    ///
    /// Object `index` is initialized, and nothing uses it again.
    pub(super) unsafe fn read(&self, index: usize) -> T {
        let (stride, slot) = self.place(index);
        // SAFETY: the caller's promise.
        unsafe { self.address(stride, slot).read() }
    }

    /// Drops these objects, each once. Like a `Vec`, it goes on after a destructor that panics.
    ///
    /// # Safety
    ///
    /// They are initialized, and nothing uses them again.
    pub(super) unsafe fn drop_range(&self, indices: Range<usize>) {
        struct Rest<'r, 'a, T, P: Platform>(&'r Objects<'a, T, P>, Range<usize>);

        impl<T, P: Platform> Rest<'_, '_, T, P> {
            fn drain(&mut self) {
                for index in &mut self.1 {
                    let (stride, slot) = self.0.place(index);
                    // SAFETY: `drop_range`'s promise; the range has moved past this index.
                    unsafe { self.0.address(stride, slot).drop_in_place() };
                }
            }
        }

        impl<T, P: Platform> Drop for Rest<'_, '_, T, P> {
            fn drop(&mut self) {
                self.drain();
            }
        }

        if mem::needs_drop::<T>() {
            Rest(self, indices).drain();
        }
    }

    pub(super) fn debug(&self, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(name)
            .field("capacity", &self.strides.geometry().capacity)
            .field("cpus", &self.strides.geometry().cpus)
            .field("free_estimate", &self.strides.free_estimate())
            .field("misses", &self.strides.misses())
            .finish()
    }
}

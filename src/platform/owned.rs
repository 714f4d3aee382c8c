//! A box and a vector in the platform's memory, whose allocations may fail.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::{Block, Platform};
use crate::Error;

pub(crate) fn allocate<T, P: Platform>(layout: Layout) -> Result<NonNull<T>, Error> {
    assert!(layout.size() != 0);
    // SAFETY: the size is not zero.
    let memory = unsafe { P::allocate(layout) };
    memory.map(NonNull::cast).ok_or(Error::OutOfMemory {
        bytes: layout.size(),
    })
}

/// A `Box` that others may point into.
pub(crate) struct Owned<T, P: Platform>(NonNull<T>, PhantomData<(T, fn() -> P)>);

impl<T, P: Platform> Owned<T, P> {
    /// Calls `make` only once the memory is had.
    pub(crate) fn new_with(make: impl FnOnce() -> T) -> Result<Self, Error> {
        let place = allocate::<T, P>(Layout::new::<T>())?;
        // SAFETY: the place is fresh, and fits a `T`.
        unsafe { place.write(make()) };
        Ok(Self(place, PhantomData))
    }

    pub(crate) fn into_raw(self) -> NonNull<T> {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// `raw` came from `into_raw`, and has no other owner.
    pub(crate) unsafe fn from_raw(raw: NonNull<T>) -> Self {
        Self(raw, PhantomData)
    }
}

impl<T, P: Platform> Deref for Owned<T, P> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: we own it.
        unsafe { self.0.as_ref() }
    }
}

impl<T, P: Platform> DerefMut for Owned<T, P> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own it.
        unsafe { self.0.as_mut() }
    }
}

impl<T, P: Platform> Drop for Owned<T, P> {
    fn drop(&mut self) {
        // SAFETY: we own it, and `new_with` allocated it so.
        unsafe {
            let value = self.0.read();
            P::deallocate(self.0.cast(), Layout::new::<T>());
            drop(value);
        }
    }
}

/// A `Vec`. The first `items.len()` places of the block are initialized.
pub(crate) struct List<T, P: Platform> {
    items: NonNull<[T]>,
    capacity: usize,
    block: Option<Block<P>>,
    owns: PhantomData<T>,
}

impl<T, P: Platform> List<T, P> {
    pub(crate) const fn new() -> Self {
        Self {
            items: NonNull::slice_from_raw_parts(NonNull::dangling(), 0),
            capacity: 0,
            block: None,
            owns: PhantomData,
        }
    }

    pub(crate) fn reserve(&mut self, more: usize) -> Result<(), Error> {
        if more <= self.capacity - self.len() {
            return Ok(());
        }
        let capacity = self.len().saturating_add(more).max(2 * self.capacity);
        let layout = Layout::array::<T>(capacity).or(Err(Error::SizeOverflow))?;
        let block = Block::new(layout.size(), layout.align())?;
        let start = block.start().cast();
        // SAFETY: the block is fresh and large enough, and the old one is not read again.
        unsafe {
            self.items
                .cast::<T>()
                .copy_to_nonoverlapping(start, self.len())
        };
        self.items = NonNull::slice_from_raw_parts(start, self.len());
        (self.capacity, self.block) = (capacity, Some(block));
        Ok(())
    }

    /// Adds an item, in room that was reserved.
    pub(crate) fn push(&mut self, item: T) {
        let (start, len) = (self.items.cast::<T>(), self.len());
        assert!(len < self.capacity);
        // SAFETY: the place is in the block.
        unsafe { start.add(len).write(item) };
        self.items = NonNull::slice_from_raw_parts(start, len + 1);
    }
}

impl<T, P: Platform> Deref for List<T, P> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: we own them.
        unsafe { self.items.as_ref() }
    }
}

impl<T, P: Platform> DerefMut for List<T, P> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: we own them.
        unsafe { self.items.as_mut() }
    }
}

impl<T, P: Platform> Drop for List<T, P> {
    fn drop(&mut self) {
        // SAFETY: we own them. If one's destructor panics, the rest are still dropped.
        unsafe { self.items.drop_in_place() }
    }
}

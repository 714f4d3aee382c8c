//! Owned memory from a platform's allocator.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::Platform;
use crate::Error;

/// Uninitialized memory, freed on drop. What is stored in it is its owner's business.
pub(crate) struct Block<P: Platform> {
    start: NonNull<u8>,
    layout: Layout,
    platform: PhantomData<fn() -> P>,
}

// SAFETY: a block is only an allocation, and gives no access to its bytes without `unsafe`.
unsafe impl<P: Platform> Send for Block<P> {}
// SAFETY: as for `Send`.
unsafe impl<P: Platform> Sync for Block<P> {}

impl<P: Platform> Block<P> {
    pub(crate) fn new(size: usize, align: usize) -> Result<Self, Error> {
        let layout = Layout::from_size_align(size.max(1), align).or(Err(Error::SizeOverflow))?;
        // SAFETY: the size is at least 1.
        let start = unsafe { P::allocate(layout) }.ok_or(Error::OutOfMemory { bytes: size })?;
        Ok(Self {
            start,
            layout,
            platform: PhantomData,
        })
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> NonNull<u8> {
        self.start
    }
}

impl<P: Platform> Drop for Block<P> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with this layout, and the block is its only owner.
        unsafe { P::deallocate(self.start, self.layout) }
    }
}

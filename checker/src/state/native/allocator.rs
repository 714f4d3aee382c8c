//! The process's allocator: the C library's, but that what a model allocates in a sampled execution
//! gets pages of its own.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

use super::pages::{self, page_size};
use super::watch;
use crate::state::fiber::runs_model;

/// A larger block is not watched.
const LARGEST: usize = 4 << 20;

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

/// Whether `malloc()` aligns it.
fn is_ordinary(size: usize, align: usize) -> bool {
    align <= size.min(align_of::<libc::max_align_t>())
}

fn aligned(size: usize, align: usize) -> *mut u8 {
    let mut block = ptr::null_mut();
    // SAFETY: the call writes only `block`, which stays null if it fails.
    unsafe { libc::posix_memalign(&raw mut block, align.max(size_of::<usize>()), size) };
    block.cast()
}

/// A block of zeros, if this one is to be watched.
#[inline]
fn watched(layout: Layout) -> Option<*mut u8> {
    watch::on(|watch| {
        (watch.wants_block() && layout.size() <= LARGEST && runs_model()).then_some(())?;
        let size = layout.size().next_multiple_of(page_size());
        let block =
            Some(aligned(size, layout.align().max(page_size()))).filter(|b| !b.is_null())?;
        // SAFETY: the block is new, and of this size.
        unsafe { block.write_bytes(0, size) };
        let start = block.expose_provenance();
        if pages::claim(start..start + size) {
            watch.add_block(start, layout.size(), layout.align());
        }
        Some(block)
    })?
}

// SAFETY: each block is from the C library, with at least the size and the alignment that were asked
// for. It goes back there once: at once or, if it is claimed, when its watch ends.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        watched(layout).unwrap_or_else(|| match is_ordinary(layout.size(), layout.align()) {
            // SAFETY: any size may be asked for.
            true => unsafe { libc::malloc(layout.size()) }.cast(),
            false => aligned(layout.size(), layout.align()),
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_ordinary(layout.size(), layout.align()) {
            // SAFETY: any size may be asked for.
            return watched(layout)
                .unwrap_or_else(|| unsafe { libc::calloc(1, layout.size()) }.cast());
        }
        // SAFETY: the layout is the caller's, and a block that is not null has its size.
        unsafe {
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        if !pages::put_off_free(block.addr()) {
            // SAFETY: the block is from the C library, and no watch has it.
            unsafe { libc::free(block.cast()) };
        } else if runs_model() {
            watch::on(|watch| watch.note_free(block.addr()));
        }
    }

    /// A block that is not watched stays so: it may be a buffer that outlives the model.
    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the block and for the new size. What is copied fits both.
        unsafe {
            if is_ordinary(size, layout.align()) && !pages::is_claimed(block.addr()) {
                return libc::realloc(block.cast(), size).cast();
            }
            let new = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            new
        }
    }
}

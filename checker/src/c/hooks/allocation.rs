//! Memory that is aligned as the kernel's allocator would align it.

use std::alloc::Layout;

use crate::data::Site;
use crate::kernel::heap;
use crate::state::arena::Purpose;

pub(super) fn allocate(purpose: Purpose, size: usize, zero: bool, site: Site) -> usize {
    const PAGE_SHIFT: u32 = 12;
    // As with kmalloc(), the alignment is the largest power of two that divides the size.
    let Ok(layout) = Layout::from_size_align(size, 1 << size.trailing_zeros().min(PAGE_SHIFT))
    else {
        return 0;
    };
    heap::allocate_for(purpose, layout, zero, site).expose_provenance()
}

//! The kernel's allocators: how they align, and which call frees what.

use std::alloc::Layout;

use crate::data::Site;
use crate::data::program::Context;
use crate::kernel::{context, heap};
use crate::state::arena::Purpose;
use crate::state::masks::Mask;
use crate::state::with;

/// What `kmalloc(0)` gives. It may be freed, and not used.
const ZERO_SIZE_PTR: usize = 16;

/// `enum shim_heap`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Heap {
    Kmalloc,
    Kvmalloc,
    PerCpu,
}

pub(super) const HEAPS: [Heap; 3] = [Heap::Kmalloc, Heap::Kvmalloc, Heap::PerCpu];

pub(super) fn allocate(purpose: Purpose, size: usize, zero: bool, site: Site) -> usize {
    const PAGE_SHIFT: u32 = 12;
    if size == 0 {
        return ZERO_SIZE_PTR;
    }
    // As with kmalloc(), the alignment is the largest power of two that divides the size.
    let Ok(layout) = Layout::from_size_align(size, 1 << size.trailing_zeros().min(PAGE_SHIFT))
    else {
        return 0;
    };
    heap::allocate_for(purpose, layout, zero, site).expose_provenance()
}

/// Frees as `kfree()`, `kvfree()` or `free_percpu()` does.
pub(super) fn free(address: usize, heap: Heap, site: Site) {
    if address == ZERO_SIZE_PTR {
        return;
    }
    let (purpose, masks) = with(|x| {
        let block = x.arena.find(address).map(|index| x.arena.blocks[index]);
        (block.map(|block| block.purpose), x.thread().masks)
    });
    let in_interrupt = masks.context != Context::Task || masks.has(Mask::Softirqs);
    match (purpose, heap) {
        (Some(Purpose::Vmalloc), Heap::Kvmalloc) if !in_interrupt => context::might_sleep(site),
        (Some(Purpose::Vmalloc), Heap::Kmalloc) => context::misuse("needs kvfree()", site),
        (Some(Purpose::PerCpu(_)), Heap::Kmalloc | Heap::Kvmalloc) => {
            context::misuse("needs free_percpu()", site);
        }
        (Some(Purpose::Heap | Purpose::Vmalloc), Heap::PerCpu) => {
            context::misuse("gives free_percpu() what is not per-CPU", site);
        }
        _ => {}
    }
    heap::free(address, site);
}

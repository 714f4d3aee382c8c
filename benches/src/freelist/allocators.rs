//! General allocators as pools: a get allocates, and a put frees.
//!
//! They are called directly, so the global allocator's counting costs them nothing. They are asked
//! for an object's size but not its alignment, which would take them off their fast paths.

use std::alloc::{GlobalAlloc, Layout, System};
use std::marker::PhantomData;
use std::ptr::NonNull;

use mimalloc::MiMalloc;

use super::pool::{Object, Pool};

const LAYOUT: Layout = Layout::new::<[u64; size_of::<Object>() / size_of::<u64>()]>();

/// An allocator whose instances all share one heap.
pub(super) trait Allocator: GlobalAlloc + Send + Sync + 'static {
    /// The name in the results.
    const NAME: &'static str;
    /// An instance.
    const HEAP: Self;
}

impl Allocator for MiMalloc {
    const NAME: &'static str = "mimalloc";
    const HEAP: Self = Self;
}

/// For an 8-byte alignment, it is the C library's `malloc` and `free`, inlined.
impl Allocator for System {
    const NAME: &'static str = if cfg!(target_env = "gnu") {
        "glibc malloc"
    } else {
        "malloc"
    };
    const HEAP: Self = Self;
}

/// An allocation of `A`'s, which is freed on drop.
pub(super) struct Allocation<A: Allocator>(NonNull<u64>, PhantomData<A>);

// SAFETY: it owns its memory, which a `GlobalAlloc` may free on any thread.
unsafe impl<A: Allocator> Send for Allocation<A> {}

impl<A: Allocator> Drop for Allocation<A> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `get` had this memory from the same allocator, with this layout.
        unsafe { A::HEAP.dealloc(self.0.as_ptr().cast(), LAYOUT) }
    }
}

/// `A` as a pool.
pub(super) struct Heap<A>(PhantomData<A>);

impl<A: Allocator> Pool for Heap<A> {
    const NAME: &'static str = A::NAME;
    const BOUNDED: bool = false;
    type Held<'a> = Allocation<A>;

    fn new(_capacity: usize, _cpus: usize) -> Self {
        Self(PhantomData)
    }

    /// A thread's first allocations set up its heap and touch new pages.
    fn warm_thread(&self) {
        drop(Vec::from_iter((0..1_024).map(|_| self.get(|_| ()))));
    }

    #[inline(always)]
    fn get(&self, write: impl FnOnce(&mut u64)) -> Option<Allocation<A>> {
        // SAFETY: the layout's size is not zero.
        let object = NonNull::new(unsafe { A::HEAP.alloc(LAYOUT) })?.cast();
        let mut value = 0;
        write(&mut value);
        // Volatile, or the compiler would remove the write, and then the allocation.
        // SAFETY: the memory is new, and is sized and aligned for a `u64`.
        unsafe { object.write_volatile(value) };
        Some(Allocation(object, PhantomData))
    }
}

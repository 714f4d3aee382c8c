//! The links on one function.

use core::alloc::Layout;
use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use super::link::RawLink;
use super::{MAX_LINKS, Value, WriteError};
use crate::platform::owned::allocate;
use crate::platform::{Platform, Word};

/// One link on one function. Detaching clears it in place, and so needs no memory.
pub(super) struct Hook<A, P: Platform> {
    pub(super) link: Word<P, AtomicPtr<RawLink<A, P>>>,
    pub(super) cookie: u64,
}

#[repr(C)]
struct ChainHeader<A, P: Platform> {
    len: usize,
    hooks: [Hook<A, P>; 0],
}

/// A function's value in the dispatcher's table: an allocation with a count, and that many hooks.
pub(super) struct Chain<A, P: Platform>(NonNull<ChainHeader<A, P>>);

impl<A, P: Platform> Chain<A, P> {
    fn layout(len: usize) -> Layout {
        let size = size_of::<ChainHeader<A, P>>() + len * size_of::<Hook<A, P>>();
        Layout::from_size_align(size, align_of::<ChainHeader<A, P>>()).expect("a chain is small")
    }

    /// A chain for `address`, of the links in `old` that are still attached, and then any `new` one
    /// with its cookie.
    pub(super) fn extend(
        old: &[Hook<A, P>],
        address: usize,
        new: Option<(NonNull<RawLink<A, P>>, u64)>,
    ) -> Result<Self, WriteError> {
        let mut kept = [(ptr::null_mut(), 0); MAX_LINKS];
        let mut len = 0;
        let old = old
            .iter()
            .map(|hook| (hook.link.load(Relaxed), hook.cookie));
        for hook in old
            .filter(|(link, _)| !link.is_null())
            .chain(new.map(|(link, cookie)| (link.as_ptr(), cookie)))
        {
            *kept.get_mut(len).ok_or(WriteError::TooManyLinks(address))? = hook;
            len += 1;
        }
        let head =
            allocate::<ChainHeader<A, P>, P>(Self::layout(len)).map_err(WriteError::no_memory)?;
        // SAFETY: the memory is fresh, and has room for a head and `len` hooks.
        unsafe {
            head.write(ChainHeader { len, hooks: [] });
            for (place, &(link, cookie)) in kept[..len].iter().enumerate() {
                let link = Word::from_atomic(AtomicPtr::new(link));
                head.add(1).cast().add(place).write(Hook { link, cookie });
            }
        }
        Ok(Self(head))
    }
}

// SAFETY: a hook's link is atomic, and the rest of a chain does not change.
unsafe impl<A, P: Platform> Value for Chain<A, P> {
    type Ref<'a>
        = &'a [Hook<A, P>]
    where
        Self: 'a;

    fn into_word(self) -> *mut () {
        ManuallyDrop::new(self).0.as_ptr().cast()
    }

    unsafe fn from_word(word: *mut ()) -> Self {
        // SAFETY: the word came from `into_word`, so it is a chain's address and not null.
        Self(unsafe { NonNull::new_unchecked(word.cast()) })
    }

    #[inline(always)]
    unsafe fn peek<'a>(word: *mut ()) -> Self::Ref<'a>
    where
        Self: 'a,
    {
        let head = word.cast::<ChainHeader<A, P>>();
        P::reading(head.cast(), size_of::<usize>());
        // SAFETY: the caller keeps the chain alive for `'a`, and `extend` put `len` hooks after
        // its header.
        unsafe { &*ptr::slice_from_raw_parts(head.add(1).cast(), (*head).len) }
    }
}

impl<A, P: Platform> Drop for Chain<A, P> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the allocation, which `extend` made with this layout.
        unsafe { P::deallocate(self.0.cast(), Self::layout(self.0.as_ref().len)) }
    }
}

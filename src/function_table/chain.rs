//! The links on one function.

use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::Relaxed;

use super::link::{RawEntry, RawLink};
use super::{Hit, MAX_LINKS, Value, WriteError};
use crate::platform::owned::allocate;
use crate::platform::{Platform, Word};

/// One link on one function. Detaching clears it in place, and so needs no memory.
pub(super) struct Hook<A, P: Platform> {
    pub(super) link: Word<P, AtomicPtr<RawLink<A, P>>>,
    pub(super) cookie: u64,
}

#[repr(C)]
struct ChainHeader<A, P: Platform> {
    address: usize,
    /// The entry handler of the only link, if that has no other; or null.
    sole_entry: Word<P, AtomicPtr<()>>,
    sole_state: NonNull<()>,
    len: usize,
    hooks: [Hook<A, P>; 0],
}

/// A borrowed [`Chain`]. It is a pointer, since a reference would not reach past the header.
pub(super) struct ChainRef<'a, A, P: Platform>(
    NonNull<ChainHeader<A, P>>,
    PhantomData<&'a Chain<A, P>>,
);

impl<'a, A, P: Platform> ChainRef<'a, A, P> {
    #[inline(always)]
    fn header(&self) -> &'a ChainHeader<A, P> {
        // SAFETY: the chain is alive for `'a`.
        unsafe { self.0.as_ref() }
    }

    #[inline(always)]
    pub(super) fn address(&self) -> usize {
        self.header().address
    }

    #[inline(always)]
    pub(super) fn hooks(&self) -> &'a [Hook<A, P>] {
        // SAFETY: the chain is alive for `'a`, and `extend` put `len` hooks after its header.
        unsafe { NonNull::slice_from_raw_parts(self.0.add(1).cast(), self.header().len).as_ref() }
    }

    /// Runs the only link's entry handler, if that is all there is to run. Under the call's guard.
    #[inline(always)]
    pub(super) fn run_sole_entry(&self, address: usize, args: &A) -> bool {
        let (entry, state) = (
            self.header().sole_entry.load(Relaxed),
            self.header().sole_state,
        );
        if entry.is_null() {
            return false;
        }
        // This byte is the link's, even if its state is empty.
        P::reading(state.as_ptr().cast::<u8>().wrapping_sub(1), 1);
        // SAFETY: `extend` took the handler and its state from the first hook's link, which
        // outlives the guard that `self` is borrowed from (pinned).
        unsafe {
            let hit = Hit::new(address, self.hooks().get_unchecked(0).cookie, args);
            mem::transmute::<*mut (), RawEntry<A>>(entry)(state, &hit);
        }
        true
    }

    /// Clears the link's hook. True if that leaves the function with no link.
    pub(super) fn unhook(&self, raw: NonNull<RawLink<A, P>>) -> bool {
        let mut others = false;
        for hook in self.hooks() {
            match hook.link.load(Relaxed) {
                ours if ours == raw.as_ptr() => hook.link.store(ptr::null_mut(), Relaxed),
                other => others |= !other.is_null(),
            }
        }
        !others
    }

    /// For a chain that loses its last link and yet must stay in the table.
    pub(super) fn clear_sole_entry(&self) {
        self.header().sole_entry.store(ptr::null_mut(), Relaxed);
    }
}

/// A function's value in the dispatcher's table: an allocation with a header and its hooks.
pub(super) struct Chain<A, P: Platform>(NonNull<ChainHeader<A, P>>);

impl<A, P: Platform> Chain<A, P> {
    fn layout(len: usize) -> Layout {
        let size = size_of::<ChainHeader<A, P>>() + len * size_of::<Hook<A, P>>();
        Layout::from_size_align(size, align_of::<ChainHeader<A, P>>()).expect("a chain is small")
    }

    /// A chain for `address`, of the links in `old` that are still attached, and then any `new` one
    /// with its cookie. Under the table's lock.
    pub(super) fn extend(
        old: &[Hook<A, P>],
        address: usize,
        new: Option<(NonNull<RawLink<A, P>>, u64)>,
    ) -> Result<Self, WriteError> {
        let mut kept = [(ptr::null_mut::<RawLink<A, P>>(), 0); MAX_LINKS];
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
        // SAFETY: the link is new or attached, and is not freed while the lock is held.
        let only = (len == 1).then(|| unsafe { &*kept[0].0 });
        let entry = only.and_then(|link| link.entry.filter(|_| link.pins.is_none()));
        let entry = entry.map_or(ptr::null_mut(), |entry| entry as *mut ());
        let sole_entry = Word::from_atomic(AtomicPtr::new(entry));
        let sole_state = only.map_or(NonNull::dangling(), |link| link.state);
        let head =
            allocate::<ChainHeader<A, P>, P>(Self::layout(len)).map_err(WriteError::no_memory)?;
        // SAFETY: the memory is fresh, and has room for a head and `len` hooks.
        unsafe {
            head.write(ChainHeader {
                address,
                sole_entry,
                sole_state,
                len,
                hooks: [],
            });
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
        = ChainRef<'a, A, P>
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
        P::reading(word.cast(), size_of::<usize>());
        // SAFETY: the word came from `into_word`, so it is a chain's address and not null.
        ChainRef(unsafe { NonNull::new_unchecked(word.cast()) }, PhantomData)
    }
}

impl<A, P: Platform> Drop for Chain<A, P> {
    fn drop(&mut self) {
        // SAFETY: `self` owns the allocation, which `extend` made with this layout.
        unsafe { P::deallocate(self.0.cast(), Self::layout(self.0.as_ref().len)) }
    }
}

//! Stands in for `std::boxed`.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use crate::data::Site;
use crate::kernel::{heap, plain};
use crate::state::arena::Purpose;
use crate::state::{engine, is_on, when_on};

/// As `std::boxed::Box`, in memory that the checker tracks: a race on it, a use after free, a
/// double free and a leak all fail the model.
///
/// Each dereference reads or writes the whole value. Through a raw pointer, the checker sees which
/// bytes a thread changes, and that it has used the box.
///
/// Invariant (owned): the pointer is to a `T` that the box owns. The checker reuses no memory within
/// an execution, and none at all once a box has outlived one.
pub struct Box<T>(NonNull<T>, PhantomData<T>);

// SAFETY: a box owns its value (owned), as std's does.
unsafe impl<T: Send> Send for Box<T> {}
// SAFETY: a shared box gives only a shared reference to its value.
unsafe impl<T: Sync> Sync for Box<T> {}

/// Moves `value` into the arena.
#[track_caller]
pub(super) fn allocate<T>(purpose: Purpose, value: T) -> NonNull<T> {
    let layout = Layout::from_size_align(size_of::<T>().max(1), align_of::<T>());
    let layout = layout.expect("the layout of a type");
    let memory = heap::allocate_surely(purpose, layout, false, Site::caller());
    let memory = NonNull::new(memory.cast::<T>()).expect("an address in the arena");
    // SAFETY: the block is fresh, and fits a `T`.
    unsafe { memory.write(value) };
    memory
}

impl<T> Box<T> {
    /// Moves `value` to the checker's heap.
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self(allocate(Purpose::Boxed, value), PhantomData)
    }

    /// Gives up the box, for [`from_raw`](Self::from_raw) to take back.
    #[must_use]
    pub fn into_raw(this: Self) -> *mut T {
        when_on(|x| x.arena.note_raw(this.0.addr().get()));
        ManuallyDrop::new(this).0.as_ptr()
    }

    /// Takes a box back.
    ///
    /// # Safety
    ///
    /// `pointer` is from [`into_raw`](Self::into_raw), and is taken back once. The checker fails a
    /// model that takes it twice.
    ///
    /// # Panics
    ///
    /// If `pointer` is null.
    #[track_caller]
    pub unsafe fn from_raw(pointer: *mut T) -> Self {
        Self(
            NonNull::new(pointer).expect("a box is not null"),
            PhantomData,
        )
    }

    /// Stands in for `*this`, which only std's box allows.
    #[must_use]
    #[track_caller]
    pub fn into_inner(this: Self) -> T {
        let this = ManuallyDrop::new(this);
        // SAFETY: the box owns the value (owned), and is not used again.
        let value = unsafe { this.announce(false).read() };
        this.free(Site::caller());
        value
    }

    fn free(&self, site: Site) {
        if is_on() {
            engine().before_free();
        }
        heap::free(self.0.addr().get(), site);
    }

    #[track_caller]
    fn announce(&self, write: bool) -> NonNull<T> {
        plain::announce(self.0.addr().get(), size_of::<T>(), write, Site::caller());
        self.0
    }
}

impl<T> Deref for Box<T> {
    type Target = T;

    #[track_caller]
    fn deref(&self) -> &T {
        // SAFETY: the value is valid (owned), and the box is borrowed.
        unsafe { self.announce(false).as_ref() }
    }
}

impl<T> DerefMut for Box<T> {
    #[track_caller]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the value is valid (owned), and the box is borrowed exclusively.
        unsafe { self.announce(true).as_mut() }
    }
}

impl<T> Drop for Box<T> {
    fn drop(&mut self) {
        // A second drop fails here, before it can drop the value again.
        plain::announce_quietly(self.0.addr().get(), false, Site::Unknown);
        // SAFETY: the box owns the value (owned), and is not used again.
        unsafe { self.0.drop_in_place() };
        self.free(Site::Unknown);
    }
}

impl<T: fmt::Debug> fmt::Debug for Box<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

wrapper!(Box);

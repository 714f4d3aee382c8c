//! A box in a platform's memory: its value stays put, and a checker watches it.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;

use kslots::platform::Platform;

pub struct Placed<T, P: Platform>(NonNull<T>, PhantomData<P>);

impl<T, P: Platform> Placed<T, P> {
    pub fn new(value: T) -> Self {
        assert_ne!(size_of::<T>(), 0);
        // SAFETY: the size is not zero, and the memory is fresh.
        unsafe {
            let place = P::allocate(Layout::new::<T>()).unwrap().cast();
            place.write(value);
            Self(place, PhantomData)
        }
    }

    /// Its owner drops each borrower first.
    pub fn get(&self) -> &'static T {
        // SAFETY: as that says.
        unsafe { self.0.as_ref() }
    }
}

impl<T, P: Platform> Deref for Placed<T, P> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: it lives until the drop.
        unsafe { self.0.as_ref() }
    }
}

impl<T, P: Platform> Drop for Placed<T, P> {
    fn drop(&mut self) {
        // SAFETY: `new` made it, and nothing borrows it now.
        unsafe {
            self.0.drop_in_place();
            P::deallocate(self.0.cast(), Layout::new::<T>());
        }
    }
}

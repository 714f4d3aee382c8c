//! Stands in for `std::cell`. Two accesses to a cell fail the model if one is a write and neither
//! happens before the other. A cell may lie anywhere, and belongs to the execution that made it.

use std::{fmt, mem};

use super::slot::Slot;
use crate::data::Site;
use crate::kernel::plain;

/// As `std::cell::UnsafeCell`, but each use says whether it reads or writes.
#[derive(Debug)]
pub struct UnsafeCell<T> {
    slot: Slot,
    /// It lies apart, so that a change to it is not taken for an unseen one to its owner.
    value: Box<std::cell::UnsafeCell<T>>,
}

/// An access that lasts until it is dropped, and is checked at both ends.
#[derive(Debug)]
struct Use {
    address: usize,
    writes: bool,
    site: Site,
}

impl Drop for Use {
    fn drop(&mut self) {
        plain::announce_quietly(self.address, self.writes, self.site);
    }
}

/// A read of an [`UnsafeCell`], which lasts until this is dropped.
#[derive(Debug)]
pub struct ConstPtr<T> {
    pointer: *const T,
    _use: Use,
}

/// A write to an [`UnsafeCell`], which lasts until this is dropped.
#[derive(Debug)]
pub struct MutPtr<T> {
    pointer: *mut T,
    _use: Use,
}

impl<T> UnsafeCell<T> {
    /// Wraps `value`.
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self {
            slot: Slot::new(1, 0),
            value: Box::new(value.into()),
        }
    }

    /// Unwraps the value.
    #[must_use]
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }

    #[track_caller]
    fn begin(&self, writes: bool) -> Use {
        let (address, site) = (self.slot.place(1).address(), Site::caller());
        plain::announce(address, 1, writes, site);
        Use {
            address,
            writes,
            site,
        }
    }

    /// Begins a read.
    #[must_use]
    #[track_caller]
    pub fn get(&self) -> ConstPtr<T> {
        ConstPtr {
            _use: self.begin(false),
            pointer: self.value.get(),
        }
    }

    /// Begins a write.
    #[must_use]
    #[track_caller]
    pub fn get_mut(&self) -> MutPtr<T> {
        MutPtr {
            _use: self.begin(true),
            pointer: self.value.get(),
        }
    }

    /// Runs `read`, which only reads the value.
    #[track_caller]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        self.get().with(read)
    }

    /// Runs `write`, which may change the value.
    #[track_caller]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        self.get_mut().with(write)
    }
}

impl<T> ConstPtr<T> {
    /// The value.
    ///
    /// # Safety
    ///
    /// The cell is alive, and nothing writes to it while the reference is in use.
    #[must_use]
    pub unsafe fn deref(&self) -> &T {
        // SAFETY: the pointer is to a live cell's value, which no writer aliases.
        unsafe { &*self.pointer }
    }

    /// Gives `read` the pointer.
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.pointer)
    }
}

impl<T> MutPtr<T> {
    /// The value.
    ///
    /// # Safety
    ///
    /// The cell is alive, and nothing else uses it while the reference is in use.
    #[must_use]
    #[expect(clippy::mut_from_ref, reason = "it is loom's signature")]
    pub unsafe fn deref(&self) -> &mut T {
        // SAFETY: the pointer is to a live cell's value, which nothing else aliases.
        unsafe { &mut *self.pointer }
    }

    /// Gives `write` the pointer.
    pub fn with<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.pointer)
    }
}

/// As `std::cell::Cell`.
pub struct Cell<T>(UnsafeCell<T>);

impl<T> Cell<T> {
    /// Wraps `value`.
    #[track_caller]
    pub fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Unwraps the value.
    #[must_use]
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }

    /// Reads the value.
    #[must_use]
    #[track_caller]
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        // SAFETY: the cell lends out no reference, and no other code runs during the copy.
        self.0.with(|value| unsafe { *value })
    }

    /// Writes the value, and returns the old one.
    #[track_caller]
    pub fn replace(&self, new: T) -> T {
        // SAFETY: the cell lends out no reference, and no other code runs during the exchange.
        self.0
            .with_mut(|value| mem::replace(unsafe { &mut *value }, new))
    }

    /// Writes the value.
    #[track_caller]
    pub fn set(&self, new: T) {
        self.replace(new);
    }

    /// Takes the value, and leaves the default.
    #[track_caller]
    pub fn take(&self) -> T
    where
        T: Default,
    {
        self.replace(T::default())
    }
}

/// It shows no value, since a read could race.
impl<T> fmt::Debug for Cell<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cell").finish_non_exhaustive()
    }
}

wrapper!(UnsafeCell);
wrapper!(Cell);

//! The allocations that hold values, and lists of them.

use core::alloc::Layout;
use core::iter;
use core::marker::PhantomData;
use core::mem::{self, ManuallyDrop};
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::WriteError;
use crate::platform::Platform;
use crate::{Error, MAX_OBJECTS};

fn allocate<T, P: Platform>(layout: Layout) -> Result<NonNull<T>, Error> {
    assert!(layout.size() != 0);
    // SAFETY: the size is not zero.
    let memory = unsafe { P::allocate(layout) };
    memory.map(NonNull::cast).ok_or(Error::OutOfMemory {
        bytes: layout.size(),
    })
}

/// A `Box` in the platform's memory, which others may point into.
pub(super) struct Owned<T, P: Platform>(NonNull<T>, PhantomData<(T, fn() -> P)>);

impl<T, P: Platform> Owned<T, P> {
    /// Calls `make` only once the memory is had.
    pub(super) fn new_with(make: impl FnOnce() -> T) -> Result<Self, Error> {
        let place = allocate::<T, P>(Layout::new::<T>())?;
        // SAFETY: the place is fresh, and fits a `T`.
        unsafe { place.write(make()) };
        Ok(Self(place, PhantomData))
    }

    pub(super) fn into_raw(self) -> NonNull<T> {
        ManuallyDrop::new(self).0
    }

    /// # Safety
    ///
    /// `raw` came from `into_raw`, and has no other owner.
    pub(super) unsafe fn from_raw(raw: NonNull<T>) -> Self {
        Self(raw, PhantomData)
    }
}

impl<T, P: Platform> Deref for Owned<T, P> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: we own it.
        unsafe { self.0.as_ref() }
    }
}

impl<T, P: Platform> DerefMut for Owned<T, P> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: we own it.
        unsafe { self.0.as_mut() }
    }
}

impl<T, P: Platform> Drop for Owned<T, P> {
    fn drop(&mut self) {
        // SAFETY: we own it, and `new_with` allocated it so.
        unsafe {
            let value = self.0.read();
            P::deallocate(self.0.cast(), Layout::new::<T>());
            drop(value);
        }
    }
}

/// One function's value. Readers borrow its fields, never the whole, since `next` changes.
#[repr(C)]
pub(super) struct Node<V> {
    /// The next in a [`List`].
    next: Option<NonNull<Self>>,
    pub(super) address: usize,
    /// The stable index; while the node is staged, its slot.
    pub(super) index: u32,
    /// How many bytes follow the value.
    tail: u32,
    pub(super) value: V,
}

impl<V> Node<V> {
    fn layout(tail: u32) -> Result<Layout, Error> {
        Layout::from_size_align(size_of::<Self>() + tail as usize, align_of::<Self>())
            .or(Err(Error::SizeOverflow))
    }
}

/// Nodes that the list owns, in the order of adding. Dropping it frees them.
pub(super) struct List<V, P: Platform> {
    first: Option<NonNull<Node<V>>>,
    last: Option<NonNull<Node<V>>>,
    len: usize,
    owns: PhantomData<(V, fn() -> P)>,
}

impl<V, P: Platform> List<V, P> {
    pub(super) const fn new() -> Self {
        Self {
            first: None,
            last: None,
            len: 0,
            owns: PhantomData,
        }
    }

    pub(super) fn collect(
        entries: impl IntoIterator<Item = (usize, V)>,
    ) -> Result<Self, WriteError> {
        let (mut list, entries) = (Self::new(), entries.into_iter());
        if entries.size_hint().0 > MAX_OBJECTS {
            return Err(WriteError::TooManyFunctions);
        }
        for (address, value) in entries {
            list.add(address, value, 0)?;
        }
        Ok(list)
    }

    /// Adds a new node, followed by `tail` bytes that are not initialized.
    pub(super) fn add(
        &mut self,
        address: usize,
        value: V,
        tail: u32,
    ) -> Result<NonNull<Node<V>>, WriteError> {
        if self.len == MAX_OBJECTS {
            return Err(WriteError::TooManyFunctions);
        }
        let node = allocate::<_, P>(Node::<V>::layout(tail)?)?;
        // SAFETY: the node is fresh.
        unsafe {
            node.write(Node {
                next: None,
                address,
                index: 0,
                tail,
                value,
            });
            self.push(node);
        }
        Ok(node)
    }

    /// Returns the node's size.
    ///
    /// # Safety
    ///
    /// The node came from `add`, and has no other owner.
    pub(super) unsafe fn push(&mut self, node: NonNull<Node<V>>) -> usize {
        self.len += 1;
        // SAFETY: we own both nodes, and no reader touches `next`.
        unsafe {
            (*node.as_ptr()).next = None;
            match self.last.replace(node) {
                Some(last) => (*last.as_ptr()).next = Some(node),
                None => self.first = Some(node),
            }
            size_of::<Node<V>>() + (*node.as_ptr()).tail as usize
        }
    }

    /// Gives up the first node.
    pub(super) fn pop(&mut self) -> Option<NonNull<Node<V>>> {
        let node = self.first?;
        // SAFETY: we own it.
        self.first = unsafe { (*node.as_ptr()).next };
        self.last = self.first.and(self.last);
        self.len -= 1;
        Some(node)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = NonNull<Node<V>>> {
        // SAFETY: we own them.
        iter::successors(self.first, |node| unsafe { (*node.as_ptr()).next })
    }
}

impl<V, P: Platform> Drop for List<V, P> {
    fn drop(&mut self) {
        // If a value's destructor panics, this drops the rest.
        let mut rest = Self::new();
        mem::swap(self, &mut rest);
        while let Some(node) = rest.pop() {
            // SAFETY: we owned it, and `add` allocated it with this layout.
            unsafe {
                let Node { tail, value, .. } = node.read();
                P::deallocate(node.cast(), Node::<V>::layout(tail).unwrap_unchecked());
                drop(value);
            }
        }
        mem::forget(rest);
    }
}

//! The baseline that per-CPU shards replace: a lock-free stack whose one head every CPU writes.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

/// The index that ends the stack.
const END: u32 = u32::MAX;

/// A Treiber stack of preallocated nodes. A tag guards it against ABA, which costs less than the
/// reference counts of the kernel's old list: one compare-and-swap each way.
///
/// Invariant (owner): each node is on the stack or in exactly one [`Popped`].
pub struct OneHeadList<T, P = Native> {
    /// The count of pops above the index of the top.
    head: CachePadded<AtomicU64>,
    nodes: Box<[CachePadded<Node<T>>]>,
    platform: PhantomData<fn() -> P>,
}

struct Node<T> {
    next: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: a shared list passes each value to one thread at a time (owner).
unsafe impl<T: Send, P> Sync for OneHeadList<T, P> {}

impl<T, P: Platform> OneHeadList<T, P> {
    /// A full list of these values.
    pub fn new(values: impl IntoIterator<Item = T>) -> Self {
        let mut top = END;
        let node = |value| {
            let next = AtomicU32::new(top);
            top = top.wrapping_add(1);
            assert!(top != END, "too many nodes");
            let value = UnsafeCell::new(value);
            CachePadded::new(Node { next, value })
        };
        let nodes = values.into_iter().map(node).collect();
        Self {
            head: CachePadded::new(AtomicU64::new(top.into())),
            nodes,
            platform: PhantomData,
        }
    }

    /// Pops a node, unless the stack is empty.
    #[inline]
    pub fn try_get(&self) -> Option<Popped<'_, T, P>> {
        loop {
            // ORDER top: acquires `push`, for the top's link and its value.
            let head = P::load(&*self.head, Acquire);
            let index = head as u32;
            let next = P::load(&self.nodes.get(index as usize)?.next, Relaxed);
            let rest = with_top(head.wrapping_add(1 << 32), next);
            if P::compare_exchange(&*self.head, head, rest, Relaxed).is_ok() {
                return Some(Popped {
                    list: self,
                    index,
                    value: PhantomData,
                });
            }
        }
    }
}

#[inline]
fn with_top(head: u64, index: u32) -> u64 {
    head >> 32 << 32 | u64::from(index)
}

/// A node that is off the stack. Dropping it pushes it back.
pub struct Popped<'a, T, P: Platform = Native> {
    list: &'a OneHeadList<T, P>,
    index: u32,
    value: PhantomData<&'a mut T>,
}

impl<T, P: Platform> Popped<'_, T, P> {
    #[inline]
    fn node(&self) -> &Node<T> {
        &self.list.nodes[self.index as usize]
    }
}

impl<T, P: Platform> Deref for Popped<'_, T, P> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        let value = self.node().value.get();
        P::reading(value.cast(), size_of::<T>());
        // SAFETY: this is the node's only holder (owner).
        unsafe { &*value }
    }
}

impl<T, P: Platform> DerefMut for Popped<'_, T, P> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        let value = self.node().value.get();
        P::writing(value.cast(), size_of::<T>());
        // SAFETY: this is the node's only holder (owner), and is borrowed exclusively.
        unsafe { &mut *value }
    }
}

impl<T, P: Platform> Drop for Popped<'_, T, P> {
    #[inline]
    fn drop(&mut self) {
        let (list, next) = (self.list, &self.node().next);
        let mut head = P::load(&*list.head, Relaxed);
        loop {
            P::store(next, head as u32, Relaxed);
            // ORDER push: releases the link and the value, for `top`.
            match P::compare_exchange(&*list.head, head, with_top(head, self.index), Release) {
                Ok(()) => return,
                Err(found) => head = found,
            }
        }
    }
}

//! The array that was published for kretprobes in 2021, written from its description.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

const LINE: usize = align_of::<CachePadded<u8>>();
const SLOTS_IN_A_LINE: usize = LINE / size_of::<usize>();

/// A bounded array of pointers, which each CPU scans from the start of its own shard.
///
/// As published, a get makes one pass and so can report a false empty, and an add to a full array
/// spins. Unlike the original, the get acquires: it would be a data race otherwise.
///
/// Invariant (owner): each pointer that is not null is a `Box` that the array owns.
pub struct PublishedArray<T, P = Native> {
    storage: Box<[AtomicPtr<T>]>,
    /// How many slots of the storage come before its first whole line, and are not used.
    skip: usize,
    shard_len: usize,
    cpus: usize,
    nodes: PhantomData<Box<T>>,
    platform: PhantomData<fn() -> P>,
}

// SAFETY: a shared array passes each box to one thread at a time (owner).
unsafe impl<T: Send, P> Sync for PublishedArray<T, P> {}

impl<T, P: Platform> PublishedArray<T, P> {
    /// A full array of these nodes, shared evenly among shards that are whole cache lines.
    pub fn new(nodes: Vec<Box<T>>, cpus: usize) -> Self {
        // Readies `P::cpu`.
        _ = P::cpus();
        let share = nodes.len().div_ceil(cpus).max(1);
        let shard_len = share.next_multiple_of(SLOTS_IN_A_LINE);
        let mut storage: Box<[_]> = (0..cpus * shard_len + SLOTS_IN_A_LINE)
            .map(|_| AtomicPtr::default())
            .collect();
        let skip = storage.as_ptr().align_offset(LINE);
        for (index, node) in nodes.into_iter().enumerate() {
            *storage[skip + index / share * shard_len + index % share].get_mut() =
                Box::into_raw(node);
        }
        Self {
            storage,
            skip,
            shard_len,
            cpus,
            nodes: PhantomData,
            platform: PhantomData,
        }
    }

    /// Visits every slot, from this CPU's shard round to just before it, until one gives a result.
    #[inline]
    fn scan<R>(&self, mut visit: impl FnMut(&AtomicPtr<T>) -> Option<R>) -> Option<R> {
        let cpu = P::cpu();
        let cpu = if cpu < self.cpus {
            cpu
        } else {
            cpu % self.cpus
        };
        let slots = &self.storage[self.skip..][..self.cpus * self.shard_len];
        let (before, from) = slots.split_at(cpu * self.shard_len);
        let found = from.iter().find_map(&mut visit);
        found.or_else(|| before.iter().find_map(visit))
    }

    /// Takes the first node that one pass finds.
    #[inline]
    pub fn try_get(&self) -> Option<Box<T>> {
        self.scan(|slot| {
            let node = P::load(slot, Relaxed);
            if node.is_null() {
                return None;
            }
            // ORDER take: acquires `add`.
            P::compare_exchange(slot, node, ptr::null_mut(), Acquire).ok()?;
            // SAFETY: the exchange moved this box out of the array (owner).
            Some(unsafe { Box::from_raw(node) })
        })
    }

    /// Puts a node in the first vacant slot, and scans until there is one.
    #[inline]
    pub fn add(&self, node: Box<T>) {
        let node = Box::into_raw(node);
        let fill = |slot: &AtomicPtr<T>| {
            if !P::load(slot, Relaxed).is_null() {
                return None;
            }
            // ORDER add: releases the node, for `take`.
            P::compare_exchange(slot, ptr::null_mut(), node, Release).ok()
        };
        while self.scan(fill).is_none() {}
    }
}

impl<T, P> Drop for PublishedArray<T, P> {
    fn drop(&mut self) {
        let nodes = self.storage.iter_mut().map(|slot| *slot.get_mut());
        for node in nodes.filter(|node| !node.is_null()) {
            // SAFETY: (owner).
            drop(unsafe { Box::from_raw(node) });
        }
    }
}

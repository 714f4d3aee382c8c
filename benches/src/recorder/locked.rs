//! The baseline: one ring for all CPUs, under one lock.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::AtomicU32;

use kslots::platform::{Native, Platform};

/// A bounded queue that drops the newest. A write that nests in another deadlocks.
pub struct LockedRing<T, P = Native> {
    lock: AtomicU32,
    capacity: usize,
    records: UnsafeCell<VecDeque<T>>,
    platform: PhantomData<fn() -> P>,
}

// SAFETY: only the lock's holder reaches the records.
unsafe impl<T: Send, P> Sync for LockedRing<T, P> {}

impl<T: Copy, P: Platform> LockedRing<T, P> {
    /// An empty ring.
    pub fn new(capacity: usize) -> Self {
        Self {
            lock: AtomicU32::new(0),
            capacity,
            records: VecDeque::with_capacity(capacity).into(),
            platform: PhantomData,
        }
    }

    #[inline(always)]
    fn locked<R>(&self, act: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        P::lock(&self.lock);
        P::writing(self.records.get().cast(), size_of::<VecDeque<T>>());
        // SAFETY: this thread holds the lock.
        let result = act(unsafe { &mut *self.records.get() });
        P::unlock(&self.lock);
        result
    }

    /// False if the ring is full.
    #[inline]
    pub fn write(&self, record: T) -> bool {
        self.locked(|records| {
            let has_room = records.len() < self.capacity;
            if has_room {
                records.push_back(record);
            }
            has_room
        })
    }

    /// Takes up to `most` of the oldest records, under one taking of the lock.
    #[inline]
    pub fn drain(&self, most: usize, each: impl FnMut(T)) {
        self.locked(|records| records.drain(..most.min(records.len())).for_each(each));
    }
}

//! Every contender behind one trait, each used in its cheapest way.
//!
//! A pool that moves its values holds boxes, so that every contender lends out an object that
//! stays in place on a cache line of its own.

use std::alloc::System;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crossbeam_queue::ArrayQueue;
use crossbeam_utils::CachePadded;
use kslots::freelist::{Builder, Freelist, Lease};
use kslots::platform::{Native, Platform};
use lockfree_object_pool::{LinearObjectPool, LinearReusable};
use mimalloc::MiMalloc;

use super::allocators::Heap;
use super::objpool::Rings;
use super::one_head::{OneHeadList, Popped};
use super::pool::{Object, Pool, fill};
use super::published::PublishedArray;
use crate::harness::OURS;

#[expect(
    clippy::vec_box,
    reason = "the objects leave the vector without moving"
)]
fn boxes(capacity: usize) -> Vec<Box<Object>> {
    (0..capacity).map(|_| Box::default()).collect()
}

/// `get` for a pool whose own get is the expression given.
macro_rules! get_by {
    (|$pool:ident| $get:expr) => {
        #[inline(always)]
        fn get(&self, write: impl FnOnce(&mut u64)) -> Option<Self::Held<'_>> {
            let $pool = self;
            let mut held = $get?;
            write(&mut held);
            Some(held)
        }
    };
}

/// Our own list: as it is built by default, or on the locked path, which is the C's.
pub struct Kslots<const LOCKED: bool = false>(Freelist<Object>);

impl<const LOCKED: bool> Pool for Kslots<LOCKED> {
    const NAME: &'static str = if LOCKED { "kslots, locked" } else { OURS };
    type Held<'a> = Lease<'a, Object>;

    fn new(capacity: usize, cpus: usize) -> Self {
        let builder = Builder::new().cpus(cpus);
        let builder = if LOCKED {
            builder.reserve_words(false)
        } else {
            builder
        };
        let list = builder.build_from_fn(capacity, |_| Object::default());
        Self(list.expect("the list is within the limits"))
    }

    get_by!(|pool| pool.0.try_get());

    #[inline(always)]
    fn get_batch<'a>(&'a self, stamp: u64, batch: &mut [Option<Self::Held<'a>>]) -> usize {
        let got = self.0.try_get_batch(batch);
        batch[..got]
            .iter_mut()
            .flatten()
            .for_each(|lease| ***lease = stamp);
        got
    }

    #[inline(always)]
    fn put_batch<'a>(&'a self, batch: impl Iterator<Item = Self::Held<'a>>) {
        self.0.put_batch(batch);
    }
}

/// crossbeam's bounded queue.
pub type Queue = ArrayQueue<Box<Object>>;

impl Pool for Queue {
    const NAME: &'static str = "ArrayQueue";
    type Held<'a> = Box<Object>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        let queue = ArrayQueue::new(capacity);
        boxes(capacity).into_iter().for_each(|held| queue.put(held));
        queue
    }

    get_by!(|pool| pool.pop());

    #[inline(always)]
    fn put(&self, held: Box<Object>) {
        assert!(self.push(held).is_ok(), "the queue has room for its own");
    }

    fn retire(_: Box<Object>) {}
}

/// Makes the objects of [`Opool`].
pub struct BoxAllocator;

impl opool::PoolAllocator<Box<Object>> for BoxAllocator {
    fn allocate(&self) -> Box<Object> {
        Box::default()
    }
}

/// `opool`'s concurrent pool.
pub type Opool = opool::Pool<BoxAllocator, Box<Object>>;

impl Pool for Opool {
    const NAME: &'static str = "opool";
    type Held<'a> = opool::RefGuard<'a, BoxAllocator, Box<Object>>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        Self::new_prefilled(capacity, BoxAllocator)
    }

    get_by!(|pool| pool.try_get());

    fn retire(held: Self::Held<'_>) {
        held.into_inner();
    }
}

/// The lock-free pool of `lockfree-object-pool`.
pub type Linear = LinearObjectPool<Object>;

impl Pool for Linear {
    const NAME: &'static str = "lockfree-object-pool";
    const BOUNDED: bool = false;
    type Held<'a> = LinearReusable<'a, Object>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        let pool = LinearObjectPool::new(Object::default, |_| ());
        // Grown now, so that no allocation is timed.
        drop((0..capacity).map(|_| pool.pull()).collect::<Vec<_>>());
        pool
    }

    get_by!(|pool| Some(pool.pull()));
}

/// `object-pool`: a vector under parking_lot's mutex.
pub type ObjectPool = object_pool::Pool<Box<Object>>;

impl Pool for ObjectPool {
    const NAME: &'static str = "object-pool";
    type Held<'a> = object_pool::Reusable<'a, Box<Object>>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        Self::from_vec(boxes(capacity))
    }

    get_by!(|pool| pool.try_pull());

    fn retire(held: Self::Held<'_>) {
        held.detach();
    }
}

/// An object that [`Slab`] reuses as it is.
#[derive(Default)]
pub struct Uncleared(Object);

impl sharded_slab::Clear for Uncleared {
    fn clear(&mut self) {}
}

/// `sharded-slab`'s pool. Each thread's shard grows during the warm-up.
pub type Slab = sharded_slab::Pool<Uncleared>;

impl Pool for Slab {
    const NAME: &'static str = "sharded-slab";
    const BOUNDED: bool = false;
    type Held<'a> = usize;

    fn new(_capacity: usize, _cpus: usize) -> Self {
        sharded_slab::Pool::new()
    }

    #[inline(always)]
    fn get(&self, write: impl FnOnce(&mut u64)) -> Option<usize> {
        self.create_with(|object| write(&mut object.0))
    }

    #[inline(always)]
    fn put(&self, key: usize) {
        self.clear(key);
    }
}

/// A vector under the standard mutex.
pub type MutexVec = Mutex<Vec<Box<Object>>>;

impl Pool for MutexVec {
    const NAME: &'static str = "Mutex<Vec>";
    type Held<'a> = Box<Object>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        Mutex::new(boxes(capacity))
    }

    get_by!(|pool| pool.lock().expect("no holder panics").pop());

    #[inline(always)]
    fn put(&self, held: Box<Object>) {
        self.lock().expect("no holder panics").push(held);
    }

    #[inline(always)]
    fn get_batch(&self, stamp: u64, batch: &mut [Option<Box<Object>>]) -> usize {
        let mut free = self.lock().expect("no holder panics");
        let got = fill(batch, || free.pop());
        drop(free);
        batch[..got]
            .iter_mut()
            .flatten()
            .for_each(|object| ***object = stamp);
        got
    }

    #[inline(always)]
    fn put_batch<'a>(&'a self, batch: impl Iterator<Item = Self::Held<'a>>) {
        self.lock().expect("no holder panics").extend(batch);
    }

    fn retire(_: Box<Object>) {}
}

/// The one-head list, which pads its nodes itself.
pub type OneHead = OneHeadList<u64>;

impl Pool for OneHead {
    const NAME: &'static str = "one-head list";
    type Held<'a> = Popped<'a, u64>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        OneHeadList::new(vec![0; capacity])
    }

    get_by!(|pool| pool.try_get());
}

/// The published array.
pub type Published = PublishedArray<Object>;

impl Pool for Published {
    const NAME: &'static str = "published array";
    type Held<'a> = Box<Object>;

    fn new(capacity: usize, cpus: usize) -> Self {
        PublishedArray::new(boxes(capacity), cpus)
    }

    get_by!(|pool| pool.try_get());

    #[inline(always)]
    fn put(&self, held: Box<Object>) {
        self.add(held);
    }

    fn retire(_: Box<Object>) {}
}

/// The design of Linux's objpool. Its objects are atomic, since callers that shared a CPU could
/// be lent the same one.
pub struct Objpool(Rings, Box<[CachePadded<AtomicU64>]>);

impl Pool for Objpool {
    const NAME: &'static str = "objpool";
    const NEEDS_A_CPU_EACH: bool = true;
    type Held<'a> = usize;

    fn new(capacity: usize, cpus: usize) -> Self {
        let objects = (0..capacity).map(|_| CachePadded::default()).collect();
        Self(Rings::new(capacity, cpus.max(Native::cpus())), objects)
    }

    #[inline(always)]
    fn get(&self, write: impl FnOnce(&mut u64)) -> Option<usize> {
        let (number, mut value) = (self.0.try_get(Native::cpu())?, 0);
        write(&mut value);
        self.1[number].store(value, Relaxed);
        Some(number)
    }

    #[inline(always)]
    fn put(&self, number: usize) {
        self.0.put(Native::cpu(), number);
    }
}

/// Something to do with each kind of pool.
pub trait Visitor {
    /// Does it with `P`.
    fn visit<P: Pool>(&mut self);
}

/// Visits every contender that is called from Rust.
pub fn visit_all(visitor: &mut impl Visitor) {
    visitor.visit::<Kslots>();
    visitor.visit::<Kslots<true>>();
    visit_rust_pools(visitor);
    visitor.visit::<Heap<MiMalloc>>();
    visitor.visit::<Heap<System>>();
}

/// Visits the peers that are pools in Rust.
pub(super) fn visit_rust_pools(visitor: &mut impl Visitor) {
    visitor.visit::<Queue>();
    visitor.visit::<Opool>();
    visitor.visit::<Linear>();
    visitor.visit::<ObjectPool>();
    visitor.visit::<Slab>();
    visitor.visit::<MutexVec>();
    visitor.visit::<OneHead>();
    visitor.visit::<Published>();
    visitor.visit::<Objpool>();
}

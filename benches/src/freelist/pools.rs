//! Every contender behind one trait, each used in its cheapest way.
//!
//! A pool that moves its values holds boxes, so that every contender lends out an object that
//! stays in place on a cache line of its own.

use std::mem;
use std::sync::Mutex;

use crossbeam_queue::ArrayQueue;
use crossbeam_utils::CachePadded;
use kslots::freelist::{Builder, Freelist, Lease};
use lockfree_object_pool::{LinearObjectPool, LinearReusable};

use super::one_head::{OneHeadList, Popped};
use super::published::PublishedArray;
use crate::harness::OURS;

type Object = CachePadded<u64>;

/// A pool of padded `u64`s that start at 0.
pub trait Pool: Send + Sync + 'static {
    /// The name in the results.
    const NAME: &'static str;
    /// Whether a get can fail. The others allocate, and so are never empty.
    const BOUNDED: bool = true;

    /// An object that is out.
    type Held<'a>: Send;

    /// A full pool. Those with per-CPU state lay it out for `cpus`.
    fn new(capacity: usize, cpus: usize) -> Self;

    /// Gets an object and lets `write` at it.
    fn get(&self, write: impl FnOnce(&mut u64)) -> Option<Self::Held<'_>>;

    /// Puts an object back.
    #[inline(always)]
    fn put<'a>(&'a self, held: Self::Held<'a>) {
        drop(held);
    }

    /// Keeps an object out for good, without leaking its memory.
    fn retire(held: Self::Held<'_>) {
        mem::forget(held);
    }
}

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

/// Our own list.
pub type Kslots = Freelist<Object>;

impl Pool for Kslots {
    const NAME: &'static str = OURS;
    type Held<'a> = Lease<'a, Object>;

    fn new(capacity: usize, cpus: usize) -> Self {
        let builder = Builder::new().cpus(cpus);
        let list = builder.build_from_fn(capacity, |_| Object::default());
        list.expect("the list is within the limits")
    }

    get_by!(|pool| pool.try_get());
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
pub struct Boxer;

impl opool::PoolAllocator<Box<Object>> for Boxer {
    fn allocate(&self) -> Box<Object> {
        Box::default()
    }
}

/// `opool`'s concurrent pool.
pub type Opool = opool::Pool<Boxer, Box<Object>>;

impl Pool for Opool {
    const NAME: &'static str = "opool";
    type Held<'a> = opool::RefGuard<'a, Boxer, Box<Object>>;

    fn new(capacity: usize, _cpus: usize) -> Self {
        Self::new_prefilled(capacity, Boxer)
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
pub type Locked = Mutex<Vec<Box<Object>>>;

impl Pool for Locked {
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

/// Something to do with each kind of pool.
pub trait Visitor {
    /// Does it with `P`.
    fn visit<P: Pool>(&mut self);
}

/// Visits every contender but ours.
pub fn visit_peers(visitor: &mut impl Visitor) {
    visitor.visit::<Queue>();
    visitor.visit::<Opool>();
    visitor.visit::<Linear>();
    visitor.visit::<ObjectPool>();
    visitor.visit::<Slab>();
    visitor.visit::<Locked>();
    visitor.visit::<OneHead>();
    visitor.visit::<Published>();
}

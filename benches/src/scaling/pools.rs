//! Everything that lends out objects or slots, behind one trait, on the simulator.
//!
//! Each object or slot has 128 bytes to itself, and a get writes to the start of it.

use std::convert::Infallible;
use std::ops::Range;
use std::{mem, ptr};

use crossbeam_utils::CachePadded;
use kslots::freelist::{self, Freelist, Lease};
use kslots::platform::{Atomics, Observer, Platform};
use kslots::xol::{self, Memory, Slot, Xol};
use kslots_sim::Sim;

use super::sbitmap::Sbitmap;
use crate::freelist::objpool::Rings;
use crate::freelist::one_head::{OneHeadList, Popped};
use crate::freelist::published::PublishedArray;
use crate::harness::OURS;
use crate::xol::bitmap::Bitmap;

type Object = CachePadded<u64>;

pub(super) trait Pool: 'static {
    const NAME: &'static str;
    type Held<'a>;

    fn new(objects: usize, cpus: usize) -> Self;
    fn try_get(&self) -> Option<Self::Held<'_>>;

    /// Tries until it succeeds, since some report a false empty.
    fn get(&self) -> Self::Held<'_> {
        loop {
            match self.try_get() {
                Some(held) => return held,
                None => Sim::relax(),
            }
        }
    }

    /// Sleeps while there is none, if the design can.
    fn get_or_sleep(&self) -> Self::Held<'_> {
        self.get()
    }

    fn put<'a>(&'a self, held: Self::Held<'a>) {
        drop(held);
    }

    /// Keeps an object out for good.
    fn retire(held: Self::Held<'_>) {
        mem::forget(held);
    }
}

/// On lines of its own, wherever the host puts it.
pub(super) fn build<L: Pool>(objects: usize, cpus: usize) -> Box<CachePadded<L>> {
    Box::new(L::new(objects, cpus).into())
}

fn write_to(object: *const Object) {
    Sim::writing(object.cast(), size_of::<u64>());
}

fn objects(count: usize) -> Box<[Object]> {
    vec![Object::default(); count].into()
}

pub(super) type OurList = Freelist<Object, Sim>;

impl Pool for OurList {
    const NAME: &'static str = OURS;
    type Held<'a> = Lease<'a, Object, Sim>;

    fn new(objects: usize, cpus: usize) -> Self {
        let builder = freelist::Builder::new().platform().cpus(cpus);
        let list = builder
            .reserve_words(false)
            .build_from_fn(objects, |_| Object::default());
        list.expect("the list is within the limits")
    }

    fn try_get(&self) -> Option<Self::Held<'_>> {
        let lease = self.try_get()?;
        // Dereferencing would announce a write to the padding too, which the others are spared.
        write_to(Lease::as_ptr(&lease).as_ptr());
        Some(lease)
    }
}

pub(super) type OneHead = OneHeadList<u64, Sim>;

impl Pool for OneHead {
    const NAME: &'static str = "one-head list";
    type Held<'a> = Popped<'a, u64, Sim>;

    fn new(objects: usize, _: usize) -> Self {
        Self::new(vec![0; objects])
    }

    fn try_get(&self) -> Option<Self::Held<'_>> {
        let mut node = self.try_get()?;
        *node = 1;
        Some(node)
    }
}

pub(super) type Array = PublishedArray<Object, Sim>;

impl Pool for Array {
    const NAME: &'static str = "published array";
    type Held<'a> = Box<Object>;

    fn new(objects: usize, cpus: usize) -> Self {
        Self::new((0..objects).map(|_| Box::default()).collect(), cpus)
    }

    fn try_get(&self) -> Option<Box<Object>> {
        self.try_get().inspect(|object| write_to(&**object))
    }

    fn put(&self, held: Box<Object>) {
        self.add(held);
    }

    fn retire(_: Box<Object>) {}
}

/// An allocator of numbers, with an object for each.
pub(super) struct WithObjects<A>(A, Box<[Object]>);

impl<A> WithObjects<A> {
    fn fill(&self, number: usize) -> usize {
        write_to(&self.1[number]);
        number
    }
}

pub(super) type Objpool = WithObjects<Rings<Sim>>;

impl Pool for Objpool {
    const NAME: &'static str = "objpool";
    type Held<'a> = usize;

    fn new(count: usize, cpus: usize) -> Self {
        Self(Rings::new(count, cpus), objects(count))
    }

    fn try_get(&self) -> Option<usize> {
        Some(self.fill(self.0.try_get(Sim::cpu())?))
    }

    fn put(&self, number: usize) {
        self.0.put(Sim::cpu(), number);
    }
}

pub(super) struct SbitmapPool<const A_WORD_EACH: bool>(WithObjects<Sbitmap<Sim>>);

impl<const A_WORD_EACH: bool> Pool for SbitmapPool<A_WORD_EACH> {
    const NAME: &'static str = match A_WORD_EACH {
        true => "sbitmap, a word a CPU",
        false => "sbitmap",
    };
    type Held<'a> = usize;

    fn new(count: usize, cpus: usize) -> Self {
        let bitmap = match A_WORD_EACH {
            true => Sbitmap::a_word_each(count, cpus),
            false => Sbitmap::new(count, cpus),
        };
        Self(WithObjects(bitmap, objects(count)))
    }

    fn try_get(&self) -> Option<usize> {
        let Self(pool) = self;
        Some(pool.fill(pool.0.try_get(Sim::cpu())?))
    }

    fn put(&self, number: usize) {
        let Self(pool) = self;
        pool.0.put(Sim::cpu(), number);
    }
}

pub(super) type Uprobes<const COUNTED: bool> = WithObjects<Bitmap<COUNTED, Sim>>;

impl<const COUNTED: bool> Pool for Uprobes<COUNTED> {
    const NAME: &'static str = match COUNTED {
        true => "bitmap and counter",
        false => "bitmap",
    };
    type Held<'a> = usize;

    fn new(count: usize, _: usize) -> Self {
        Self(Bitmap::new(count), objects(count))
    }

    fn try_get(&self) -> Option<usize> {
        Some(self.fill(self.0.try_acquire()?))
    }

    fn get_or_sleep(&self) -> usize {
        self.fill(self.0.acquire())
    }

    fn put(&self, number: usize) {
        self.0.release(number);
    }
}

/// Slots whose writes are announced, and need no flush.
pub(super) struct Page(Box<[Object]>);

impl Memory for Page {
    type Error = Infallible;

    fn addresses(&self) -> Range<usize> {
        let Range { start, end } = self.0.as_ptr_range();
        start.addr()..end.addr()
    }

    fn write(&self, address: usize, bytes: &[u8]) -> Result<(), Infallible> {
        Sim::writing(ptr::without_provenance(address), bytes.len());
        Ok(())
    }
}

pub(super) type OurSlots = Xol<Page, Sim>;

/// Every CPU hits one probe, as in the published benchmarks.
const INSTRUCTION: [u8; 16] = [0x90; 16];

/// A hit writes nothing to the slot, so this CPU may yet have to fetch it.
fn fetch(slot: Slot<'_, Sim>) -> Slot<'_, Sim> {
    Sim::reading(slot.as_ptr(), INSTRUCTION.len());
    slot
}

impl Pool for OurSlots {
    const NAME: &'static str = OURS;
    type Held<'a> = Slot<'a, Sim>;

    fn new(slots: usize, cpus: usize) -> Self {
        let builder = xol::Builder::new().platform().cpus(cpus);
        let built = builder.build(Page(objects(slots)), size_of::<Object>());
        built.expect("the sizes are within the limits")
    }

    fn try_get(&self) -> Option<Slot<'_, Sim>> {
        self.try_acquire(&INSTRUCTION).ok().map(fetch)
    }

    fn get_or_sleep(&self) -> Slot<'_, Sim> {
        fetch(self.acquire(&INSTRUCTION).expect("the instruction fits"))
    }
}

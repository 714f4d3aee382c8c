//! The design of Linux's `objpool`, written from its description.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use aligned_vec::{ABox, AVec, CACHELINE_ALIGN};
use kslots::platform::{Native, Platform};

// A ring's words: its three positions, and then its entries.
const HEAD: usize = 0;
const TAIL: usize = 1;
const PUBLISHED: usize = 2;
const ENTRIES: usize = 4;

/// A ring of objects' numbers for each CPU, each with room for all. A put goes to the caller's own
/// ring, so an object moves to whoever used it last. One compare-and-swap each way.
///
/// A get makes one pass, and so can report a false empty. The original masks interrupts; here that
/// is free, and callers that overlap must give different CPUs.
pub struct Rings<P = Native> {
    words: ABox<[AtomicU32]>,
    /// The words from one ring to the next.
    pitch: usize,
    mask: u32,
    cpus: usize,
    platform: PhantomData<fn() -> P>,
}

impl<P: Platform> Rings<P> {
    /// With the numbers below `objects` dealt out among the CPUs.
    pub fn new(objects: usize, cpus: usize) -> Self {
        let room = objects.next_power_of_two();
        let pitch = (ENTRIES + room).next_multiple_of(CACHELINE_ALIGN / size_of::<u32>());
        let words = (0..cpus * pitch).map(|_| AtomicU32::new(0));
        let rings = Self {
            words: AVec::from_iter(CACHELINE_ALIGN, words).into_boxed_slice(),
            pitch,
            mask: room as u32 - 1,
            cpus,
            platform: PhantomData,
        };
        (0..objects).for_each(|object| rings.put(object % cpus, object));
        rings
    }

    #[inline(always)]
    fn ring(&self, cpu: usize) -> &[AtomicU32] {
        &self.words[cpu * self.pitch..][..self.pitch]
    }

    #[inline(always)]
    fn entry(&self, position: u32) -> usize {
        ENTRIES + (position & self.mask) as usize
    }

    #[inline(always)]
    fn pop(&self, ring: &[AtomicU32]) -> Option<usize> {
        let mut head = P::load(&ring[HEAD], Acquire);
        while head != P::load(&ring[PUBLISHED], Acquire) {
            let object = P::load(&ring[self.entry(head)], Relaxed);
            match P::compare_exchange(&ring[HEAD], head, head.wrapping_add(1), Release) {
                Ok(()) => return Some(object as usize),
                Err(found) => head = found,
            }
            P::fence(Acquire);
        }
        None
    }

    /// The oldest in this CPU's ring, or else in the next that has one.
    #[inline(always)]
    pub fn try_get(&self, cpu: usize) -> Option<usize> {
        let mut others = (cpu + 1..self.cpus).chain(0..cpu);
        let own = self.pop(self.ring(cpu));
        own.or_else(|| others.find_map(|cpu| self.pop(self.ring(cpu))))
    }

    /// Adds a number that the caller holds to this CPU's ring.
    #[inline(always)]
    pub fn put(&self, cpu: usize, object: usize) {
        let ring = self.ring(cpu);
        let mut tail = P::load(&ring[TAIL], Relaxed);
        while let Err(found) = P::compare_exchange(&ring[TAIL], tail, tail.wrapping_add(1), Acquire)
        {
            tail = found;
        }
        P::store(&ring[self.entry(tail)], object as u32, Relaxed);
        P::store(&ring[PUBLISHED], tail.wrapping_add(1), Release);
    }
}

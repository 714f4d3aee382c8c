//! The design of Linux's `sbitmap`, written from its description.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

/// A bitmap whose words each have a cache line, with a hint for each CPU of where to look. A put
/// only marks its bit on a second line, and a get that finds a word full collects those marks.
///
/// A get makes one pass, and so can report a false empty. It gets the benefit of two changes: the
/// hints start evenly spaced and not at random, and collecting takes no lock.
pub struct Sbitmap<P = Native> {
    words: Box<[Word]>,
    /// The bits that each word uses.
    width: usize,
    hints: Box<[CachePadded<AtomicU64>]>,
    bits: usize,
    platform: PhantomData<fn() -> P>,
}

struct Word {
    taken: CachePadded<AtomicU64>,
    returned: CachePadded<AtomicU64>,
}

impl<P: Platform> Sbitmap<P> {
    /// With the original's default width: 64 bits, halved until there are four words.
    pub fn new(bits: usize, cpus: usize) -> Self {
        Self::with_width(bits, cpus, bits / 4)
    }

    /// With a word for each CPU, as far as the bits go: its best width.
    pub fn a_word_each(bits: usize, cpus: usize) -> Self {
        Self::with_width(bits, cpus, bits / cpus)
    }

    fn with_width(bits: usize, cpus: usize, most: usize) -> Self {
        let width = 1 << most.clamp(1, 64).ilog2();
        let word = |first: usize| {
            let unused = u64::MAX.unbounded_shl((bits - first).min(width) as u32);
            Word {
                taken: AtomicU64::new(unused).into(),
                returned: CachePadded::default(),
            }
        };
        let hint = |cpu| AtomicU64::new((cpu * bits / cpus) as u64).into();
        Self {
            words: (0..bits).step_by(width).map(word).collect(),
            width,
            hints: (0..cpus).map(hint).collect(),
            bits,
            platform: PhantomData,
        }
    }

    fn take(word: &Word) -> Option<usize> {
        let mut taken = P::load(&*word.taken, Relaxed);
        loop {
            while taken != u64::MAX {
                match P::compare_exchange(&*word.taken, taken, taken | (taken + 1), Acquire) {
                    Ok(()) => return Some(taken.trailing_ones() as usize),
                    Err(found) => taken = found,
                }
            }
            if P::load(&*word.returned, Relaxed) == 0 {
                return None;
            }
            // These bits are all set, so subtracting clears them.
            let returned = P::swap(&*word.returned, 0, Acquire);
            taken = P::fetch_add(&word.taken, returned.wrapping_neg(), Release) - returned;
        }
    }

    /// The first free bit of the hint's word, or else of the next that has one.
    pub fn try_get(&self, cpu: usize) -> Option<usize> {
        let hint = P::load(&*self.hints[cpu], Relaxed) as usize;
        let first = hint / self.width;
        let mut order = (first..self.words.len()).chain(0..first);
        let found =
            order.find_map(|index| Some(index * self.width + Self::take(&self.words[index])?));
        let next = match found {
            None => 0,
            Some(bit) if bit == hint => (bit + 1) % self.bits,
            Some(_) => return found,
        };
        P::store(&*self.hints[cpu], next as u64, Relaxed);
        found
    }

    /// Returns a bit that the caller holds, and points this CPU's hint at it.
    pub fn put(&self, cpu: usize, bit: usize) {
        let word = &self.words[bit / self.width];
        P::fetch_add(&word.returned, 1 << (bit % self.width), Release);
        P::store(&*self.hints[cpu], bit as u64, Relaxed);
    }
}

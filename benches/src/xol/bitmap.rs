//! The allocator that uprobes have, written from its description.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use aligned_vec::{ABox, AVec, CACHELINE_ALIGN};
use crossbeam_utils::CachePadded;
use kslots::platform::{Native, Platform};

/// One bit a slot, which all CPUs search from the start. With `COUNTED`, there is also a count of
/// the slots that are held, as before Linux 6.13.
pub struct Bitmap<const COUNTED: bool, P = Native> {
    words: ABox<[AtomicU64]>,
    held: CachePadded<AtomicU64>,
    sleepers: CachePadded<AtomicU64>,
    wakes: AtomicU32,
    platform: PhantomData<fn() -> P>,
}

impl<const COUNTED: bool, P: Platform> Bitmap<COUNTED, P> {
    /// With every slot free.
    pub fn new(slots: usize) -> Self {
        let past_the_end = |word: usize| u64::MAX.unbounded_shl((slots - 64 * word).min(64) as u32);
        let words = (0..slots.div_ceil(64)).map(past_the_end);
        Self {
            words: AVec::from_iter(CACHELINE_ALIGN, words.map(AtomicU64::new)).into_boxed_slice(),
            held: CachePadded::default(),
            sleepers: CachePadded::default(),
            wakes: AtomicU32::new(0),
            platform: PhantomData,
        }
    }

    /// The first free slot, after one pass.
    #[inline(always)]
    pub fn try_acquire(&self) -> Option<usize> {
        for (index, word) in self.words.iter().enumerate() {
            let mut bits = P::load(word, Relaxed);
            while bits != u64::MAX {
                match P::compare_exchange(word, bits, bits | (bits + 1), AcqRel) {
                    Ok(()) => {
                        if COUNTED {
                            P::fetch_add(&self.held, 1, Relaxed);
                        }
                        return Some(64 * index + bits.trailing_ones() as usize);
                    }
                    Err(found) => bits = found,
                }
            }
        }
        None
    }

    /// Sleeps while there is none.
    #[inline(always)]
    pub fn acquire(&self) -> usize {
        self.try_acquire().unwrap_or_else(|| self.wait())
    }

    #[cold]
    fn wait(&self) -> usize {
        P::fetch_add(&self.sleepers, 1, Relaxed);
        P::fence(SeqCst);
        loop {
            let seen = P::load(&self.wakes, Acquire);
            if let Some(slot) = self.try_acquire() {
                P::fetch_add(&self.sleepers, u64::MAX, Relaxed);
                return slot;
            }
            P::wait(&self.wakes, seen, None);
        }
    }

    /// Frees a slot that the caller holds, and wakes one sleeper.
    #[inline(always)]
    pub fn release(&self, slot: usize) {
        // On x86-64 this is one locked instruction, which is also the fence before the load.
        P::fetch_add(
            &self.words[slot / 64],
            (1u64 << (slot % 64)).wrapping_neg(),
            SeqCst,
        );
        if COUNTED {
            P::fetch_add(&self.held, u64::MAX, Relaxed);
        }
        if P::load(&*self.sleepers, SeqCst) != 0 {
            self.wake();
        }
    }

    #[cold]
    fn wake(&self) {
        let mut seen = P::load(&self.wakes, Relaxed);
        while let Err(found) = P::compare_exchange(&self.wakes, seen, seen.wrapping_add(1), Release)
        {
            seen = found;
        }
        P::wake(&self.wakes, 1);
    }
}

//! One slot's memory: a stamp, a count of drops, and a record in whole words.

use core::iter::zip;
use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use crate::platform::{Platform, Word};

const WORD: usize = size_of::<u64>();

/// Invariant (valid): `words` has `WORDS` words. All but the stamp are reached either only
/// atomically, or only plainly.
pub(super) struct Slot<'a, T, P> {
    words: &'a [Word<P>],
    record: PhantomData<T>,
}

impl<'a, T: Pod, P: Platform> Slot<'a, T, P> {
    const DROPS: usize = 1;
    const RECORD: usize = 2;
    pub(super) const WORDS: usize = Self::RECORD + size_of::<T>().div_ceil(WORD);

    #[inline(always)]
    pub(super) fn new(words: &'a [Word<P>]) -> Self {
        Self {
            words: &words[..Self::WORDS],
            record: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn stamp(&self) -> &'a Word<P> {
        &self.words[0]
    }

    /// For plain accesses. The words are atomics, so a shared borrow of them may write.
    #[inline(always)]
    fn start(&self) -> NonNull<u64> {
        NonNull::from(self.words).cast()
    }

    /// Copies a record in, while a reader may be copying the last one out.
    #[inline(always)]
    pub(super) fn store(&self, drops: u64, record: &T) {
        let words = self.words;
        words[Self::DROPS].store(drops, Relaxed);
        let chunks = bytemuck::bytes_of(record).chunks(WORD);
        for (word, bytes) in zip(&words[Self::RECORD..], chunks) {
            let mut padded = [0; WORD];
            padded[..bytes.len()].copy_from_slice(bytes);
            word.store(u64::from_ne_bytes(padded), Relaxed);
        }
    }

    /// Copies a record out, while a writer may be copying the next one in.
    #[inline(always)]
    pub(super) fn load(&self) -> (u64, T) {
        let words = self.words;
        let drops = words[Self::DROPS].load(Relaxed);
        let mut record = T::zeroed();
        let chunks = bytemuck::bytes_of_mut(&mut record).chunks_mut(WORD);
        for (word, bytes) in zip(&words[Self::RECORD..], chunks) {
            bytes.copy_from_slice(&word.load(Relaxed).to_ne_bytes()[..bytes.len()]);
        }
        (drops, record)
    }

    /// # Safety
    ///
    /// Every other access to the slot, but to its stamp, happens before or after this one.
    #[inline(always)]
    pub(super) unsafe fn write(&self, drops: u64, record: T) {
        // SAFETY: both are within the slot (valid), and the caller has them to itself.
        unsafe {
            let first = self.start().add(Self::DROPS);
            P::writing(first.as_ptr().cast(), WORD + size_of::<T>());
            first.write(drops);
            self.start()
                .add(Self::RECORD)
                .cast()
                .write_unaligned(record);
        }
    }

    /// # Safety
    ///
    /// As for [`write`](Self::write).
    #[inline(always)]
    pub(super) unsafe fn read(&self) -> (u64, T) {
        // SAFETY: both are within the slot (valid), the caller has them to itself, and any bytes
        // make a `Pod`.
        unsafe {
            let first = self.start().add(Self::DROPS);
            P::reading(first.as_ptr().cast(), WORD + size_of::<T>());
            let record = self.start().add(Self::RECORD).cast().read_unaligned();
            (first.read(), record)
        }
    }
}

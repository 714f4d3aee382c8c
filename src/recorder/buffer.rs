//! One CPU's buffer: its shared words, and its memory.
//!
//! ```text
//!           tail                            head          limit
//!            v                               v              v
//! ring   | . |rec|rec|unfinished|rec|padding|claimed| . . . |hole| . . . | overhang |
//!                    ^              ^                       ^
//! descriptors     Writing        Padding                   Hole
//! ```
//!
//! A record that passes the ring's end runs on into the overhang, and leaves as much unused at the
//! start. Nearly always no descriptor is in use, and this is a ring for one writer and one reader.
//!
//! Invariant (sized): a CPU's items are the words that [`Buffers::new`] lays out.
//!
//! Invariant (turns): a claim belongs to its writer until that commits it, or gives its hole up. When
//! dropping the newest, a record then belongs to the reader until the tail passes it. When
//! overwriting they race, and every access to the ring is atomic.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::cursor::FIRST_COUNT;
use super::record::{Prefix, Record, WORD};
use super::seat::Seat;
use super::shape::{Position, Shape};
use super::words::Tail;
use crate::Error;
use crate::platform::{PerCpu, Platform, Word};

/// What each write uses.
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub(super) struct WriterSide<P> {
    /// A [`Head`](super::words::Head).
    pub(super) head: Word<P>,
    pub(super) limit: Word<P>,
    pub(super) drops: Word<P>,
    /// 0, or one more than the position at which a sleeping reader is to be woken.
    pub(super) watermark: Word<P>,
    /// At least as many as the descriptors that are not empty.
    pub(super) described: Word<P>,
    /// Changes with each wake-up. Only the first CPU's is used.
    pub(super) wakes: Word<P, AtomicU32>,
}

/// What each read uses.
pub(super) struct ReaderSide<P> {
    /// A [`Tail`].
    pub(super) tail: Word<P>,
    /// The records overwritten, but for the last batch.
    pub(super) overwritten: Word<P>,
    /// The count of drops, as far as a reader has been told of them.
    pub(super) told: Word<P>,
    pub(super) seat: Seat<P>,
}

#[repr(C)]
pub(super) struct Header<P> {
    pub(super) writer: CachePadded<WriterSide<P>>,
    pub(super) reader: CachePadded<ReaderSide<P>>,
}

/// Every CPU's buffer.
pub(super) struct Buffers<T: ?Sized, P: Platform> {
    parts: PerCpu<Header<P>, Word<P>, P>,
    pub(super) shape: Shape,
    /// Where the descriptors and the reader's copy of a record start, among a CPU's words.
    descriptors: usize,
    copy: usize,
    records: PhantomData<fn(&T) -> &T>,
}

impl<T: Record + ?Sized, P: Platform> Buffers<T, P> {
    /// Empty buffers. This touches every page, so that no write has to fault one in.
    pub(super) fn new(cpus: usize, shape: Shape) -> Result<Self, Error> {
        let granules = (shape.ring + T::granules(shape.max_len) - 1) as usize;
        let descriptors = granules.checked_mul(T::GRANULE);
        let copy_words = match shape.overwrites() || T::ALIGN > WORD {
            true => (shape.max_len + T::ALIGN.saturating_sub(WORD)).div_ceil(WORD),
            false => 0,
        };
        let words = descriptors.and_then(|at| at.checked_add(shape.ring as usize + copy_words));
        let (descriptors, words) = descriptors.zip(words).ok_or(Error::SizeOverflow)?;
        let first = shape.first();
        let header = |_| Header {
            writer: CachePadded::new(WriterSide {
                head: Word::new(first.0),
                limit: Word::new(shape.advance(first, shape.ring).0),
                drops: Word::new(FIRST_COUNT),
                watermark: Word::new(0),
                described: Word::new(0),
                wakes: Word::from_atomic(AtomicU32::new(0)),
            }),
            reader: CachePadded::new(ReaderSide {
                tail: Word::new(Tail::new(first, FIRST_COUNT).0),
                overwritten: Word::new(FIRST_COUNT),
                told: Word::new(FIRST_COUNT),
                seat: Seat::new(first),
            }),
        };
        Ok(Self {
            parts: PerCpu::new(cpus, words, header, |_, _| Word::new(0))?,
            descriptors,
            copy: words - copy_words,
            shape,
            records: PhantomData,
        })
    }

    pub(super) fn cpus(&self) -> usize {
        self.parts.cpus()
    }

    /// The buffer that serves `cpu`.
    #[inline(always)]
    pub(super) fn for_cpu(&self, cpu: usize) -> Buffer<'_, T, P> {
        let (cpu, part) = match self.parts.get(cpu) {
            Some(part) => (cpu, part),
            None => (self.parts.fold(cpu), self.parts.for_cpu(cpu)),
        };
        Buffer {
            all: self,
            cpu,
            header: &part.header,
            words: NonNull::from(&part.items).cast(),
        }
    }
}

/// A view of one buffer.
pub(super) struct Buffer<'a, T: ?Sized, P: Platform> {
    pub(super) all: &'a Buffers<T, P>,
    pub(super) cpu: usize,
    pub(super) header: &'a Header<P>,
    /// They are atomics, so a shared borrow of them may write.
    words: NonNull<Word<P>>,
}

impl<T: ?Sized, P: Platform> Clone for Buffer<'_, T, P> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized, P: Platform> Copy for Buffer<'_, T, P> {}

impl<'a, T: Record + ?Sized, P: Platform> Buffer<'a, T, P> {
    #[inline(always)]
    pub(super) fn shape(self) -> &'a Shape {
        &self.all.shape
    }

    /// Runs `act` out of line. A view that is passed to a call would live on the hot path's stack.
    #[inline(always)]
    pub(super) fn aside<R>(self, act: impl FnOnce(Self) -> R) -> R {
        #[cold]
        #[inline(never)]
        fn call<'a, T: Record + ?Sized, P: Platform, R>(
            all: &'a Buffers<T, P>,
            cpu: usize,
            act: impl FnOnce(Buffer<'a, T, P>) -> R,
        ) -> R {
            act(all.for_cpu(cpu))
        }
        call(self.all, self.cpu, act)
    }

    /// The descriptor of the granule that is `offset` past `position`, by less than a lap.
    #[inline]
    pub(super) fn descriptor(self, position: Position, offset: u64) -> &'a Word<P> {
        let (index, ring) = (self.shape().index(position) + offset, self.shape().ring);
        let index = if index < ring { index } else { index % ring };
        // SAFETY: each granule of the ring has a descriptor (sized).
        unsafe {
            self.words
                .add(self.all.descriptors + index as usize)
                .as_ref()
        }
    }

    /// With the overhang, the longest record fits from there on (sized).
    #[inline(always)]
    fn start_of(self, position: Position) -> NonNull<Word<P>> {
        // SAFETY: a position's index is in the ring.
        unsafe {
            self.words
                .add(self.shape().index(position) as usize * T::GRANULE)
        }
    }

    /// Copies a record in.
    ///
    /// # Safety
    ///
    /// The caller has claimed room for it at `position`.
    #[inline(always)]
    pub(super) unsafe fn put(self, position: Position, prefix: Prefix, parts: [&[u8]; 2]) {
        let (start, [first, second]) = (self.start_of(position), parts);
        if self.shape().overwrites() {
            // SAFETY: the record's words are in the buffer (sized).
            let store = |index, value| unsafe { start.add(index).as_ref() }.store(value, Relaxed);
            store(0, prefix.0);
            return each_word(first, second, |index, value| store(1 + index, value));
        }
        P::writing(start.as_ptr().cast(), WORD + first.len() + second.len());
        // SAFETY: these bytes are in the buffer (sized), and the caller's alone (turns).
        unsafe {
            start.cast().write(prefix.0);
            let bytes = start.add(1).cast::<u8>().as_ptr();
            bytes.copy_from_nonoverlapping(first.as_ptr(), first.len());
            (bytes.add(first.len())).copy_from_nonoverlapping(second.as_ptr(), second.len());
        }
    }

    /// The length in a prefix. One that is being overwritten has any.
    #[inline(always)]
    pub(super) fn len_in(self, prefix: Prefix) -> usize {
        T::FIXED.unwrap_or(prefix.len().min(self.shape().max_len))
    }

    /// The first word of a record, when overwriting.
    #[inline(always)]
    pub(super) fn load_prefix(self, position: Position) -> Prefix {
        // SAFETY: the word is in the buffer (sized).
        Prefix(unsafe { self.start_of(position).as_ref() }.load(Relaxed))
    }

    /// Where the reader keeps its copy of a record, aligned for that.
    #[inline(always)]
    fn copy(self) -> NonNull<u64> {
        // SAFETY: a buffer that needs a copy has room for one, and for aligning it (sized).
        unsafe {
            let start = self.words.add(self.all.copy).cast::<u64>();
            start.byte_add(start.addr().get().wrapping_neg() % T::ALIGN.max(WORD))
        }
    }

    /// Makes a record ready for [`view`](Self::view). When overwriting, it may be torn.
    ///
    /// # Safety
    ///
    /// The caller is the buffer's only reader, and has no view. When dropping the newest, there is a
    /// committed record at `position`, which the tail has not passed.
    #[inline(always)]
    pub(super) unsafe fn fetch(self, position: Position) -> Prefix {
        let start = self.start_of(position);
        if self.shape().overwrites() {
            let prefix = self.load_prefix(position);
            for index in 0..self.len_in(prefix).div_ceil(WORD) {
                // SAFETY: the longest record fits in both (sized), and the copy is the reader's.
                unsafe {
                    self.copy()
                        .add(index)
                        .write(start.add(1 + index).as_ref().load(Relaxed))
                };
            }
            return prefix;
        }
        P::reading(start.as_ptr().cast(), WORD);
        // SAFETY: the record is the reader's (turns), and so is the copy.
        unsafe {
            let prefix = Prefix(start.cast().read());
            P::reading(start.add(1).as_ptr().cast(), self.len_in(prefix));
            if T::ALIGN > WORD {
                (self.copy().cast::<u8>()).copy_from(start.add(1).cast(), self.len_in(prefix));
            }
            prefix
        }
    }

    /// # Safety
    ///
    /// The reader's last `fetch` was of this record, and it does not move the tail or fetch again
    /// while the view lives.
    #[inline(always)]
    pub(super) unsafe fn view(self, position: Position, len: usize) -> &'a T {
        // SAFETY: the record is the reader's (turns), and so is the copy. All words are initialized.
        T::view(unsafe {
            let start = match self.shape().overwrites() || T::ALIGN > WORD {
                true => self.copy(),
                false => self.start_of(position).add(1).cast(),
            };
            NonNull::slice_from_raw_parts(start.cast(), T::FIXED.unwrap_or(len)).as_ref()
        })
    }
}

/// Passes on two slices as one, in words. The last is padded with zeros.
#[inline(always)]
fn each_word(first: &[u8], second: &[u8], mut store: impl FnMut(usize, u64)) {
    let (words, rest) = first.as_chunks();
    let (joined, second) = second.split_at(second.len().min(rest.len().wrapping_neg() % WORD));
    let (more, last) = second.as_chunks();
    let padded = |first: &[u8], second: &[u8]| {
        let bytes = first.iter().chain(second).rev();
        u64::from_le(bytes.fold(0, |word, &byte| word << u8::BITS | u64::from(byte)))
    };
    let mut index = 0;
    let mut next = |word| {
        store(index, word);
        index += 1;
    };
    words
        .iter()
        .for_each(|&word| next(u64::from_ne_bytes(word)));
    if !rest.is_empty() {
        next(padded(rest, joined));
    }
    more.iter().for_each(|&word| next(u64::from_ne_bytes(word)));
    if !last.is_empty() {
        next(padded(last, &[]));
    }
}

//! Which threads read and write each byte, over all executions so far.
//!
//! An access to bytes that no other thread can conflict on commutes with every step of the others,
//! so no engine need switch threads there. An exploration that relies on this starts again
//! whenever the survey grows. One that ends without growth has missed nothing: the first access to
//! contradict the survey would have been reached along a prefix for which the survey held.

use rustc_hash::FxHashMap;

use crate::data::program::MAX_THREADS;
use crate::data::{Piece, Site};

const WORD: usize = 8;
const LANES: u64 = 0x0101_0101_0101_0101;

/// For each byte of a word, in its lane, a set of threads: 8 of them in each element.
type Threads = [u64; MAX_THREADS / 8];

#[derive(Clone, Copy, Default)]
struct Use {
    touchers: Threads,
    writers: Threads,
    /// Bit `i` is set if some access starts or ends at byte `i`.
    cuts: u16,
    /// Bit `i` is set if byte `i` is in an atomic, and not its first.
    inner: u16,
    /// It is in a frame, and a handler that interrupted the frame's code touches it.
    interrupted: bool,
}

/// An access of 1 to 8 bytes within one word.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) address: usize,
    pub(super) len: usize,
    pub(super) thread: usize,
    pub(super) write: bool,
    pub(super) atomic: bool,
    pub(super) in_frame: bool,
    /// It is by a handler, to a frame of the code that it interrupted.
    pub(super) interrupts: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Sharing {
    /// Some thread writes these bytes, and another touches them.
    pub(crate) contended: bool,
    /// A handler could tell whether it came before the access or after: some thread writes these
    /// bytes, and they are not a local that its own code alone uses.
    pub(crate) distinct: bool,
}

impl Sharing {
    /// What must be assumed of memory whose address may change between executions.
    pub(super) const UNKNOWN: Self = Self {
        contended: true,
        distinct: true,
    };
}

#[derive(Default)]
pub(crate) struct Survey {
    words: FxHashMap<usize, Use>,
    /// For each loop that has been seen to spin, whether it does so until another thread acts.
    pub(crate) spins: Vec<(Site, bool)>,
    /// The loops that have been seen to wait for another thread.
    pub(crate) waits_at: Vec<Site>,
    /// The lines whose plain accesses have had a race excused.
    pub(crate) promoted: Vec<Site>,
    pub(crate) has_data_race: bool,
    pub(crate) has_grace_period: bool,
    /// Some SRCU section ends on another thread than it began on.
    pub(crate) hands_over_srcu: bool,
    /// Something was learnt that changes where threads may switch.
    pub(crate) grew: bool,
    /// Something was learnt that changes the points that plans count.
    pub(crate) found_writes: bool,
}

fn union(mut lanes: u64) -> u8 {
    lanes |= lanes >> 32;
    lanes |= lanes >> 16;
    (lanes | lanes >> 8) as u8
}

/// The lanes of these bytes.
#[inline]
fn lanes(address: usize, len: usize) -> u64 {
    u64::MAX >> (64 - 8 * len) << (8 * (address % WORD))
}

impl Use {
    #[inline]
    fn is_written(&self, bytes: u64) -> bool {
        self.writers.iter().any(|writers| writers & bytes != 0)
    }

    #[inline]
    fn is_contended(&self, bytes: u64) -> bool {
        let touchers = self.touchers.iter().fold(0u32, |all, eight| {
            all << 8 | u32::from(union(eight & bytes))
        });
        self.is_written(bytes) && !touchers.is_power_of_two()
    }
}

impl Survey {
    /// Splits a range into its parts in each word.
    pub(crate) fn split(address: usize, len: usize) -> impl Iterator<Item = (usize, usize)> {
        let end = address + len;
        (address / WORD..end.div_ceil(WORD)).map(move |word| {
            let start = address.max(word * WORD);
            (start, end.min(word * WORD + WORD) - start)
        })
    }

    #[inline]
    pub(super) fn note(&mut self, touch: Touch) -> Sharing {
        let Touch {
            address,
            len,
            thread,
            in_frame,
            ..
        } = touch;
        let (first, bytes, eight) = (address % WORD, lanes(address, len), thread / 8);
        let mine = bytes & LANES << (thread % 8);
        let known = self.words.entry(address / WORD).or_default();
        let mutable = |word: &Use| {
            (
                word.writers[eight],
                word.touchers[eight],
                word.cuts,
                word.inner,
                word.interrupted,
            )
        };
        let before = mutable(known);
        known.touchers[eight] |= mine;
        known.writers[eight] |= if touch.write { mine } else { 0 };
        known.cuts |= 1 << first | 1 << (first + len);
        known.inner |= if touch.atomic {
            (1 << (first + len)) - (2 << first)
        } else {
            0
        };
        known.interrupted |= touch.interrupts;
        if mutable(known) != before {
            let contended = known.is_contended(u64::MAX);
            self.grew |= contended;
            self.found_writes |= match in_frame {
                true => contended || known.interrupted,
                false => known.writers[eight] != before.0,
            };
        }
        let contended = known.is_contended(bytes);
        Sharing {
            contended,
            distinct: contended || known.is_written(bytes) && (!in_frame || known.interrupted),
        }
    }

    /// The contended pieces of an access within one word, which has been noted. A location is an
    /// atomic, or bytes that are always accessed whole.
    pub(crate) fn pieces(&self, address: usize, len: usize) -> impl Iterator<Item = Piece> + use<> {
        let word = self
            .words
            .get(&(address / WORD))
            .copied()
            .unwrap_or_default();
        let is_start = move |byte: &usize| word.cuts & !word.inner & 1 << (byte % WORD) != 0;
        let (base, end) = (address - address % WORD, address + len);
        let first = (base..=address).rfind(is_start).unwrap_or(address);
        (first..end).filter(is_start).filter_map(move |location| {
            let next = (location + 1..base + WORD)
                .find(is_start)
                .unwrap_or(base + WORD);
            let address = location.max(address);
            word.is_contended(lanes(location, next - location))
                .then(|| Piece {
                    address,
                    len: next.min(end) - address,
                    location,
                    size: next - location,
                })
        })
    }
}

//! Which threads read and write each byte, over all executions so far.
//!
//! An access to bytes that no other thread can conflict on commutes with every step of the others,
//! so no engine need switch threads there. An exploration that relies on this starts again
//! whenever the survey grows. One that ends without growth has missed nothing: the first access to
//! contradict the survey would have been reached along a prefix for which the survey held.

use rustc_hash::FxHashMap;

use crate::step::Site;

const WORD: usize = 8;
const LANES: u64 = 0x0101_0101_0101_0101;

/// For each byte of a word, in its lane, a set of threads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Use {
    touchers: u64,
    writers: u64,
    /// Bit `i` is set if some access starts or ends at byte `i`.
    cuts: u16,
    /// Bit `i` is set if byte `i` is in an atomic, and not its first.
    inner: u16,
}

#[derive(Clone, Copy)]
pub(super) struct Sharing {
    /// Some thread writes these bytes.
    pub(super) written: bool,
    /// And another touches them.
    pub(super) contended: bool,
    /// Bit `i` is set if a location starts at byte `i`.
    starts: u16,
}

impl Sharing {
    /// What must be assumed of memory whose address may change between executions.
    pub(super) const UNKNOWN: Self = Self {
        written: true,
        contended: true,
        starts: 0,
    };

    /// The locations that this access touches: atomics, and pieces that are always accessed whole.
    pub(super) fn pieces(self, address: usize, len: usize) -> impl Iterator<Item = usize> {
        let is_start = move |byte: &usize| self.starts & 1 << (byte % WORD) != 0;
        let first = (address - address % WORD..=address)
            .rfind(is_start)
            .unwrap_or(address);
        (first..address + len).filter(is_start)
    }
}

#[derive(Default)]
pub(crate) struct Survey {
    words: FxHashMap<usize, Use>,
    /// For each loop that has been seen to spin, whether it does so until another thread acts.
    pub(super) spins: Vec<(Site, bool)>,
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

impl Use {
    #[inline]
    fn sharing(self, bytes: u64) -> Sharing {
        let written = self.writers & bytes != 0;
        let contended = written && union(self.touchers & bytes).count_ones() > 1;
        Sharing {
            written,
            contended,
            starts: self.cuts & !self.inner,
        }
    }
}

impl Survey {
    /// Splits a range into its parts in each word.
    pub(super) fn split(address: usize, len: usize) -> impl Iterator<Item = (usize, usize)> {
        let end = address + len;
        (address / WORD..end.div_ceil(WORD)).map(move |word| {
            let start = address.max(word * WORD);
            (start, end.min(word * WORD + WORD) - start)
        })
    }

    /// Notes an access of 1 to 8 bytes within one word.
    #[inline]
    pub(super) fn note(
        &mut self,
        address: usize,
        len: usize,
        thread: usize,
        write: bool,
        atomic: bool,
    ) -> Sharing {
        let first = address % WORD;
        let bytes = u64::MAX >> (64 - 8 * len) << (8 * first);
        let mine = bytes & LANES << thread;
        let known = self.words.entry(address / WORD).or_default();
        let before = *known;
        known.touchers |= mine;
        known.writers |= if write { mine } else { 0 };
        known.cuts |= 1 << first | 1 << (first + len);
        known.inner |= if atomic {
            (1 << (first + len)) - (2 << first)
        } else {
            0
        };
        if *known != before {
            let any = |word: Use| word.sharing(u64::MAX).contended;
            self.grew |= any(*known);
            self.found_writes |= known.writers != before.writers;
        }
        known.sharing(bytes)
    }
}

//! An instruction in three words, so that comparing a short one takes no loop; and its hash.

use crate::{MAX_CPUS, MAX_OBJECTS};

/// The longest instruction that its key describes in full.
pub(super) const SHORT: usize = 16;

/// An instruction's length, and its first and last bytes, which may overlap.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub(super) head: u64,
    pub(super) tail: u64,
    pub(super) len: usize,
}

impl Key {
    #[inline(always)]
    pub(super) fn new(bytes: &[u8]) -> Self {
        let len = bytes.len();
        let (head, tail) =
            if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
                (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
            } else if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
                (
                    u32::from_le_bytes(*head).into(),
                    u32::from_le_bytes(*tail).into(),
                )
            } else if let (Some(&head), Some(&tail)) = (bytes.first(), bytes.last()) {
                (
                    u64::from(head) | u64::from(bytes[len / 2]) << 8,
                    tail.into(),
                )
            } else {
                (0, 0)
            };
        Self { head, tail, len }
    }

    /// A hash of all of `bytes`, whose key this is. Its top bits are its best.
    #[inline(always)]
    pub(super) fn hash(self, bytes: &[u8]) -> u64 {
        let mut hash = mix(self.len as u64, self.head);
        if bytes.len() > SHORT {
            hash = mix_middle(hash, bytes);
        }
        mix(hash, self.tail)
    }
}

/// The CPU that owns a slot, below the hash of what it took the slot for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Label(pub(super) u64);

impl Label {
    const CPU: u64 = MAX_CPUS as u64 - 1;

    #[inline(always)]
    pub(super) fn new(hash: u64, cpu: usize) -> Self {
        Self(hash & !Self::CPU | cpu as u64)
    }

    #[inline(always)]
    pub(super) fn cpu(self) -> usize {
        (self.0 & Self::CPU) as usize
    }

    /// A few bits of the hash, never all 0, that go above a slot's number in 32 bits.
    #[inline(always)]
    pub(super) fn tag(self) -> usize {
        (((self.0 >> 32) as u32 | 1) << MAX_OBJECTS.ilog2()) as usize
    }
}

/// A place below `len`, which fits in 32 bits and is not 0, from the top of `hash`.
#[inline(always)]
pub(super) fn scale(hash: u64, len: usize) -> usize {
    (((hash >> 32) * len as u64) >> 32) as usize
}

/// A hash of one word.
#[inline]
pub(super) fn scatter(word: u64) -> u64 {
    mix(mix(1, word), 0)
}

#[inline(always)]
fn mix(hash: u64, word: u64) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (hash.rotate_left(29) ^ word).wrapping_mul(GOLDEN_RATIO)
}

#[cold]
fn mix_middle(hash: u64, bytes: &[u8]) -> u64 {
    let (words, _) = bytes.as_chunks();
    let words = words.iter().skip(1).map(|word| u64::from_le_bytes(*word));
    words.fold(hash, mix)
}
